// The column rule: what a query may do with the restricted columns that it uses.
#pragma once

#include <vector>

#include "analysis/facts.hpp"
#include "rules/verdict.hpp"

namespace copilot_guard::rules {

struct RestrictedColumn {
  Oid relation_oid;
  const analysis::RelationLineage* relation;
  const analysis::ColumnLineage* column;

  AttrNumber number() const { return static_cast<AttrNumber>(column - relation->columns.data() + 1); }
  std::string qualified_name() const { return relation->qualified_name + "." + column->name; }
};

// Adds one violation for each column that may not be used so, and notes those that will be replaced. `role` is null
// where there are no replacements, as inside a function.
void judge_columns(analysis::Facts& facts, const Query* query, std::vector<RestrictedColumn> columns,
                   const std::string* role, Verdict& verdict);

}  // namespace copilot_guard::rules
