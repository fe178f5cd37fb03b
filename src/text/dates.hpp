// Reads one date or time. The texts are plain, and short.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "text/figures.hpp"

namespace copilot_guard::text {

// A size of 0 means that the text starts with none.
struct WrittenDate {
  std::size_t size = 0;
  std::vector<Date> readings;
};
struct WrittenTime {
  std::size_t size = 0;
  std::string label;  // 14:30, or 14:30:05
};

WrittenDate date_at_start_of(std::string_view text, const Locale& locale);
WrittenTime time_at_start_of(std::string_view text);

}  // namespace copilot_guard::text
