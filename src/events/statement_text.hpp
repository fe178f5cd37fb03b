#pragma once

#include <string>

namespace copilot_guard::events {

// The start of the SQL, with each constant replaced by "?" and comments removed. It needs no transaction.
std::string without_values(const char* sql);

// More than this is never looked at.
inline constexpr std::size_t kStatementBytesRead = 64 * 1024;

}  // namespace copilot_guard::events
