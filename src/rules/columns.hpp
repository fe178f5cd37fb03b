// The refusal of restricted columns.
#pragma once

#include <vector>

#include "analysis/lineage.hpp"
#include "rules/violation.hpp"

namespace copilot_guard::rules {

struct RefusedColumn {
  const analysis::RelationLineage* relation;
  const analysis::ColumnLineage* column;
};

// One violation for each distinct column. They share a message that names them all, so that the model retries once.
Violations refuse_columns(const std::vector<RefusedColumn>& columns);

}  // namespace copilot_guard::rules
