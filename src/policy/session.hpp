// Whether this session is guarded, by which policy, and how deep inside a statement it is.
#pragma once

#include <memory>
#include <string>

#include "policy/canaries.hpp"
#include "policy/changes.hpp"
#include "policy/policy.hpp"
#include "rules/violation.hpp"

extern "C" {
#include "access/xact.h"
}

namespace copilot_guard::policy {

// The SQLSTATE with which a dry run stops where the server would call a user's function.
inline constexpr int kDryRunStopsAtCall = ERRCODE_E_R_E_PROHIBITED_SQL_STATEMENT_ATTEMPTED;

struct SeenByHooks {
  rules::Violations violations;
  std::vector<Oid> functions;
};

struct Guard {
  Oid role = InvalidOid;
  bool by_login = false;
  // Kept here because events are also recorded where the catalogs cannot be read.
  std::string role_name;
  std::string database_name;
  std::shared_ptr<const Policy> policy;
  Canaries canaries;
  // Set in a dry run, which collects what would be refused and leaves no event.
  SeenByHooks* dry_run = nullptr;
};
using GuardPtr = std::shared_ptr<const Guard>;

struct Session {
  GuardPtr guard;
  // The guard that an error took away with its SET LOCAL ROLE, kept until the failed transaction ends.
  GuardPtr lapsed_guard;
  // Advances whenever `guard` is replaced.
  std::uint32_t generation = 0;

  // What `guard` was worked out from. A change of session user changes the outer user too.
  std::uint64_t version = 0;
  Oid outer_user = InvalidOid;

  // Guarded planner and executor calls in progress.
  int depth = 0;
  // Calls of user functions in progress, and the count at which each state began, or 0 outside it.
  int calls = 0;
  int guarded_call = 0;
  int trusted_call = 0;
  int event_trigger_call = 0;

  bool nested() const { return depth > 0 || guarded_call > 0; }
  bool current() const { return version == policy_version && outer_user == GetOuterUserId(); }
};
inline Session session;

// The whole cost of a hook for other roles.
inline bool plainly_unguarded() {
  return !session.guard && session.current();
}

namespace internal {
void reload_guard();
bool in_row_trigger();

// Row triggers need an earlier write, which saves the call in nearly every transaction.
inline bool in_trigger() {
  return session.event_trigger_call > 0 || (TransactionIdIsValid(GetTopTransactionIdIfAny()) && in_row_trigger());
}
}  // namespace internal

// Brings session.guard up to date, except inside a guarded statement, which keeps the guard that it began with.
inline void refresh_guard() {
  if (!(session.guard && session.nested()) && !session.current()) internal::reload_guard();
}

// The guard for the SQL now running. Null also in a trigger, which can only be the app's or the administrator's work.
inline GuardPtr active_guard() {
  refresh_guard();
  return session.guard && (session.nested() || !internal::in_trigger()) ? session.guard : nullptr;
}

// Names the function to call after session.guard is replaced. It receives the previous guard.
void on_guard_change(void (*listener)(const Guard* previous));

// The guard that `role` has, or would have with the default policy.
Guard guard_for(Oid role);

}  // namespace copilot_guard::policy
