// The process that drains both streams.
#pragma once

namespace copilot_guard::events {

// Call it while the library is being preloaded.
void register_worker();

// Backends outlive the worker at shutdown, and a crash ends it without warning. So the process that made the shared
// memory, which calls this, writes what is left once all others are gone.
void drain_before_shared_memory_goes();

}  // namespace copilot_guard::events
