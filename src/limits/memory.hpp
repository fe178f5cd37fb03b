// max_memory_mb and max_temp_mb.
//
// The kernel's limit on a process's private memory turns a runaway allocation into an ordinary error. It stays armed
// between statements, because no hook runs before parsing.
#pragma once

#include <optional>

#include "policy/session.hpp"

namespace copilot_guard::limits {

// Sets, changes or, with no policy, removes the limit. `entering` says that the guard begins now: what the process
// holds at that moment is not counted.
void limit_memory(const policy::Policy* policy, bool entering);

// Gives an out-of-memory error room to be reported and rolled back. Returns whether our limit was in force.
bool lift_memory_limit() noexcept;
void restore_memory_limit() noexcept;

// The value for temp_file_limit while a guarded statement runs.
int temp_file_limit_under(const policy::Policy& policy);

// For observe mode: whether either limit was passed since this was last asked.
std::optional<rules::Violation> observe_memory(const policy::Policy& policy);

rules::Violation memory_violation(const policy::Policy& policy);
rules::Violation temp_violation(const policy::Policy& policy);

}  // namespace copilot_guard::limits
