// Entering and leaving the guard, and the ends of transactions.
#include "hooks/hooks.hpp"
#include "hooks/steps.hpp"
#include "limits/pins.hpp"
#include "limits/read_only.hpp"
#include "limits/runtime.hpp"
#include "limits/setting_flags.hpp"
#include "limits/timeouts.hpp"
#include "pg/settings.hpp"
#include "session/changes.hpp"
#include "session/decide.hpp"
#include "session/plans.hpp"

extern "C" {
#include "commands/prepare.h"
}

namespace copilot_guard::hooks {
namespace {

using session::current;
using session::Guard;
using session::transaction;

// Null unless the transaction has changed the setting by which the role was taken.
const GucStack* change_of_role(bool of_session_user) {
  static const config_generic* const role = pg::find_setting("role");
  static const config_generic* const session_user = pg::find_setting("session_authorization");
  return (of_session_user ? session_user : role)->stack;
}

// Dropping a prepared statement only frees memory, so it is safe while a transaction ends.
void forget_transaction() noexcept {
  transaction.writes = {};
  if (!std::exchange(transaction.is_more_than_writes, false)) return;
  for (const std::string& name : transaction.prepared_under_local_role) DropPreparedStatement(name.c_str(), false);
  transaction = {};
}

void on_guard_change(const Guard* previous) {
  const Guard* guard = current.guard.get();
  const bool entering = guard != nullptr && (previous == nullptr || previous->role != guard->role);
  if (guard == nullptr || entering) forget_transaction();
  if (entering) {
    transaction.is_more_than_writes = transaction.role_taken_here = !guard->by_login && IsTransactionBlock();
    transaction.role_is_local = transaction.role_taken_here && guard->intervenes() &&
                                (change_of_role(false) != nullptr || change_of_role(true) != nullptr);
    limits::note_timeouts(*guard);
  }
  if (guard != nullptr) {
    session::adopt_plans(*guard);
    if (MyBackendType == B_BACKEND) watch_outgoing_messages();
  } else {
    session::hand_back_plans();
  }
  keep_errors_visible();
  limits::watch_runtime(guard, entering);
  limits::limit_memory(guard, entering);
  limits::restore_setting_flags();
}

void before_commit() {
  // The first commit is that of logging in, so the limits already hold while the first statement is parsed.
  if (MyBackendType == B_BACKEND) session::refresh_guard();
  if (current.guard) limits::check_transaction_may_commit(*current.guard);
}

EVERY_STATEMENT void on_transaction_event(XactEvent event, void* /*unused*/) {
  if (event == XACT_EVENT_PRE_COMMIT) {
    const bool may_have_written = transaction.writes.by_guarded_sql || TransactionIdIsValid(GetTopTransactionIdIfAny());
    if (current.guard ? may_have_written || !session::guard_is_current() : current.outer_user == InvalidOid)
      pg::enter(before_commit);
  } else if (current.guard &&
             (event == XACT_EVENT_COMMIT || event == XACT_EVENT_ABORT || event == XACT_EVENT_PREPARE)) {
    forget_transaction();
  }
}

void on_subtransaction_event(SubXactEvent event, SubTransactionId /*own*/, SubTransactionId /*parent*/,
                             void* /*unused*/) {
  if (!current.guard || event == SUBXACT_EVENT_START_SUB) return;
  transaction.read_only_remotes.clear();
  if (event != SUBXACT_EVENT_ABORT_SUB) return;
  if (session::nested()) return limits::note_failed_allocation();
  limits::note_subtransaction_abort();
}

}  // namespace

void begin_statement_in_block(const Guard& guard) {
  keep_errors_visible();
  if (!IsTransactionState()) return;
  limits::restore_pinned_values();
  check_role_was_taken_for_good(guard);
}

void check_role_was_taken_for_good(const Guard& guard) {
  if (!transaction.role_taken_here) return;
  const GucStack* change = change_of_role(guard.role == GetSessionUserId());
  if (change == nullptr || change->state != GUC_SET) return;
  session::decide(guard, rules::Violation{rules::Rule::setting_not_allowed, "role",
                                          "a rollback would undo this change to a guarded role; use SET LOCAL ROLE, or "
                                          "send SET ROLE alone and outside a transaction"});
  // The statement goes on, and the next need not hear of it again.
  transaction.role_taken_here = false;
}

void install_transaction_hooks() {
  session::on_guard_change(on_guard_change);
  session::listen_for_changes();
  pg::call([] {
    RegisterXactCallback(on_transaction_event, nullptr);
    RegisterSubXactCallback(on_subtransaction_event, nullptr);
  });
}

}  // namespace copilot_guard::hooks
