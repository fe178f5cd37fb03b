// A guarded role may lower the statement, lock and transaction timeouts that an owner or the app gave it. A higher
// value becomes theirs instead of an error, as pg_dump and many drivers switch timeouts off when they connect.
#pragma once

#include "session/state.hpp"

namespace copilot_guard::limits {

// Call it when a guard begins.
void note_timeouts(const session::Guard& guard);

// A reset passes no check, and could undo what the app set before it took the role.
void restore_timeouts();

}  // namespace copilot_guard::limits
