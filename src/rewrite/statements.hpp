// Each returns a changed copy of a utility statement, whose own tree may be cached.
#pragma once

#include "pg/server.hpp"

extern "C" {
#include "nodes/plannodes.h"
}

namespace copilot_guard::rewrite {

// COPY of a table passes neither the planner nor the executor, so it becomes COPY of the query that reads the same.
// Anything else stays as it is, and the server refuses to copy it.
PlannedStmt* as_copy_of_query(PlannedStmt* copy);

PlannedStmt* as_set_local(const PlannedStmt* set);
PlannedStmt* without_costs(const PlannedStmt* explain);

}  // namespace copilot_guard::rewrite
