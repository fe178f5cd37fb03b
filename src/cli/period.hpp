// --since, for the commands that look back over the records.
#pragma once

#include <fmt/core.h>

#include <string>

#include "cli/errors.hpp"

namespace copilot_guard::cli {

// The server takes a bare number for seconds, and '7 days ago' for a period that starts next week.
inline void check_since(const std::string& since, bool looks_back) {
  if (!since.empty() && (!looks_back || since.find_first_not_of("0123456789. ") == std::string::npos)) {
    throw SetupError(fmt::format("--since takes a length of time such as '7 days' or 12h, not '{}'", since));
  }
}

}  // namespace copilot_guard::cli
