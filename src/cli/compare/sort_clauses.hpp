// Finds the ORDER BY clauses of a gold query by their words and brackets. It only serves a warning: whatever is built
// from them goes to the server, which alone says what is valid SQL.
#pragma once

#include <string_view>
#include <vector>

namespace copilot_guard::cli {

struct SortClause {
  std::size_t first_key_end = 0;  // offsets into the SQL
  std::size_t end = 0;
  bool outermost = false;
  bool cuts_rows = false;  // LIMIT, OFFSET or FETCH follows, without WITH TIES
};

// Leaves out those of windows, aggregates and DISTINCT ON, whose later keys decide values and not only order.
std::vector<SortClause> find_sort_clauses(std::string_view sql);

}  // namespace copilot_guard::cli
