#include <stdexcept>

#include "fuzzer.hpp"
#include "text/grounding.hpp"

using copilot_guard::text::Locale;
using copilot_guard::text::ungrounded_numbers;

void fuzz(std::string_view input) {
  static const Locale german("de");
  const Locale& locale = input.size() % 2 == 0 ? Locale::unknown() : german;
  const std::string_view summary = take(input);
  const std::string_view result = take(input);
  // Thousands of digits make a number infinite, and that traces to nothing.
  if (summary.size() < 4000) {
    require(ungrounded_numbers(summary, "[]", summary, locale).empty(), "a text's figures trace to that text");
  }
  try {
    for (const std::string& figure : ungrounded_numbers(summary, result, take(input), locale)) {
      require(!figure.empty(), "a reported figure has text");
    }
  } catch (const std::invalid_argument&) {
    // The one way to refuse a result.
  }
}
