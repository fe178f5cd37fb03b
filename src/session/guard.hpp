// Whether this session is guarded, and by what.
#pragma once

#include "session/state.hpp"

namespace copilot_guard::session {

inline bool guard_is_current() {
  return current.guard_is_current && current.outer_user == GetOuterUserId();
}

// The whole cost of a hook for other roles.
inline bool plainly_unguarded() {
  return !current.guard && guard_is_current();
}

namespace internal {
void reload_guard();
bool in_row_trigger();

// Row triggers need an earlier write, which saves the call in nearly every transaction.
inline bool in_trigger() {
  return calls.event_trigger > 0 || (TransactionIdIsValid(GetTopTransactionIdIfAny()) && in_row_trigger());
}
}  // namespace internal

// Brings current.guard up to date, except inside a guarded statement, which keeps the guard that it began with.
inline void refresh_guard() {
  if (!(current.guard && nested()) && !guard_is_current()) internal::reload_guard();
}

// The guard for the SQL now running. Null also in a trigger, which can only be the app's or the administrator's work.
// It lasts until the exchange ends, whatever takes its place meanwhile.
inline const Guard* active_guard() {
  refresh_guard();
  return current.guard && (nested() || !internal::in_trigger()) ? current.guard.get() : nullptr;
}

// Names the function to call after current.guard is replaced. It receives the previous guard.
void on_guard_change(void (*listener)(const Guard* previous));

// The guard that `role` has, or would have with the default policy.
GuardPtr guard_for(Oid role);

// For a connection that has no database. Null if the role is not guarded.
GuardPtr guard_at_login(Oid role, events::Actor actor);

// Whom an event is about: the guarded role, or null for the current user.
const events::Actor* active_actor();

}  // namespace copilot_guard::session
