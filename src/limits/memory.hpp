// max_memory_mb and max_temp_mb.
//
// The kernel's limit on a process's private memory turns a runaway allocation into an ordinary error. It stays armed
// between statements, because no hook runs before parsing.
#pragma once

#include <cerrno>
#include <optional>

#include "session/state.hpp"

namespace copilot_guard::limits {

// Sets, changes or, with no guard, removes the limit. `entering` says that the guard begins now: what the process
// holds at that moment is not counted.
void limit_memory(const session::Guard* guard, bool entering);

// Gives an out-of-memory error room to be reported and rolled back. Returns whether our limit was in force.
bool lift_memory_limit() noexcept;

namespace internal {
void lower_memory_limit() noexcept;
[[gnu::cold]] void refuse_failed_allocation(const session::Guard& guard);
}  // namespace internal

inline void restore_memory_limit() noexcept {
  if (session::current.memory.lifted) internal::lower_memory_limit();
}

// A library may take a failed allocation for "no result", and a function may catch the error. libxml2 and C++ code
// report theirs to us. For the rest, call this soon after they return, before errno is reused.
inline void note_failed_allocation() noexcept {
  if (errno == ENOMEM && session::current.memory.guarded) session::exchange.allocation_failed = true;
}

inline void check_no_allocation_failed(const session::Guard& guard) {
  note_failed_allocation();
  if (session::exchange.allocation_failed) internal::refuse_failed_allocation(guard);
}

// For a guard that sets no limit: whether either was passed since this was last asked.
std::optional<rules::Violation> observe_memory(const policy::Policy& policy);

rules::Violation memory_violation(const policy::Policy& policy);
rules::Violation temp_violation(const policy::Policy& policy);

}  // namespace copilot_guard::limits
