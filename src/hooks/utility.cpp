// Every statement that is not a plain query.
#include <algorithm>

#include "events/report.hpp"
#include "hooks/statement.hpp"
#include "limits/pins.hpp"
#include "limits/read_only.hpp"
#include "limits/result.hpp"
#include "limits/setting_flags.hpp"
#include "pg/nodes.hpp"
#include "rules/execute.hpp"
#include "rules/settings.hpp"
#include "rules/statements.hpp"

extern "C" {
#include "tcop/pquery.h"
#include "tcop/utility.h"
#include "utils/timestamp.h"
}

namespace copilot_guard::hooks {
namespace {

using policy::Guard;
using policy::session;

ProcessUtility_hook_type next_hook;

struct Utility {
  PlannedStmt* planned;
  const char* text;
  bool read_only_tree;
  ProcessUtilityContext context;
  ParamListInfo parameters;
  QueryEnvironment* environment;
  DestReceiver* destination;
  QueryCompletion* completion;

  void pass_on() const {
    next_hook(planned, text, read_only_tree, context, parameters, environment, destination, completion);
  }
  void run() const {
    pg::call([this] { pass_on(); });
  }
};

void track_explicit_block(const TransactionStmt* control) {
  if (control->kind == TRANS_STMT_BEGIN || control->kind == TRANS_STMT_START) {
    current_transaction.explicit_block = true;
  } else if (control->kind == TRANS_STMT_COMMIT || control->kind == TRANS_STMT_ROLLBACK ||
             control->kind == TRANS_STMT_PREPARE) {
    current_transaction.explicit_block = control->chain;
  }
}

void run_transaction_control(const Guard& guard, const Utility& utility, const TransactionStmt* control) {
  std::vector<std::string>& savepoints = current_transaction.savepoints;
  const TransactionStmtKind kind = control->kind;
  if (!current_transaction.role_taken_here || control->savepoint_name == nullptr) return utility.run();
  const std::string name = control->savepoint_name;
  const auto kept =
      static_cast<std::size_t>(savepoints.rend() - std::find(savepoints.rbegin(), savepoints.rend(), name));
  if (kind == TRANS_STMT_ROLLBACK_TO && kept == 0) {
    events::report(guard, rules::Violation{rules::Rule::statement_not_allowed, "ROLLBACK TO",
                                           "savepoint " + rules::in_quotes(name) +
                                               " was not made under this role; send a single SELECT query"});
  }
  utility.run();
  if (kind == TRANS_STMT_SAVEPOINT) {
    savepoints.push_back(name);
  } else {
    savepoints.resize(kind == TRANS_STMT_RELEASE && kept > 0 ? kept - 1 : kept);
  }
}

void run_set(const Guard& guard, Utility utility, const VariableSetStmt* set) {
  // RESET ALL has no local form, and would clear the app's own settings.
  if (set->kind == VAR_RESET_ALL && current_transaction.role_is_local) return;
  if (set->kind == VAR_RESET_ALL && !guard.policy->observe) limits::keep_pins_from_reset_all(*guard.policy);
  const std::string name = set->name != nullptr ? policy::ascii_lower(set->name) : "";
  if (rules::is_pinned_setting(*guard.policy, name))
    events::report(guard, limits::claim_pin(name, in_explicit_transaction()));
  if (current_transaction.role_is_local) {
    // The app gets its session back as it was.
    utility.planned = static_cast<PlannedStmt*>(pg::call([&] { return copyObjectImpl(utility.planned); }));
    reinterpret_cast<VariableSetStmt*>(utility.planned->utilityStmt)->is_local = true;
  }
  utility.run();
  limits::remember_pinned_values();
}

void run_counted(const Guard& guard, Utility utility, limits::Ledger& ledger) {
  limits::CountingReceiver receiver(utility.destination, guard, ledger);
  utility.destination = &receiver;
  utility.run();
}

// The server first collects the rows of a client's utility statement in a store.
bool rows_go_to_client(const Utility& utility) {
  return !session.nested() && ActivePortal != nullptr && utility.destination->mydest == DestTuplestore;
}

void run_fetch(const Guard& guard, const Utility& utility, const FetchStmt* fetch) {
  Portal cursor = GetPortalByName(fetch->portalname);
  limits::Ledger* ledger = limits::ledger_of(cursor);
  if (cursor != nullptr && (ledger == nullptr || ledger->role != guard.role)) {
    events::report(guard, limits::cursor_from_before_guard(fetch->portalname));
  }
  if (ledger != nullptr && cursor->holdStore != nullptr &&
      ledger->held_under_pins != limits::pinned_values_digest(*guard.policy)) {
    events::report(guard, rules::Violation{rules::Rule::statement_not_allowed, fetch->portalname,
                                           "cursor " + rules::in_quotes(fetch->portalname) +
                                               " was filled under other pinned settings; send a SELECT query instead"});
  }
  if (ledger == nullptr || session.nested()) return utility.run();
  limits::resume_runtime(*ledger);
  if (rows_go_to_client(utility)) {
    const char* name = pg::call([&] { return MemoryContextStrdup(ActivePortal->portalContext, fetch->portalname); });
    limits::open_ledger(ActivePortal, guard, ledger->kind).fetches_from = name;
    run_counted(guard, utility, *ledger);
  } else {
    utility.run();
  }
  limits::suspend_runtime(*ledger, GetCurrentTimestamp());
}

bool judge_execute_arguments(const Guard& guard, const Utility& utility) {
  const Query* arguments = rules::execute_arguments(utility.planned->utilityStmt, utility.text);
  if (arguments == nullptr) return false;
  rules::QueryPlace place = current_place();
  place.top_level = false;
  const rules::Verdict verdict = rules::Judge::of(guard.policy).judge(arguments, place);
  report_all(guard, verdict.violations);
  return verdict.kind == rules::QueryKind::data;
}

void run_read(const Guard& guard, const Utility& utility) {
  const Node* statement = utility.planned->utilityStmt;
  const limits::ReadOnlyScope read_only(guard);
  if (const auto* fetch = NODE_AS(FetchStmt, statement)) return run_fetch(guard, utility, fetch);
  if (IsA(statement, VariableShowStmt) && !guard.policy->observe &&
      pg_strcasecmp(NODE_AS(VariableShowStmt, statement)->name, "all") == 0) {
    limits::keep_secrets_from_show_all(*guard.policy);
  }
  const pg::Override<bool> arguments(execute_arguments_read_data, judge_execute_arguments(guard, utility));
  if (!rows_go_to_client(utility)) return utility.run();
  // This ledger counts the bytes. The rows of EXECUTE are counted by its own portal, which knows the kind of query.
  limits::Ledger& ledger = limits::open_ledger(ActivePortal, guard, rules::QueryKind::catalog);
  if (IsA(statement, ExecuteStmt)) return utility.run();
  run_counted(guard, utility, ledger);
}

void run_guarded(const Guard& guard, const Utility& utility) {
  const Node* statement = utility.planned->utilityStmt;
  const rules::QueryPlace place = current_place();
  const auto* control = NODE_AS(TransactionStmt, statement);
  if (place.top_level && control == nullptr) begin_statement(guard);
  const auto violation = rules::judge_utility(guard, statement, place);
  events::report(guard, violation);
  if (control != nullptr) return run_transaction_control(guard, utility, control);
  if (const auto* set = NODE_AS(VariableSetStmt, statement)) return run_set(guard, utility, set);
  if (violation) {
    // Only observe mode gets here. What DO, CALL and the like run inside is no statement of the client's.
    const NestedScope nested;
    return utility.run();
  }
  if (IsA(statement, DiscardStmt)) {
    if (!guard.policy->observe) limits::keep_pins_from_reset_all(*guard.policy);
    if (place.top_level) limits::check_statement_did_not_write(guard);
    utility.run();
    // Dropping the session's temporary tables writes to the catalogs.
    if (place.top_level) limits::accept_writes_so_far();
    return;
  }
  run_read(guard, utility);
  if (const auto* prepare = NODE_AS(PrepareStmt, statement); prepare != nullptr && place.role_is_local) {
    current_transaction.prepared_under_local_role.emplace_back(prepare->name);
  }
  if (place.top_level) limits::check_statement_did_not_write(guard);
}

void after_unguarded_set(bool top_level) {
  const policy::GuardPtr guard = policy::active_guard();
  if (!guard) return;
  check_role_was_taken_for_good(*guard);
  // In a pipeline, the failure of a later statement would otherwise undo SET ROLE.
  if (top_level && !IsTransactionBlock()) MyXactFlags |= XACT_FLAGS_NEEDIMMEDIATECOMMIT;
}

void on_utility(PlannedStmt* planned, const char* text, bool read_only_tree, ProcessUtilityContext context,
                ParamListInfo parameters, QueryEnvironment* environment, DestReceiver* destination,
                QueryCompletion* completion) {
  const Utility utility{planned, text, read_only_tree, context, parameters, environment, destination, completion};
  const bool is_set = IsA(planned->utilityStmt, VariableSetStmt);
  if (const auto* control = NODE_AS(TransactionStmt, planned->utilityStmt)) track_explicit_block(control);
  notice_policy_changes();
  const bool was_guarded = !policy::plainly_unguarded() && pg::enter([&] {
    const policy::GuardPtr guard = policy::active_guard();
    if (guard) run_guarded(*guard, utility);
    return guard != nullptr;
  });
  if (was_guarded) return;
  utility.pass_on();
  if (is_set && !policy::plainly_unguarded())
    pg::enter([&] { after_unguarded_set(context == PROCESS_UTILITY_TOPLEVEL); });
}

}  // namespace

void install_utility_hook() {
  next_hook = ProcessUtility_hook != nullptr ? ProcessUtility_hook : standard_ProcessUtility;
  ProcessUtility_hook = on_utility;
}

}  // namespace copilot_guard::hooks
