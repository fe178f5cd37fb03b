#include "limits/read_only.hpp"

#include "rules/statements.hpp"
#include "session/decide.hpp"

namespace copilot_guard::limits {
namespace {

session::Transaction::Writes& writes = session::transaction.writes;

bool has_transaction_id() {
  return TransactionIdIsValid(GetTopTransactionIdIfAny());
}

// The command counter moves only after a command that wrote.
CommandId settled_command(bool may_have_written) {
  if (may_have_written && !IsInParallelMode()) pg::call(CommandCounterIncrement);
  return GetCurrentCommandId(false);
}

[[gnu::cold]] void refuse_write(const session::Guard& guard) {
  writes.by_guarded_sql = guard.mode == session::Mode::enforce;
  session::decide(guard, rules::write_violation("a function that changes the database"));
}

}  // namespace

void internal::note_writes() {
  writes.by_app = has_transaction_id();
  writes.command = settled_command(writes.by_app);
  writes.noted = true;
}

void internal::refuse_new_writes(const session::Guard& guard) {
  if (!writes.noted) return;
  const CommandId command = settled_command(true);
  if (std::exchange(writes.command, command) != command) refuse_write(guard);
}

void accept_writes_so_far() {
  writes.command = settled_command(has_transaction_id());
}

// If the app wrote first, its deferred triggers may just have written again.
void check_transaction_may_commit(const session::Guard& guard) {
  if (writes.by_guarded_sql) refuse_write(guard);
  if (!writes.by_app && guard.intervenes()) check_statement_did_not_write(guard);
}

}  // namespace copilot_guard::limits
