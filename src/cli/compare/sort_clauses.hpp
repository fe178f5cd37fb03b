// Finds where a gold query sorts or cuts its rows, by its words and brackets.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

namespace copilot_guard::cli {

struct SortClause {
  std::size_t first_key_end = 0;  // offsets into the SQL
  std::size_t end = 0;            // of the keys
  std::size_t query_end = 0;      // behind any LIMIT, OFFSET or FETCH
  bool has_keys = true;           // false for a LIMIT without ORDER BY
  bool outermost = false;
  bool cuts_rows = false;                           // LIMIT, OFFSET or FETCH follows, without WITH TIES
  bool distinct_on = false;                         // its later keys decide values, and not only order
  std::optional<std::size_t> offset = 0;            // none if it is not a plain number
  std::optional<std::size_t> count = std::nullopt;  // of LIMIT or FETCH, likewise
};

// Those that can decide the result. Leaves out those of windows and aggregates.
std::vector<SortClause> find_sort_clauses(std::string_view sql);

}  // namespace copilot_guard::cli
