// Cuts SQL into words, quotes and signs. It is no parser: whatever is built from the pieces goes to the server, which
// alone says what is valid SQL.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace copilot_guard::cli {

struct SqlToken {
  std::string text;  // in lower case
  std::size_t start = 0;
  std::size_t end = 0;
};

// Leaves comments out. A name keeps the dot before it, so that it is never taken for a keyword.
std::vector<SqlToken> sql_tokens(std::string_view sql);

}  // namespace copilot_guard::cli
