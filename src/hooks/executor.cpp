// Each execution, cached plan or not: the plan's verdict, the budgets, and the counting of rows.
#include "hooks/hooks.hpp"
#include "hooks/outermost.hpp"
#include "hooks/steps.hpp"
#include "limits/pins.hpp"
#include "limits/rates.hpp"
#include "limits/read_only.hpp"
#include "limits/reads.hpp"
#include "limits/remote.hpp"
#include "limits/result.hpp"
#include "limits/timeouts.hpp"
#include "pg/hook_signatures.hpp"
#include "pg/override.hpp"
#include "pg/plans.hpp"
#include "rules/column_messages.hpp"
#include "rules/cost.hpp"
#include "rules/pins.hpp"
#include "rules/settings.hpp"
#include "rules/statements.hpp"
#include "rules/tokens.hpp"
#include "session/changes.hpp"
#include "session/decide.hpp"
#include "session/discretion.hpp"
#include "session/examine.hpp"
#include "session/plans.hpp"

extern "C" {
#include "access/parallel.h"
#include "commands/prepare.h"
#include "executor/executor.h"
#include "tcop/pquery.h"
}

namespace copilot_guard::hooks {
namespace {

using rules::QueryKind;
using rules::Verdict;
using session::decide;
using session::Guard;

ExecutorStart_hook_type next_start;
ExecutorRun_hook_type next_run;

bool is_plan_of_active_portal(const QueryDesc* query) {
  return ActivePortal != nullptr && ActivePortal->stmts != NIL && linitial(ActivePortal->stmts) == query->plannedstmt;
}

// Null unless the protocol's Bind has picked the plan, by the name of a prepared statement.
const PreparedStatement* bound_statement(const QueryDesc* query) {
  if (!is_plan_of_active_portal(query) || ActivePortal->prepStmtName == nullptr) return nullptr;
  return pg::call([] { return FetchPreparedStatement(ActivePortal->prepStmtName, false); });
}

// In an open transaction, Bind picks a cached plan before any hook can notice that the policy has changed.
[[gnu::noinline]] const Verdict& judge_again(const Guard& guard, const QueryDesc* query,
                                             const session::Plans::Entry* old) {
  const PreparedStatement* prepared = bound_statement(query);
  // A plan made without the guard may hold user functions, inlined or folded, that were never judged.
  if (prepared != nullptr && list_length(prepared->plansource->query_list) == 1 &&
      (old != nullptr || query->plannedstmt->invalItems == NIL)) {
    Verdict verdict = session::judge_copy(guard, pg::numbered<Query>(prepared->plansource->query_list, 1));
    session::judge_foreign_tables(guard, query->plannedstmt, verdict);
    // Replacements are in the plan itself, so only planning again can change them.
    const bool has_same = old != nullptr ? verdict.replaces_as(old->verdict) : !verdict.replacements;
    if (has_same || !verdict.violations.empty()) return session::keep_verdict(guard, std::move(verdict));
    old = nullptr;
  }
  // The statement began under the earlier policy, as did an open cursor whose function this is.
  if (old != nullptr) return old->verdict;
  static const Verdict unjudged{QueryKind::data,
                                0,
                                {{rules::Rule::statement_not_allowed, "",
                                  "the query was planned before this role got its policy; send it again"}},
                                {}};
  return unjudged;
}

const Verdict& verdict_on(const Guard& guard, const QueryDesc* query) {
  const session::Plans::Entry* named = session::verdict_named_by(query->plannedstmt);
  return named != nullptr && named->guard_serial == guard.serial ? named->verdict : judge_again(guard, query, named);
}

void check_token_parameters(const Guard& guard, const rules::Replacements& replacements, ParamListInfo given) {
  for (const rules::Replacements::Token& token : replacements.token_parameters) {
    // EXPLAIN of a generic plan and a dry run have no values.
    if (given == nullptr || token.parameter > given->numParams) continue;
    const ParamExternData& value = given->params[token.parameter - 1];
    if (!value.isnull) decide(guard, rules::judge_token(guard.actor.role, token, value.value, value.ptype));
  }
}

// A driver may cut a value to the length that it is told.
[[gnu::noinline]] void announce_replacements(const Guard& guard, const rules::Replacements& replacements,
                                             TupleDesc& result) {
  if (!guard.intervenes()) return;
  // The plan's own nodes share the original.
  result = pg::call([&] { return CreateTupleDescCopy(result); });
  // EXECUTE has described its result already, and requires its own hidden portal to agree.
  const bool is_described = !ActivePortal->visible && ActivePortal->name[0] != '\0';
  for (const AttrNumber output : is_described ? std::vector<AttrNumber>{} : replacements.outputs) {
    Form_pg_attribute column = TupleDescAttr(result, output - 1);
    column->atttypid = pg::base_type_of(column->atttypid);
    column->atttypmod = -1;
  }
  // Held, a cursor would be there for the app to read when the role has ended.
  if (session::transaction.role_is_local) ActivePortal->cursorOptions &= ~CURSOR_OPT_HOLD;
  session::give_notice(guard, rules::notice_of(replacements));
}

bool is_one_of_several_statements() {
  const session::Exchange::String& string = session::exchange.string;
  return string.has_several_statements && string.arrived == GetCurrentStatementStartTimestamp();
}

bool is_sent_alone() {
  return (session::statement.prelude & session::Statement::kWrapsTheQuery) == 0 && !is_one_of_several_statements();
}

[[gnu::noinline]] void check_conditions(const Guard& guard, const QueryDesc* query, const Verdict& verdict,
                                        bool executes) {
  if (verdict.needs(rules::kWithholdEstimates) &&
      (session::statement.prelude & session::Statement::kExplainTellsRows) != 0 && session::calls.trusted == 0) {
    decide(guard, rules::explain_under_row_security());
  }
  if (session::current.has_prepared_by_sql && (session::current.has_deallocated || verdict.needs(rules::kClaimPins))) {
    const PreparedStatement* bound = bound_statement(query);
    if (bound != nullptr && bound->from_sql) decide(guard, rules::replaced_prepared_statement(bound->stmt_name));
  }
  if (verdict.needs(rules::kRequirePins)) decide(guard, limits::missing_pin(guard));
  if (verdict.needs(rules::kPinByKey) && !is_sent_alone()) decide(guard, rules::pin_is_not_alone());
  if (verdict.replacements) check_token_parameters(guard, *verdict.replacements, query->params);
  // A rewind evaluates a LIMIT or an index's keys, and only FETCH passes a hook first.
  if (verdict.needs(rules::kWithholdMessages | rules::kKeepRemoteReadOnly) && guard.intervenes() &&
      is_plan_of_active_portal(query) && (session::nested() || (ActivePortal->cursorOptions & CURSOR_OPT_HOLD) != 0)) {
    ActivePortal->cursorOptions = (ActivePortal->cursorOptions & ~CURSOR_OPT_SCROLL) | CURSOR_OPT_NO_SCROLL;
  }
  if (!verdict.needs(rules::kClaimPins) || !executes) return;
  for (const std::string& name : rules::pins_set_by(guard.policy(), query->plannedstmt->planTree->targetlist)) {
    decide(guard, limits::claim_pin(name, !session::nested() && session::in_explicit_transaction()));
  }
}

[[gnu::noinline]] void gate_cost_closely(const Guard& guard, const QueryDesc* query, bool tells_figures) {
  rules::CostFindings findings;
  try {
    const analysis::Estimate estimate = analysis::estimate_plan(query->plannedstmt, query->params);
    if (tells_figures && message_level_is_interesting(DEBUG1)) {
      pg::call([&] { elog(DEBUG1, "copilot_guard: estimated %.0f rows at cost %.0f", estimate.rows, estimate.cost); });
    }
    findings = rules::judge_cost(guard.policy(), query->plannedstmt, estimate, tells_figures);
  } catch (const std::exception& error) {
    // The one rule that fails open: time and memory are limited all the same.
    const std::string reason = error.what();
    pg::call([&] { elog(DEBUG1, "copilot_guard: could not estimate the query: %s", reason.c_str()); });
  }
  decide(guard, findings.refusal);
  if (findings.notice) session::give_notice(guard, *findings.notice);
}

void gate_cost(const Guard& guard, const QueryDesc* query, const Verdict& verdict) {
  const auto estimate = analysis::estimate_lone_scan(query->plannedstmt);
  if (estimate && rules::is_cheap(guard.policy(), *estimate) &&
      std::min(log_min_messages, client_min_messages) > DEBUG1)
    return;
  gate_cost_closely(guard, query, !verdict.needs(rules::kWithholdEstimates));
}

void count_data_query(const Guard& guard) {
  if (is_one_of_several_statements() && ++session::exchange.string.data_queries > 1)
    decide(guard, rules::second_data_query());
}

[[gnu::always_inline]] inline void start_inside(const Guard& guard, const Verdict* verdict, QueryDesc* query,
                                                int flags) {
  const limits::ReadOnlyScope read_only(guard);
  const session::Inside inside(verdict);
  pg::call([&] { next_start(query, flags); });
}

EVERY_STATEMENT void start_guarded(QueryDesc* query, int flags) {
  const session::Guard* guard = session::active_guard();
  if (!guard) return pg::call([&] { next_start(query, flags); });
  // The leader has judged a worker's plan, and does all the counting.
  if (IsParallelWorker() && !session::nested()) return start_inside(*guard, nullptr, query, flags);

  const bool from_client = !session::nested() && ActivePortal != nullptr;
  const bool executes = (flags & EXEC_FLAG_EXPLAIN_ONLY) == 0;
  if (from_client) begin_statement(*guard);
  const Verdict& verdict = verdict_on(*guard, query);
  decide(*guard, verdict.violations);
  if (verdict.conditions != 0 || session::current.has_prepared_by_sql)
    check_conditions(*guard, query, verdict, executes);
  const QueryKind kind = from_client && (session::statement.prelude & session::Statement::kArgumentsReadData) != 0
                             ? QueryKind::data
                             : verdict.kind;
  const bool has_own_result = is_plan_of_active_portal(query) || (from_client && query->dest->mydest == DestCopyOut);
  limits::Ledger* ledger = has_own_result ? &limits::open_ledger(ActivePortal, *guard, kind) : nullptr;
  if (!from_client) return start_inside(*guard, &verdict, query, flags);

  if (kind == QueryKind::data) count_data_query(*guard);
  const limits::Instant now = limits::monotonic_now();
  limits::charge_query(*guard, kind, now);
  // The server checks privileges here, so an estimate is never told to a role that may not read the table.
  start_inside(*guard, &verdict, query, flags);
  if (executes && kind != QueryKind::catalog && kind != QueryKind::bookkeeping) gate_cost(*guard, query, verdict);
  // A hidden portal is run to its end in this same message.
  if (ledger != nullptr && ActivePortal->visible) {
    limits::suspend_runtime(*ledger, now);
    guard->actor.totals->microseconds += ledger->runtime;
  }
  if (executes) ++guard->actor.totals->queries;
  if (verdict.conditions == 0) return;
  if (verdict.replacements) announce_replacements(*guard, *verdict.replacements, query->tupDesc);
  if (verdict.reading && executes && kind == QueryKind::data) limits::open_read(*guard, verdict, query);
}

// FETCH is counted by the utility hook, which also sees held cursors. EXECUTE fills a store from a hidden portal.
bool rows_go_to_client(const QueryDesc* query) {
  const CommandDest destination = query->dest->mydest;
  return destination == DestRemote || destination == DestRemoteExecute || destination == DestCopyOut ||
         (destination == DestTuplestore && !ActivePortal->visible);
}

// For a plan whose verdict asks for care, is gone or was given later, and for a worker's.
[[gnu::noinline]] void run_carefully(const Guard& guard, const Verdict* verdict, EXECUTOR_RUN_PARAMETERS) {
  static const Verdict unknown{QueryKind::data, rules::kWithholdMessages | rules::kKeepRemoteReadOnly, {}, {}};
  const auto run = [&] { next_run(EXECUTOR_RUN_ARGUMENTS); };
  // A worker's errors pass through its leader, and it reads no foreign table of postgres_fdw's.
  if (verdict == nullptr && IsParallelWorker()) return pg::call(run);
  if (verdict == nullptr) verdict = &unknown;
  if (verdict->needs(rules::kKeepRemoteReadOnly) && guard.intervenes()) limits::make_remotes_read_only(query);
  session::call_with_discretion(guard, *verdict, run);
}

[[gnu::always_inline]] inline void run_inside(const Guard& guard, EXECUTOR_RUN_PARAMETERS) {
  // A worker's plan names a verdict of its leader's.
  const bool is_leaders = IsParallelWorker() && !session::nested();
  const session::Plans::Entry* named = is_leaders ? nullptr : session::verdict_named_by(query->plannedstmt);
  const Verdict* current = named != nullptr && named->guard_serial == guard.serial ? &named->verdict : nullptr;
  const limits::ReadOnlyScope read_only(guard);
  const session::Inside inside(named != nullptr ? &named->verdict : nullptr);
  if (current != nullptr && current->conditions == 0) {
    pg::call([=] { next_run(EXECUTOR_RUN_ARGUMENTS); });
  } else {
    run_carefully(guard, current, EXECUTOR_RUN_ARGUMENTS);
  }
  limits::check_no_allocation_failed(guard);
}

[[gnu::noinline]] void run_uncounted(const Guard& guard, EXECUTOR_RUN_PARAMETERS) {
  run_inside(guard, EXECUTOR_RUN_ARGUMENTS);
}

void run_counted(const Guard& guard, limits::Ledger& ledger, EXECUTOR_RUN_PARAMETERS) {
  limits::resume_runtime(ledger);
  limits::CountingReceiver receiver(query->dest, guard, ledger);
  // With a bound, a sort keeps only the rows that can be sent. A portal read in steps may skip rows, so it gets none.
  if (count == 0 && pg::has_children(query->plannedstmt->planTree) && receiver.cap() < PG_INT64_MAX &&
      ActivePortal->atStart && guard.intervenes() &&
      (ActivePortal->cursorOptions & (CURSOR_OPT_SCROLL | CURSOR_OPT_HOLD)) == 0) {
    pg::call([&] { ExecSetTupleBound(receiver.cap() + 1, query->planstate); });
  }
  const pg::Override<DestReceiver*> counted(query->dest, &receiver);
  run_inside(guard, EXECUTOR_RUN_ARGUMENTS);
  if (count != 0) limits::suspend_runtime(ledger, limits::monotonic_now());
}

// A function may have caught the cancel, and given a fallback for an answer.
[[gnu::cold, gnu::noinline]] void refuse_overrun(const Guard& guard) {
  decide(guard, limits::timeout_violation(guard.policy()));
}

void run_guarded(EXECUTOR_RUN_PARAMETERS) {
  const auto run = [&] { next_run(EXECUTOR_RUN_ARGUMENTS); };
  const session::Guard* guard = session::active_guard();
  if (!guard) {
    pg::call(run);
    session::current.calls_set_config = false;
    // After set_config('role', ...) the limits must hold while the next statement is parsed.
    return session::refresh_guard();
  }

  limits::Ledger* ledger = nullptr;
  if (ActivePortal != nullptr && ActivePortal->queryDesc == query) {
    ledger = limits::ledger_of(ActivePortal);
    const bool being_held = ActivePortal->holdStore != nullptr;
    if (ledger == nullptr || ledger->opened_with_privilege) {
      // The app's own held cursor is run to its end at COMMIT, into a store that the guarded role cannot read.
      if (being_held && ledger == nullptr) return pg::call(run);
      limits::check_cursor_is_open_to_role(*guard, ActivePortal);
    }
    if (being_held) ledger->held_under_pins = limits::pinned_values_digest(guard->policy());
  } else if (query->dest->mydest == DestCopyOut) {
    ledger = limits::ledger_of(ActivePortal);
  }
  const bool records = guard->policy().record_reads;
  if (records) limits::begin_run(*guard, query, direction);
  if (session::nested() || IsParallelWorker()) return run_uncounted(*guard, EXECUTOR_RUN_ARGUMENTS);

  if (ledger != nullptr && rows_go_to_client(query)) {
    run_counted(*guard, *ledger, EXECUTOR_RUN_ARGUMENTS);
  } else {
    run_uncounted(*guard, EXECUTOR_RUN_ARGUMENTS);
  }
  if (!session::transaction.pins.empty()) limits::remember_pinned_values();
  if (!guard->by_login) limits::restore_timeouts();
  limits::check_statement_did_not_write(*guard);
  if (limits::take_runtime_expiry()) refuse_overrun(*guard);
  const std::int64_t spent = limits::count_time(*guard);
  if (records) limits::end_run(query, ledger, spent, count);
}

void on_start(QueryDesc* query, int flags) {
  session::notice_changes();
  if (session::plainly_unguarded()) return next_start(query, flags);
  pg::enter<start_guarded>(query, flags);
}

void on_run(EXECUTOR_RUN_PARAMETERS) {
  const bool is_none_of_ours = session::plainly_unguarded() && !session::current.calls_set_config;
  if (is_none_of_ours) return next_run(EXECUTOR_RUN_ARGUMENTS);
  pg::enter<run_guarded>(EXECUTOR_RUN_ARGUMENTS);
}

}  // namespace

void install_executor_hooks() {
  Outermost<ExecutorStart_hook, next_start, on_start, standard_ExecutorStart>::install();
  Outermost<ExecutorRun_hook, next_run, on_run, standard_ExecutorRun>::install();
}

}  // namespace copilot_guard::hooks
