#include "text/english.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "text/pattern.hpp"

namespace copilot_guard::text {
namespace {

using namespace std::string_view_literals;

constexpr std::array small_numbers{"zero"sv,    "one"sv,     "two"sv,       "three"sv,    "four"sv,
                                   "five"sv,    "six"sv,     "seven"sv,     "eight"sv,    "nine"sv,
                                   "ten"sv,     "eleven"sv,  "twelve"sv,    "thirteen"sv, "fourteen"sv,
                                   "fifteen"sv, "sixteen"sv, "seventeen"sv, "eighteen"sv, "nineteen"sv};
constexpr std::array tens{"twenty"sv, "thirty"sv, "forty"sv, "fifty"sv, "sixty"sv, "seventy"sv, "eighty"sv, "ninety"sv};

}  // namespace

std::string lower(std::string_view word) {
  std::string lowered(word);
  for (char& byte : lowered) byte = byte >= 'A' && byte <= 'Z' ? static_cast<char>(byte | 0x20) : byte;
  return lowered;
}

Number scale_named(std::string_view word) {
  const std::string name = lower(word);
  if (name == "hundred") return 1e2;
  if (name == "k" || name == "thousand") return 1e3;
  if (name == "lakh") return 1e5;
  if (name == "m" || name == "mm" || name == "mn" || name == "million") return 1e6;
  if (name == "crore") return 1e7;
  if (name == "b" || name == "bn" || name == "billion") return 1e9;
  return name == "t" || name == "tn" || name == "trillion" ? 1e12 : 1;
}

std::optional<int> number_named(std::string_view word) {
  const std::string name = lower(word);
  if (const auto* found = std::find(tens.begin(), tens.end(), name); found != tens.end()) {
    return 20 + 10 * (found - tens.begin());
  }
  const auto* found = std::find(small_numbers.begin(), small_numbers.end(), name);
  return found != small_numbers.end() ? std::optional<int>(found - small_numbers.begin()) : std::nullopt;
}

bool ends_with_word_of_rank(std::string_view before) {
  static const RE2& rank =
      compile(R"((?i)(?:\b(?:top|bottom)[ -]|\b(?:the|is|was|at|rank(?:s|ed)?) (?:#|no\. ?|number ))$)");
  return contains(before, rank);
}

Quantity rounded_between(std::string_view before, std::string_view after, Number value, Number step, bool is_grouped) {
  static const RE2& hedge =
      compile(R"((?i)(?:\b(?:(over|above|more than|at least|exceed(?:s|ed|ing)?)|)"
              R"((nearly|almost|under|below|less than|fewer than)|)"
              R"(about|around|roughly|approximately|approx\.|close to|some|estimated) |[~≈] ?))"
              R"((?:\p{Sc}|[-*_\\]|(?-i:[A-Z]{1,2}\p{Sc}|(?:USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD) ?))*$)");
  Match<2> match;
  const bool is_year = !is_grouped && step == 1 && value >= 1900 && value <= 2100;
  const bool is_at_least = after.starts_with('+');  // 1,200+
  const bool hedged = !is_year && (find<2>(hedge, before, 0, match) || is_at_least);
  Number coarse = step;
  while ((hedged || is_grouped) && step >= 1 && coarse < 1e18 && value >= coarse * (hedged ? 10 : 1000) &&
         std::fmod(value, coarse * 10) == 0) {
    coarse *= 10;
  }
  // Without the tenth, "about 100" would cover 50 to 150.
  const Number slack = std::max(step / 2, std::min(coarse / 2, value / 10));
  return {value, value - slack * (match[2].empty() ? 1 : 2), value + slack * (match[1].empty() && !is_at_least ? 1 : 2),
          step};
}

}  // namespace copilot_guard::text
