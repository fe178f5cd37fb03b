#include "text/dates.hpp"

#include <charconv>

#include "text/pattern.hpp"

namespace copilot_guard::text {
namespace {

int to_int(std::string_view digits) {
  int number = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), number);
  return number;
}

template <std::size_t Groups>
bool starts_with(std::string_view text, const RE2& pattern, Match<Groups>& match) {
  return find<Groups>(pattern, text, 0, match, RE2::ANCHOR_START);
}

void add_reading(WrittenDate& date, std::size_t size, Date reading) {
  if (reading.month < 1 || reading.month > 12 || reading.day > 31) return;
  date.size = size;
  date.readings.push_back(reading);
}

WrittenDate in_digits(std::string_view text, DateOrder order) {
  static const RE2& year_first = compile(R"((\d{4})(?:[-/.](\d\d?)[-/.](\d\d?)(?:T|\b)|-(\d\d)\b))");
  static const RE2& with_units = compile(R"((?:(\d{4})[年년] ?)?(\d\d?)[月월](?: ?(\d\d?)[日일号])?)");
  static const RE2& year_last = compile(R"((\d\d?)(?:[-/.](\d\d?)[-/.](\d{4})|/(\d\d?)/(\d\d))\b)");
  WrittenDate date;
  if (Match<4> match; starts_with<4>(text, year_first, match)) {
    add_reading(date, match[0].size(), {to_int(match[1]), to_int(match[2]) + to_int(match[4]), to_int(match[3])});
  } else if (Match<3> units; starts_with<3>(text, with_units, units)) {
    add_reading(date, units[0].size(), {to_int(units[1]), to_int(units[2]), to_int(units[3])});
  } else if (Match<5> parts; starts_with<5>(text, year_last, parts)) {
    const int first = to_int(parts[1]);
    const int second = to_int(parts[2]) + to_int(parts[4]);
    for (const int year : parts[3].empty() ? std::vector{1900 + to_int(parts[5]), 2000 + to_int(parts[5])}
                                           : std::vector{to_int(parts[3])}) {
      if (order != DateOrder::day_first || second > 12) add_reading(date, parts[0].size(), {year, first, second});
      if (order != DateOrder::month_first || first > 12) add_reading(date, parts[0].size(), {year, second, first});
    }
  }
  return date;
}

// The last group of what follows the month finds a number that runs on, as in "in March 12.5% more".
WrittenDate with_named_month(std::string_view text, const NumberWords& months) {
  static const RE2& day_before = compile(R"((\d\d?)(?:st|nd|rd|th|er|\.|º)?(?: of | de |[ -]))");
  static const RE2& year_after = compile(R"(()(?:\.?,?(?: del? |[ -])([12]\d{3})\b)?([.,]\d|%)?)");
  static const RE2& both_after =
      compile(R"(\.?(?: (\d\d?)(?:st|nd|rd|th)?\b)?(?:(?:,| of| del?)? ([12]\d{3})\b)?([.,]\d|%)?)");
  Match<1> before;
  const bool starts_with_day = text[0] >= '0' && text[0] <= '9' && starts_with<1>(text, day_before, before);
  const NumberWords::Found month = months.at_start_of(text.substr(before[0].size()));
  const std::size_t month_end = before[0].size() + month.size;
  WrittenDate date;
  Match<3> after;
  if (month.size == 0 || !starts_with<3>(text.substr(month_end), starts_with_day ? year_after : both_after, after)) {
    return date;
  }
  const std::string_view day = starts_with_day ? before[1] : after[1];
  if (after[3].empty() && !(day.empty() && after[2].empty())) {
    add_reading(date, month_end + after[0].size(), {to_int(after[2]), static_cast<int>(month.value), to_int(day)});
  }
  return date;
}

}  // namespace

WrittenDate date_at_start_of(std::string_view text, const Locale& locale) {
  WrittenDate date = text[0] >= '0' && text[0] <= '9' ? in_digits(text, locale.date_order) : WrittenDate{};
  return date.size > 0 ? std::move(date) : with_named_month(text, locale.months);
}

WrittenTime time_at_start_of(std::string_view text) {
  static const RE2& time = compile(
      R"((?i)(\d\d?)(?::([0-5]\d)(?:(:[0-5]\d)(?:\.\d+)?(?:Z|[+-]\d\d(?::?\d\d)?)?)?)?(?: ?(?:(a)|(p))(?:m\b|\.m\.))?)");
  Match<5> match;
  if (!starts_with<5>(text, time, match)) return {};
  const bool has_half_of_day = !match[4].empty() || !match[5].empty();
  if (match[2].empty() && !has_half_of_day) return {};
  const int hour = has_half_of_day ? to_int(match[1]) % 12 + (match[5].empty() ? 0 : 12) : to_int(match[1]);
  return {match[0].size(),
          std::to_string(hour) + ':' + std::string(match[2].empty() ? "00" : match[2]).append(match[3])};
}

}  // namespace copilot_guard::text
