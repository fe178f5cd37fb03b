// Entering and leaving the guard, and the ends of transactions.
#include "events/report.hpp"
#include "hooks/errors.hpp"
#include "hooks/statement.hpp"
#include "limits/memory.hpp"
#include "limits/pins.hpp"
#include "limits/read_only.hpp"
#include "limits/runtime.hpp"
#include "limits/setting_flags.hpp"
#include "pg/settings.hpp"

extern "C" {
#include "access/parallel.h"
#include "commands/prepare.h"
#include "utils/plancache.h"
}

namespace copilot_guard::hooks {
namespace {

using policy::session;

bool is_set_in_transaction(const char* name) {
  const config_generic* setting = pg::find_setting(name);
  return setting != nullptr && setting->stack != nullptr;
}

// Dropping a prepared statement only frees memory, so it is safe while a transaction ends.
void end_local_role() noexcept {
  for (const std::string& name : current_transaction.prepared_under_local_role)
    DropPreparedStatement(name.c_str(), false);
  current_transaction.prepared_under_local_role.clear();
  current_transaction.role_is_local = false;
}

void on_guard_change(const policy::Guard* previous) {
  const policy::Guard* guard = session.guard.get();
  const policy::Policy* policy = guard != nullptr ? guard->policy.get() : nullptr;
  const bool entering = guard != nullptr && (previous == nullptr || previous->role != guard->role);
  // A cached plan passes the planner, and so the rules, only if it is made again.
  if (guard != nullptr) pg::call(ResetPlanCache);
  if (guard == nullptr) end_local_role();
  if (entering) {
    limits::forget_earlier_writes();
    current_transaction.savepoints.clear();
    current_transaction.role_taken_here = !guard->by_login && IsTransactionBlock();
    current_transaction.role_is_local =
        !guard->by_login && !guard->policy->observe && IsTransactionBlock() &&
        (is_set_in_transaction("role") || is_set_in_transaction("session_authorization"));
  }
  if (guard == nullptr || entering) limits::release_pins();
  if (guard != nullptr && MyBackendType == B_BACKEND) watch_outgoing_messages();
  keep_errors_visible();
  if (!IsParallelWorker()) limits::watch_runtime(policy, entering);
  limits::limit_memory(policy, entering);
  limits::restore_setting_flags();
}

void before_commit() {
  // The first commit is that of logging in, so the limits already hold while the first statement is parsed.
  if (MyBackendType == B_BACKEND) policy::refresh_guard();
  if (session.guard) limits::check_transaction_may_commit(*session.guard);
}

void on_transaction_event(XactEvent event, void* /*unused*/) {
  if (event == XACT_EVENT_PRE_COMMIT) {
    if (session.guard || session.version == 0) pg::enter(before_commit);
  } else if (session.guard &&
             (event == XACT_EVENT_COMMIT || event == XACT_EVENT_ABORT || event == XACT_EVENT_PREPARE)) {
    limits::forget_earlier_writes();
    limits::release_pins();
    if (current_transaction.role_is_local) end_local_role();
    current_transaction.role_taken_here = false;
    current_transaction.savepoints.clear();
  }
}

void on_subtransaction_event(SubXactEvent event, SubTransactionId /*own*/, SubTransactionId /*parent*/,
                             void* /*unused*/) {
  if (event == SUBXACT_EVENT_ABORT_SUB && !session.nested()) limits::note_subtransaction_abort();
}

bool outlasts_transaction(const char* name) {
  const config_generic* setting = pg::find_setting(name);
  return setting != nullptr && setting->stack != nullptr && setting->stack->state == GUC_SET;
}

}  // namespace

void begin_statement(const policy::Guard& guard) {
  limits::keep_watching_runtime();
  limits::restore_memory_limit();
  keep_errors_visible();
  if (!IsTransactionBlock() || !IsTransactionState()) return;
  limits::restore_pinned_values();
  if (current_transaction.role_taken_here) check_role_was_taken_for_good(guard);
}

void check_role_was_taken_for_good(const policy::Guard& guard) {
  if (!current_transaction.role_taken_here) return;
  if (!outlasts_transaction(guard.role == GetSessionUserId() ? "session_authorization" : "role")) return;
  // Observe mode goes on, and need not hear of it at every statement.
  if (guard.policy->observe) current_transaction.role_taken_here = false;
  events::report(guard, rules::Violation{rules::Rule::setting_not_allowed, "role",
                                         "a rollback would undo this change to a guarded role; use SET LOCAL ROLE, or "
                                         "send SET ROLE alone and outside a transaction"});
}

void install_session_hooks() {
  policy::on_guard_change(on_guard_change);
  policy::listen_for_changes();
  pg::call([] {
    RegisterXactCallback(on_transaction_event, nullptr);
    RegisterSubXactCallback(on_subtransaction_event, nullptr);
  });
}

}  // namespace copilot_guard::hooks
