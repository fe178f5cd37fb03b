// What a query uses. A view is a leaf here; analysis/lineage looks behind it.
#pragma once

#include <vector>

#include "pg/boundary.hpp"

namespace copilot_guard::analysis {

struct ColumnUse {
  Oid relation;
  AttrNumber number;  // 0 for the whole row
  // Tells two readings of one relation apart. It may be null.
  const RangeTblEntry* entry = nullptr;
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
  bool computes = false;    // some output, at some level, is more than a bare column
  bool transforms = false;  // something is done to a column, other than passing it on
  bool writes = false;
  bool locks_rows = false;
  bool has_unknown_node = false;
};

// Everything that running the query may evaluate or return. Columns of a query around it are left out.
Usage usage_of_statement(const Query* query);
// The same, into lists whose memory is used again.
void trace_statement(const Query* query, Usage& usage);

// What the values of one output column are computed from.
Usage usage_of_output(const Query* query, AttrNumber output);

struct RowChoice {
  // What decides which rows the query has, and their order: filters, joins, grouping and sorting.
  Usage clauses;
  // What set-returning functions use whose results no clause and none of the `released` outputs reads. They multiply
  // rows all the same, from the select list or from FROM.
  Usage multipliers;
  bool has_set_outputs = false;
};
RowChoice row_choice_of(const Query* query, const std::vector<AttrNumber>& released);

// The outputs of the views in a rewritten query that change nothing in its result.
std::vector<const TargetEntry*> unread_view_outputs(const Query* rewritten);

// For an expression of the query's own level.
Usage usage_of_clause(const Query* query, const void* expression);

// For an expression over the columns of one table.
Usage usage_of_expression(const Node* expression, Oid table);

}  // namespace copilot_guard::analysis
