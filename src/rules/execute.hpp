#pragma once

#include "pg/boundary.hpp"

namespace copilot_guard::rules {

// The arguments of an EXECUTE, which are in no tree that the planner sees, as a query that selects them.
// Null if the statement is no EXECUTE, bare or under EXPLAIN, or has no arguments.
const Query* execute_arguments(const Node* statement, const char* source);

}  // namespace copilot_guard::rules
