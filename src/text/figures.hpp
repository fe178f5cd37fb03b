// Reads the numbers, dates and times in a text.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

namespace copilot_guard::text {

// Holds every bigint exactly where long double is wider than double.
using Number = long double;

struct Quantity {
  Number value = 0;
  // The magnitudes that could have been rounded to it.
  Number low = 0;
  Number high = 0;
};

// A part that was not given is 0.
struct Date {
  int year = 0;
  int month = 0;
  int day = 0;
  bool operator<(const Date& other) const {
    return std::tie(year, month, day) < std::tie(other.year, other.month, other.day);
  }
};

// One figure, with each way to read it.
struct Figure {
  std::string text;
  std::vector<Quantity> quantities;  // as one number
  std::vector<Quantity> parts;       // as several: "10,20" may be a list
  std::vector<Date> dates;           // 03/04/2024 is two
  std::string label;                 // a time as "14:30", or a name with digits as "q3"
  bool is_percentage = false;
  bool is_ordinal = false;
};

void read_figures(std::string_view utf8, const std::function<void(const Figure&)>& visit);

// 1 to 12 for an English month's name or its abbreviation, and otherwise 0.
int month_named(std::string_view word);

}  // namespace copilot_guard::text
