// Every statement that is not a plain query.
#include <algorithm>

#include "analysis/statement_parts.hpp"
#include "hooks/hooks.hpp"
#include "hooks/outermost.hpp"
#include "hooks/steps.hpp"
#include "limits/pins.hpp"
#include "limits/read_only.hpp"
#include "limits/reads.hpp"
#include "limits/remote.hpp"
#include "limits/result.hpp"
#include "limits/setting_flags.hpp"
#include "limits/timeouts.hpp"
#include "pg/nodes.hpp"
#include "pg/override.hpp"
#include "rewrite/statements.hpp"
#include "rules/settings.hpp"
#include "rules/statements.hpp"
#include "session/changes.hpp"
#include "session/decide.hpp"
#include "session/discretion.hpp"
#include "session/examine.hpp"
#include "session/migrations.hpp"
#include "session/plans.hpp"

extern "C" {
#include "catalog/namespace.h"
#include "catalog/pg_inherits.h"
#include "commands/prepare.h"
#include "rewrite/rewriteHandler.h"
#include "tcop/pquery.h"
#include "tcop/utility.h"
}

namespace copilot_guard::hooks {
namespace {

using session::current;
using session::Guard;
using session::transaction;

ProcessUtility_hook_type next_utility;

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
    const std::size_t first_note = session::open_notes;
    const auto* refresh = NODE_AS(RefreshMatViewStmt, planned->utilityStmt);
    next_utility(planned, text, read_only_tree, context, parameters, environment, destination, completion);
    if (session::open_notes > first_note || refresh != nullptr) finish_command(first_note, refresh);
  }
  void run() const {
    pg::call([this] { pass_on(); });
  }
};

void track_explicit_block(const TransactionStmt* control) {
  if (control->kind == TRANS_STMT_BEGIN || control->kind == TRANS_STMT_START) {
    session::block.is_explicit = true;
  } else if (control->kind == TRANS_STMT_COMMIT || control->kind == TRANS_STMT_ROLLBACK ||
             control->kind == TRANS_STMT_PREPARE) {
    session::block.is_explicit = control->chain;
  }
}

void run_transaction_control(const Guard& guard, const Utility& utility, const TransactionStmt* control) {
  std::vector<std::string>& savepoints = transaction.savepoints;
  const TransactionStmtKind kind = control->kind;
  if (!transaction.role_taken_here || control->savepoint_name == nullptr) return utility.run();
  const std::string name = control->savepoint_name;
  if (kind == TRANS_STMT_SAVEPOINT) {
    utility.run();
    return savepoints.push_back(name);
  }
  // All that the search passes is dropped, so many savepoints take linear time.
  const auto kept =
      static_cast<std::size_t>(savepoints.rend() - std::find(savepoints.rbegin(), savepoints.rend(), name));
  if (kind == TRANS_STMT_ROLLBACK_TO && kept == 0) {
    session::decide(guard, rules::Violation{rules::Rule::statement_not_allowed, "ROLLBACK TO",
                                            "savepoint " + rules::in_quotes(name) +
                                                " was not made under this role; send a single SELECT query"});
  }
  utility.run();
  savepoints.resize(kind == TRANS_STMT_RELEASE && kept > 0 ? kept - 1 : kept);
}

void run_set(const Guard& guard, Utility utility, const VariableSetStmt* set) {
  // RESET ALL has no local form, and would clear the app's own settings.
  if (set->kind == VAR_RESET_ALL && transaction.role_is_local) return;
  if (set->kind == VAR_RESET_ALL && guard.intervenes()) limits::keep_pins_from_reset_all(guard.policy());
  const std::string name = set->name != nullptr ? policy::ascii_lower(set->name) : "";
  if (rules::is_pinned_setting(guard.policy(), name))
    session::decide(guard, limits::claim_pin(name, session::in_explicit_transaction()));
  // The app gets its session back as it was.
  if (transaction.role_is_local) utility.planned = rewrite::as_set_local(utility.planned);
  utility.run();
  limits::remember_pinned_values();
  limits::restore_timeouts();
}

void run_counted(const Guard& guard, Utility utility, limits::Ledger& ledger) {
  limits::CountingReceiver receiver(utility.destination, guard, ledger);
  utility.destination = &receiver;
  utility.run();
}

// The server first collects the rows of a client's utility statement in a store.
bool rows_go_to_client(const Utility& utility) {
  return !session::nested() && ActivePortal != nullptr && utility.destination->mydest == DestTuplestore;
}

