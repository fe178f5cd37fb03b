// The one place where a violation becomes a refusal, an observation or an entry of a dry run.
#pragma once

#include <optional>
#include <span>

#include "session/state.hpp"

namespace copilot_guard::session {

// Thrown for a violation, in a dry run too, where the server must not go on either.
struct Refusal : pg::Error {
  explicit Refusal(const rules::Violation& violation)
      : Error(rules::sqlstate_code(violation.rule), violation.full_message()) {}
};

// Whether the violation counts here. Inside some of an owner's functions it does not.
bool holds_here(const rules::Violation& violation);

// Returns only if the statement may go on: nothing holds here, or the guard only observes.
void decide(const Guard& guard, std::span<const rules::Violation> violations);

inline void decide(const Guard& guard, const rules::Violations& violations) {
  if (!violations.empty()) decide(guard, std::span(violations));
}
inline void decide(const Guard& guard, const rules::Violation& violation) {
  decide(guard, std::span(&violation, 1));
}
inline void decide(const Guard& guard, const std::optional<rules::Violation>& violation) {
  if (violation) decide(guard, *violation);
}

// For a violation that is found where nothing may be raised. Returns whether the caller must withhold the message
// that showed it. The event waits for publish_postponed_event().
bool decide_quietly(const Guard& guard, const rules::Violation& violation);
void publish_postponed_event() noexcept;

// For a violation that the caller reports in its own result. Returns whether it must.
bool decide_without_error(const Guard& guard, const rules::Violation& violation);

// Cuts a result short with a warning. Returns whether the caller must stop.
bool decide_to_truncate(const Guard& guard, const rules::Violation& violation);

// Tells the client of something that is no violation yet.
void give_notice(const Guard& guard, const rules::Violation& finding);
// The same, without an event.
void give_notice(const Guard& guard, const std::string& message);

// Refuses a caller that has no guard.
[[noreturn]] void refuse_unguarded(const rules::Violation& violation);

}  // namespace copilot_guard::session
