#pragma once

#include "pg/server.hpp"

namespace copilot_guard::rewrite {

// The planner computes an unread output of a view inside a shared CTE, a set operation or a window, and whether that
// fails can depend on a restricted input. This puts NULL in the place of such outputs, which changes no result.
void blank_unread_view_outputs(Query* rewritten);

}  // namespace copilot_guard::rewrite