// Moving backwards rewinds the plan outside the executor's hooks, and that evaluates a LIMIT or an index's keys.
void move_cursor(const Guard& guard, const Utility& utility, Portal cursor) {
  const QueryDesc* query = cursor != nullptr ? cursor->queryDesc : nullptr;
  const session::Plans::Entry* named = query != nullptr ? session::verdict_named_by(query->plannedstmt) : nullptr;
  if (named == nullptr) return utility.run();
  if (named->verdict.needs(rules::kKeepRemoteReadOnly) && guard.intervenes()) limits::make_remotes_read_only(query);
  const pg::Override<bool> as_before(session::statement.withholds_messages, session::statement.withholds_messages);
  session::call_with_discretion(guard, named->verdict, [&] { utility.pass_on(); });
}

void run_fetch(const Guard& guard, Utility utility, const FetchStmt* fetch) {
  Portal cursor = GetPortalByName(fetch->portalname);
  limits::Ledger* ledger = limits::ledger_of(cursor);
  if (cursor != nullptr) limits::check_cursor_is_open_to_role(guard, cursor);
  if (ledger != nullptr && ledger->kind == rules::QueryKind::data) session::decide(guard, limits::missing_pin(guard));
  if (ledger != nullptr && cursor->holdStore != nullptr &&
      ledger->held_under_pins != limits::pinned_values_digest(guard.policy())) {
    session::decide(guard,
                    rules::Violation{rules::Rule::statement_not_allowed, fetch->portalname,
                                     "cursor " + rules::in_quotes(fetch->portalname) +
                                         " was filled under other pinned settings; send a SELECT query instead"});
  }
  if (ledger == nullptr || session::nested()) return move_cursor(guard, utility, cursor);
  limits::resume_runtime(*ledger);
  limits::note_fetch(*ledger);
  if (rows_go_to_client(utility)) {
    const char* name = pg::call([&] { return MemoryContextStrdup(ActivePortal->portalContext, fetch->portalname); });
    limits::open_ledger(ActivePortal, guard, ledger->kind).fetches_from = name;
    limits::CountingReceiver receiver(utility.destination, guard, *ledger);
    utility.destination = &receiver;
    move_cursor(guard, utility, cursor);
  } else {
    move_cursor(guard, utility, cursor);
  }
  limits::suspend_runtime(*ledger, limits::monotonic_now());
}

bool judge_execute_arguments(const Guard& guard, const Utility& utility) {
  const Query* arguments = analysis::execute_arguments(utility.planned->utilityStmt, utility.text);
  if (arguments == nullptr) return false;
  rules::QueryPlace place = session::place();
  place.top_level = false;
  const rules::Verdict verdict = session::judge(guard, arguments, place);
  session::decide(guard, verdict.violations);
  return verdict.kind == rules::QueryKind::data;
}

// Where this says no wrongly, the executor hook refuses.
bool explains_row_security(const Guard& guard, const Node* explain) {
  const Node* inner = analysis::innermost_statement(explain);
  if (const auto* execute = NODE_AS(ExecuteStmt, inner)) {
    return pg::call([&] { return FetchPreparedStatement(execute->name, true)->plansource->dependsOnRLS; });
  }
  if (!IsA(inner, Query) || NODE_AS(Query, inner)->commandType != CMD_SELECT) return false;
  const limits::ReadOnlyScope read_only(guard);
  const List* rewritten = pg::call([&] { return QueryRewrite(static_cast<Query*>(copyObjectImpl(inner))); });
  return session::judge_copy(guard, pg::numbered<Query>(rewritten, 1)).needs(rules::kWithholdEstimates);
}

// Takes the estimates out of an EXPLAIN under row security. Returns whether it still tells numbers of rows.
bool prepare_explain(const Guard& guard, Utility& utility) {
  const auto* explain = NODE_AS(ExplainStmt, utility.planned->utilityStmt);
  if (explain == nullptr) return false;
  if (analysis::explain_option(explain, "analyze", false)) return true;
  if (!analysis::explain_option(explain, "costs", true)) return false;
  if (session::calls.trusted > 0 || !explains_row_security(guard, utility.planned->utilityStmt)) return true;
  if (guard.intervenes()) utility.planned = rewrite::without_costs(utility.planned);
  return false;
}

void run_read(const Guard& guard, Utility utility) {
  const Node* statement = utility.planned->utilityStmt;
  const limits::ReadOnlyScope read_only(guard);
  if (const auto* fetch = NODE_AS(FetchStmt, statement)) return run_fetch(guard, utility, fetch);
  if (IsA(statement, VariableShowStmt) && guard.intervenes() &&
      pg_strcasecmp(NODE_AS(VariableShowStmt, statement)->name, "all") == 0) {
    limits::keep_secrets_from_show_all(guard.policy());
  }
  if (IsA(statement, CopyStmt)) utility.planned = rewrite::as_copy_of_query(utility.planned);
  const bool reads_data = judge_execute_arguments(guard, utility);
  const pg::Override<std::uint8_t> prelude(
      session::statement.prelude, session::Statement::kWrapsTheQuery |
                                      (reads_data ? session::Statement::kArgumentsReadData : 0) |
                                      (prepare_explain(guard, utility) ? session::Statement::kExplainTellsRows : 0));
  if (!rows_go_to_client(utility)) return utility.run();
  // This ledger counts the bytes. The rows of EXECUTE are counted by its own portal, which knows the kind of query.
  limits::Ledger& ledger = limits::open_ledger(ActivePortal, guard, rules::QueryKind::catalog);
  const pg::Override<limits::Ledger*> relaying(session::reads.relaying_ledger, &ledger);
  if (IsA(statement, ExecuteStmt)) return utility.run();
  run_counted(guard, utility, ledger);
}

