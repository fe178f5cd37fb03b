// Ends a session that is stuck in code which never looks for an interrupt, from the timer's signal handler.
#pragma once

namespace copilot_guard::limits {

// Call it once, outside any signal handler.
void prepare_forced_exit();

// Acts on a pending request to end the session, through the server's ordinary exit. It returns instead while the
// server forbids interrupts, or the interrupted code may be in the middle of managing memory. `interrupted` is the
// handler's third argument.
void exit_now_if_safe(void* interrupted);

}  // namespace copilot_guard::limits
