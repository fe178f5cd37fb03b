// What the planner is told of a table's indexes, for a role that reads replaced columns.
#pragma once

#include "analysis/replacements.hpp"
#include "rules/verdict.hpp"

extern "C" {
#include "nodes/pathnodes.h"
#include "utils/selfuncs.h"
}

namespace copilot_guard::rewrite {

// An index on a restricted column would give the rows in the order of the real values. It stays good for bitmap
// scans, which give them in the table's order.
void hide_order_of_indexes(analysis::Facts& facts, Oid table, RelOptInfo* planned);

// The planner keeps statistics of an expression only with an index on it, and would take a million tokens for 200.
// So it is told of one that no plan can use, and the second function, which is plain C, answers for that one.
void offer_statistics_of_tokens(analysis::Facts& facts, Oid table, RelOptInfo* planned);
bool find_statistics_of_tokens(PlannerInfo* planner, Oid index, VariableStatData* tokens);

}  // namespace copilot_guard::rewrite
