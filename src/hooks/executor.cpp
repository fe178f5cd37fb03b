// Each execution, cached plan or not: the verdict in the plan, the budgets, and the counting of rows.
#include "events/report.hpp"
#include "hooks/plan_stamp.hpp"
#include "hooks/statement.hpp"
#include "limits/pins.hpp"
#include "limits/rates.hpp"
#include "limits/read_only.hpp"
#include "limits/result.hpp"
#include "pg/hook_signatures.hpp"
#include "pg/plans.hpp"
#include "rules/cost.hpp"
#include "rules/settings.hpp"
#include "rules/statements.hpp"

extern "C" {
#include "access/parallel.h"
#include "commands/prepare.h"
#include "executor/executor.h"
#include "tcop/pquery.h"
#include "utils/timestamp.h"
}

namespace copilot_guard::hooks {
namespace {

using policy::session;
using rules::QueryKind;

ExecutorStart_hook_type next_start;
ExecutorRun_hook_type next_run;

bool is_plan_of_active_portal(const QueryDesc* query) {
  return ActivePortal != nullptr && ActivePortal->stmts != NIL && linitial(ActivePortal->stmts) == query->plannedstmt;
}

// In an open transaction, Bind picks a cached plan before any hook can notice that the policy has changed.
std::optional<rules::Verdict> judge_prepared_statement(const policy::Guard& guard, const QueryDesc* query) {
  if (!is_plan_of_active_portal(query) || ActivePortal->prepStmtName == nullptr) return std::nullopt;
  const PreparedStatement* prepared =
      pg::call([] { return FetchPreparedStatement(ActivePortal->prepStmtName, false); });
  if (prepared == nullptr || list_length(prepared->plansource->query_list) != 1) return std::nullopt;
  return rules::Judge::of(guard.policy)
      .judge(pg::numbered<Query>(prepared->plansource->query_list, 1), current_place());
}

rules::Verdict verdict_on(const policy::Guard& guard, const QueryDesc* query) {
  const StampAge age = stamp_age(query->plannedstmt);
  if (age == StampAge::current) return read_stamp(query->plannedstmt);
  // A plan made without the guard may have user functions inlined, whose bodies were never judged.
  if (age == StampAge::old || query->plannedstmt->invalItems == NIL) {
    if (auto verdict = judge_prepared_statement(guard, query)) return std::move(*verdict);
  }
  if (age == StampAge::old) return read_stamp(query->plannedstmt);
  return {.violations = {{rules::Rule::statement_not_allowed, "",
                          "the query was planned before this role was guarded; send it again"}},
          .kind = QueryKind::data};
}

void claim_pins(const policy::Guard& guard, const PlannedStmt* plan) {
  for (const std::string& name : rules::pins_set_by(*guard.policy, plan->planTree->targetlist)) {
    events::report(guard, limits::claim_pin(name, !session.nested() && in_explicit_transaction()));
  }
}

void gate_cost(const policy::Guard& guard, const QueryDesc* query) {
  std::optional<rules::CostVerdict> verdict;
  try {
    const rules::Estimate estimate = rules::estimate_plan(query->plannedstmt, query->params);
    if (message_level_is_interesting(DEBUG1)) {
      pg::call([&] { elog(DEBUG1, "copilot_guard: estimated %.0f rows at cost %.0f", estimate.rows, estimate.cost); });
    }
    if (rules::is_cheap(*guard.policy, estimate)) return;
    verdict = rules::judge_cost(*guard.policy, query->plannedstmt, estimate);
  } catch (const std::exception& error) {
    // The one rule that fails open: time and memory are limited all the same.
    const std::string reason = error.what();
    pg::call([&] { elog(DEBUG1, "copilot_guard: could not estimate the query: %s", reason.c_str()); });
    return;
  }
  events::report(guard, verdict->refusal);
  if (verdict->notice) events::warn(guard, events::Action::noticed, NOTICE, *verdict->notice);
}

void run_nested(const policy::Guard& guard, const auto& step) {
  const limits::ReadOnlyScope read_only(guard);
  const NestedScope nested;
  pg::call(step);
}

void start_guarded(QueryDesc* query, int flags) {
  const auto start = [&] { next_start(query, flags); };
  const policy::GuardPtr guard = policy::active_guard();
  if (!guard) return pg::call(start);
  // The leader has judged a worker's plan, and does all the counting.
  if (IsParallelWorker() && !session.nested()) return run_nested(*guard, start);

  const bool from_client = !session.nested() && ActivePortal != nullptr;
  const bool executes = (flags & EXEC_FLAG_EXPLAIN_ONLY) == 0;
  if (from_client) begin_statement(*guard);
  const rules::Verdict verdict = verdict_on(*guard, query);
  report_all(*guard, verdict.violations);
  if (verdict.sets_pin && executes) claim_pins(*guard, query->plannedstmt);
  const QueryKind kind = from_client && execute_arguments_read_data ? QueryKind::data : verdict.kind;
  limits::Ledger* ledger = is_plan_of_active_portal(query) ? &limits::open_ledger(ActivePortal, *guard, kind) : nullptr;
  if (!from_client) return run_nested(*guard, start);

  if (kind == QueryKind::data && current_string.has_several_statements &&
      current_string.arrived == GetCurrentStatementStartTimestamp() && ++current_string.data_queries > 1) {
    events::report(*guard, rules::second_data_query());
  }
  const TimestampTz now = GetCurrentTimestamp();
  events::report(*guard, limits::charge_query(*guard, kind, now));
  // The server checks privileges here, so an estimate is never told to a role that may not read the table.
  run_nested(*guard, start);
  if (executes && kind != QueryKind::catalog && kind != QueryKind::bookkeeping) gate_cost(*guard, query);
  if (ledger != nullptr) limits::suspend_runtime(*ledger, now);
}

// FETCH is counted by the utility hook, which also sees held cursors. EXECUTE fills a store from a hidden portal.
bool rows_go_to_client(const QueryDesc* query) {
  const CommandDest destination = query->dest->mydest;
  return destination == DestRemote || destination == DestRemoteExecute ||
         (destination == DestTuplestore && !ActivePortal->visible);
}

void run_guarded(EXECUTOR_RUN_PARAMETERS) {
  const auto run = [&] { next_run(EXECUTOR_RUN_ARGUMENTS); };
  const policy::GuardPtr guard = policy::active_guard();
  if (!guard) {
    pg::call(run);
    query_calls_set_config = false;
    // After set_config('role', ...) the limits must hold while the next statement is parsed.
    return policy::refresh_guard();
  }

  limits::Ledger* ledger = nullptr;
  if (is_plan_of_active_portal(query) && ActivePortal->queryDesc == query) {
    ledger = limits::ledger_of(ActivePortal);
    // The app's own held cursor is run to its end at COMMIT, into a store that the guarded role cannot read.
    const bool being_held = ActivePortal->holdStore != nullptr;
    if (ledger == nullptr && being_held) return pg::call(run);
    if (ledger == nullptr) events::report(*guard, limits::cursor_from_before_guard(ActivePortal->name));
    if (being_held) ledger->held_under_pins = limits::pinned_values_digest(*guard->policy);
  }
  if (session.nested() || IsParallelWorker()) return run_nested(*guard, run);

  if (ledger == nullptr || !rows_go_to_client(query)) {
    run_nested(*guard, run);
  } else {
    limits::resume_runtime(*ledger);
    // With a bound, a sort keeps only the rows that can be sent. A portal read in steps may skip rows, so it gets none.
    const policy::Limit cap = limits::row_cap(*guard->policy, ledger->kind);
    if (cap && count == 0 && pg::has_children(query->plannedstmt->planTree) && ActivePortal->atStart &&
        !guard->policy->observe && (ActivePortal->cursorOptions & (CURSOR_OPT_SCROLL | CURSOR_OPT_HOLD)) == 0) {
      pg::call([&] { ExecSetTupleBound(*cap + 1, query->planstate); });
    }
    limits::CountingReceiver receiver(query->dest, *guard, *ledger);
    const pg::Override<DestReceiver*> counted(query->dest, &receiver);
    run_nested(*guard, run);
    if (count != 0) limits::suspend_runtime(*ledger, GetCurrentTimestamp());
  }
  limits::remember_pinned_values();
  limits::check_statement_did_not_write(*guard);
}

// Apart from its hook, so that other roles do not pay for the closure.
[[gnu::noinline]] void enter_run_guarded(EXECUTOR_RUN_PARAMETERS) {
  pg::enter([&] { run_guarded(EXECUTOR_RUN_ARGUMENTS); });
}

void on_start(QueryDesc* query, int flags) {
  notice_policy_changes();
  if (policy::plainly_unguarded()) return next_start(query, flags);
  pg::enter([=] { start_guarded(query, flags); });
}

void on_run(EXECUTOR_RUN_PARAMETERS) {
  (policy::plainly_unguarded() && !query_calls_set_config ? next_run : enter_run_guarded)(EXECUTOR_RUN_ARGUMENTS);
}

}  // namespace

void install_executor_hooks() {
  next_start = ExecutorStart_hook != nullptr ? ExecutorStart_hook : standard_ExecutorStart;
  next_run = ExecutorRun_hook != nullptr ? ExecutorRun_hook : standard_ExecutorRun;
  ExecutorStart_hook = on_start;
  ExecutorRun_hook = on_run;
}

}  // namespace copilot_guard::hooks
