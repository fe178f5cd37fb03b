// Reads the numbers, dates and times in a text.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "text/locale.hpp"

namespace copilot_guard::text {

struct Quantity {
  Number value = 0;
  // The magnitudes that could have been rounded to it.
  Number low = 0;
  Number high = 0;
  Number step = 1;  // the worth of the last digit shown
  bool has_plus = false;
};

// A part that was not given is 0.
struct Date {
  int year = 0;
  int month = 0;
  int day = 0;
  int number() const { return year * 10'000 + month * 100 + day; }
};

// One figure, with each way to read it.
struct Figure {
  std::string_view text;             // a part of the text that was read
  std::vector<Quantity> quantities;  // as one number
  std::vector<Quantity> parts;       // as several: "10,20" may be a list
  std::vector<Date> dates;           // 03/04/2024 is two
  std::string label;                 // a time as "14:30", or a name with digits as "q3"
  bool is_percentage = false;
  bool is_ordinal = false;  // 2nd, or the 3 of "top 3"
};

// Sanitized line by line, with ASCII digits and without Markdown's bold, code marks and numbering.
std::string plain_text(std::string_view utf8);

// Takes a plain text.
void read_figures(std::string_view plain, const Locale& locale, const std::function<void(const Figure&)>& visit);

}  // namespace copilot_guard::text
