// What a query uses. A view is a leaf here; rules/lineage looks behind it.
#pragma once

#include <compare>
#include <vector>

#include "pg/boundary.hpp"

namespace copilot_guard::rules {

struct ColumnUse {
  Oid relation;
  AttrNumber number;                                   // 0 for the whole row
  auto operator<=>(const ColumnUse&) const = default;  // NOLINT(modernize-use-nullptr): clang-tidy 14 misreads <=>
};

struct Call {
  Oid function;
  const Node* node;
};

// The lists may hold repeats.
struct Usage {
  std::vector<Oid> relations;
  std::vector<ColumnUse> columns;
  std::vector<Call> calls;
  bool computes = false;  // some output, at some level, is more than a bare column
  bool writes = false;
  bool locks_rows = false;
  bool has_unknown_node = false;
};

// Everything that running the query may evaluate or return.
Usage usage_of_statement(const Query* query);
// The same, into lists whose memory is used again.
void trace_statement(const Query* query, Usage& usage);

// What the values of one output column are computed from.
Usage usage_of_output(const Query* query, AttrNumber output);

// What decides which rows the query has, and their order: filters, joins, grouping and sorting.
Usage usage_of_row_choice(const Query* query);

// The planner computes an unread output of a view inside a shared CTE or a set operation, and an error there could
// quote a restricted input. This puts NULL in the place of such outputs, which changes no result.
void blank_unread_view_outputs(Query* rewritten);

// For an expression over the columns of one table.
Usage usage_of_expression(const Node* expression, Oid table);

}  // namespace copilot_guard::rules
