// Every query is judged here, rewritten but not yet planned: planning already runs functions and reads statistics.
#include "hooks/plan_stamp.hpp"
#include "hooks/statement.hpp"
#include "limits/read_only.hpp"

extern "C" {
#include "jit/jit.h"
#include "optimizer/planner.h"
}

namespace copilot_guard::hooks {
namespace {

planner_hook_type next_planner;

PlannedStmt* plan_guarded(Query* query, const char* text, int options, ParamListInfo parameters) {
  const auto plan = [&] { return next_planner(query, text, options, parameters); };
  const policy::GuardPtr guard = policy::active_guard();
  if (!guard) return pg::call(plan);

  const rules::QueryPlace place = current_place();
  // Outside a transaction block nothing is left over from an earlier statement, and the executor hook does the rest.
  if (place.top_level && IsTransactionBlock()) begin_statement(*guard);
  const rules::Verdict verdict = rules::Judge::of(guard->policy).judge(query, place);
  report_all(*guard, verdict.violations);

  if (verdict.needs_view_outputs_blanked && !guard->policy->observe) rules::blank_unread_view_outputs(query);

  const limits::ReadOnlyScope read_only(*guard);
  const NestedScope nested;
  PlannedStmt* planned = pg::call(plan);
  // Running out of memory inside LLVM would end the session.
  if (!guard->policy->observe) planned->jitFlags = PGJIT_NONE;
  write_stamp(planned, verdict);
  return planned;
}

// Apart from its hook, so that other roles do not pay for the closure.
[[gnu::noinline]] PlannedStmt* enter_plan_guarded(Query* query, const char* text, int options,
                                                  ParamListInfo parameters) {
  return pg::enter([&] { return plan_guarded(query, text, options, parameters); });
}

PlannedStmt* on_plan(Query* query, const char* text, int options, ParamListInfo parameters) {
  return (policy::plainly_unguarded() ? next_planner : enter_plan_guarded)(query, text, options, parameters);
}

}  // namespace

void install_planner_hook() {
  next_planner = planner_hook != nullptr ? planner_hook : standard_planner;
  planner_hook = on_plan;
}

}  // namespace copilot_guard::hooks
