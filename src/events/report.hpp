// What happens to a violation: the one place where enforcing, observing and the dry run differ.
#pragma once

#include <optional>

#include "events/event.hpp"
#include "policy/session.hpp"
#include "rules/violation.hpp"

namespace copilot_guard::events {

// Leaves an event and throws the refusal. In observe mode it returns, and leaves one event per rule and statement.
void report(const policy::Guard& guard, const rules::Violation& violation);

inline void report(const policy::Guard& guard, const std::optional<rules::Violation>& violation) {
  if (violation) report(guard, *violation);
}

// Leaves an event and throws the refusal, whatever the mode. `guard` may be null.
[[noreturn]] void refuse(const policy::Guard* guard, const rules::Violation& violation);

// Leaves an event and tells the client, at level NOTICE or WARNING. In observe mode the client is told nothing.
void warn(const policy::Guard& guard, Action action, int level, const rules::Violation& violation);

void record_violation(const policy::Guard* guard, Action action, const rules::Violation& violation,
                      const char* statement);

// True while warn() is sending its message.
bool is_warning_client();

void forget_observed_rules();

}  // namespace copilot_guard::events