void run_discard(const Guard& guard, const Utility& utility, bool top_level) {
  if (guard.intervenes()) limits::keep_pins_from_reset_all(guard.policy());
  if (top_level) limits::check_statement_did_not_write(guard);
  utility.run();
  // Dropping the session's temporary tables writes to the catalogs.
  if (top_level) limits::accept_writes_so_far();
}

void note_prepared(const char* name) {
  current.has_prepared_by_sql = true;
  if (session::calls.are_privileged()) session::calls.prepared_under_trust.emplace_back(name);
  if (transaction.role_is_local) transaction.prepared_under_local_role.emplace_back(name);
}

void run_guarded(const Guard& guard, const Utility& utility) {
  const Node* statement = utility.planned->utilityStmt;
  const rules::QueryPlace place = session::place();
  const auto* control = NODE_AS(TransactionStmt, statement);
  if (place.top_level && control == nullptr) begin_statement(guard);
  const rules::GuardedRole role{guard.policy(), guard.actor.role, guard.by_login, guard.role == GetOuterUserId(),
                                guard.pin_keys.any()};
  const auto violation = rules::judge_utility(role, statement, place);
  session::decide(guard, violation);
  if (control != nullptr) return run_transaction_control(guard, utility, control);
  if (const auto* set = NODE_AS(VariableSetStmt, statement)) return run_set(guard, utility, set);
  if (violation) {
    // Only observe mode gets here. What DO, CALL and the like run inside is no statement of the client's.
    const session::Inside inside(nullptr);
    return utility.run();
  }
  // A cursor over a utility statement keeps its rows in a store, which the executor hook never sees.
  if (session::calls.are_privileged() && utility.destination->mydest == DestTuplestore && ActivePortal != nullptr &&
      linitial(ActivePortal->stmts) == utility.planned) {
    session::calls.stores_filled_under_trust.emplace_back(ActivePortal->name);
  }
  if (IsA(statement, DeallocateStmt) || IsA(statement, DiscardStmt)) current.has_deallocated = true;
  if (IsA(statement, DiscardStmt)) return run_discard(guard, utility, place.top_level);
  run_read(guard, utility);
  if (const auto* prepare = NODE_AS(PrepareStmt, statement)) note_prepared(prepare->name);
  if (place.top_level) limits::check_statement_did_not_write(guard);
}

bool has_descendants(const RangeVar* name) {
  const Oid table = name != nullptr ? RangeVarGetRelid(name, NoLock, true) : InvalidOid;
  return OidIsValid(table) && find_inheritance_children(table, NoLock) != NIL;
}

// The server then invalidates the plans of that table, but not those of its descendants, which are bound by the labels
// and by the names of their ancestors.
bool changes_ancestors(const Node* statement) {
  if (const auto* rename = NODE_AS(RenameStmt, statement)) return has_descendants(rename->relation);
  if (const auto* move = NODE_AS(AlterObjectSchemaStmt, statement)) return has_descendants(move->relation);
  const auto* alter = NODE_AS(AlterTableStmt, statement);
  for (const auto* change : pg::each<AlterTableCmd>(alter != nullptr ? alter->cmds : NIL)) {
    if (change->subtype == AT_AddInherit) return true;
  }
  return false;
}

void after_unguarded_set(bool top_level) {
  const session::Guard* guard = session::active_guard();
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
  session::notice_changes();
  const bool was_guarded = !session::plainly_unguarded() && pg::enter([&] {
    const session::Guard* guard = session::active_guard();
    if (guard) run_guarded(*guard, utility);
    return guard != nullptr;
  });
  if (was_guarded) return;
  const bool outdates_descendants = changes_ancestors(planned->utilityStmt);
  utility.pass_on();
  if (outdates_descendants) pg::enter(session::outdate_all_verdicts);
  if (is_set && !session::plainly_unguarded())
    pg::enter([&] { after_unguarded_set(context == PROCESS_UTILITY_TOPLEVEL); });
}

}  // namespace

void install_utility_hook() {
  Outermost<ProcessUtility_hook, next_utility, on_utility, standard_ProcessUtility>::install();
}

}  // namespace copilot_guard::hooks
