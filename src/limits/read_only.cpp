#include "limits/read_only.hpp"

#include "events/report.hpp"
#include "limits/memory.hpp"
#include "rules/statements.hpp"

extern "C" {
#include "access/xact.h"
#include "utils/guc.h"
}

namespace copilot_guard::limits {
namespace {

struct EarlierWrites {
  bool noted = false;
  bool had_written = false;
  CommandId command = 0;
  bool guarded_sql_wrote = false;
} earlier;

bool has_transaction_id() {
  return TransactionIdIsValid(GetTopTransactionIdIfAny());
}

// The command counter moves only after a command that wrote.
[[gnu::noinline]] CommandId settled_command() {
  if (has_transaction_id() && !IsInParallelMode()) pg::call(CommandCounterIncrement);
  return GetCurrentCommandId(false);
}

bool wrote_since_noted() {
  if (!earlier.noted || !has_transaction_id()) return false;
  const CommandId command = settled_command();
  return std::exchange(earlier.command, command) != command;
}

[[gnu::cold]] void report_write(const policy::Guard& guard) {
  earlier.guarded_sql_wrote = !guard.policy->observe && guard.dry_run == nullptr;
  events::report(guard, rules::write_violation("a function that changes the database"));
}

}  // namespace

ReadOnlyScope::ReadOnlyScope(const policy::Guard& guard)
    : read_only_(XactReadOnly, XactReadOnly || !guard.policy->observe),
      temp_file_limit_(temp_file_limit, temp_file_limit_under(*guard.policy)) {
  note_earlier_writes();
}

void note_earlier_writes() {
  if (!earlier.noted) earlier = {true, has_transaction_id(), settled_command(), earlier.guarded_sql_wrote};
}

void forget_earlier_writes() {
  earlier = {};
}

void accept_writes_so_far() {
  earlier.command = settled_command();
}

void check_statement_did_not_write(const policy::Guard& guard) {
  if (wrote_since_noted()) report_write(guard);
}

// If the app wrote first, its deferred triggers may just have written again.
void check_transaction_may_commit(const policy::Guard& guard) {
  if (guard.policy->observe) return;
  if (earlier.guarded_sql_wrote || (!earlier.had_written && wrote_since_noted())) report_write(guard);
}

}  // namespace copilot_guard::limits
