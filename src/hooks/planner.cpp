// Every query is judged here, rewritten but not yet planned: planning already runs functions and reads statistics.
#include "analysis/built_ins.hpp"
#include "hooks/hooks.hpp"
#include "hooks/outermost.hpp"
#include "hooks/steps.hpp"
#include "limits/read_only.hpp"
#include "pg/catalog.hpp"
#include "pg/settings.hpp"
#include "rewrite/indexes.hpp"
#include "rewrite/replacements.hpp"
#include "rules/settings.hpp"
#include "session/decide.hpp"
#include "session/discretion.hpp"
#include "session/examine.hpp"
#include "session/plans.hpp"

extern "C" {
#include "jit/jit.h"
#include "optimizer/cost.h"
#include "optimizer/plancat.h"
#include "optimizer/planner.h"
#include "tcop/tcopprot.h"
}

namespace copilot_guard::hooks {
namespace {

using session::statement;

planner_hook_type next_planner;
create_upper_paths_hook_type next_paths_hook;
get_relation_info_hook_type next_relation_hook;
get_index_stats_hook_type next_statistics_hook;

// pg_hint_plan changes settings as a comment tells it to, and changes them back before it returns.
bool neighbour_may_follow_hints(const char* text) {
  const auto has_comment = [](const char* sql) { return sql != nullptr && strstr(sql, "/*") != nullptr; };
  return next_planner != standard_planner && (has_comment(text) || has_comment(debug_query_string));
}

// The planner comes here for every query, while a neighbour's changes are in force.
void on_upper_paths(PlannerInfo* planner, UpperRelationKind stage, RelOptInfo* input, RelOptInfo* output, void* extra) {
  if (statement.settings_level != 0) pg::enter(judge_neighbours_settings);
  if (next_paths_hook != nullptr) next_paths_hook(planner, stage, input, output, extra);
}

// For any hint at all, pg_hint_plan sets the numbers of parallel plans to what they are, or takes the workers away.
bool changes_nothing(const config_generic* setting) {
  const config_var_val& before = setting->stack->prior.val;
  if (setting->vartype == PGC_REAL) return *reinterpret_cast<const config_real*>(setting)->variable == before.realval;
  if (setting->vartype != PGC_INT) return false;
  const int* now = reinterpret_cast<const config_int*>(setting)->variable;
  return *now == before.intval || (now == &max_parallel_workers_per_gather && *now == 0);
}

bool plans_replacements() {
  return statement.is_being_planned && statement.verdict->needs(rules::kReplaceColumns) &&
         session::current.guard->intervenes();
}

void describe_indexes(Oid table, RelOptInfo* planned) {
  analysis::Facts facts(session::current.guard->knowledge);
  rewrite::hide_order_of_indexes(facts, table, planned);
  if (statement.verdict->replacements) rewrite::offer_statistics_of_tokens(facts, table, planned);
}

void on_relation(PlannerInfo* planner, Oid table, bool is_parent, RelOptInfo* planned) {
  if (next_relation_hook != nullptr) next_relation_hook(planner, table, is_parent, planned);
  if (plans_replacements()) pg::enter<describe_indexes>(table, planned);
}

bool on_index_statistics(PlannerInfo* planner, Oid index, AttrNumber column, VariableStatData* found) {
  if (plans_replacements() && rewrite::find_statistics_of_tokens(planner, index, found)) return true;
  return next_statistics_hook != nullptr && next_statistics_hook(planner, index, column, found);
}

// These are installed when a backend first needs them, so that others do not pay for them.
void watch_indexes() {
  static bool installed = false;
  if (std::exchange(installed, true)) return;
  next_relation_hook = std::exchange(get_relation_info_hook, on_relation);
  next_statistics_hook = std::exchange(get_index_stats_hook, on_index_statistics);
}

int watch_settings() {
  static bool installed = false;
  if (!std::exchange(installed, true)) next_paths_hook = std::exchange(create_upper_paths_hook, on_upper_paths);
  return statement.settings_level = NewGUCNestLevel();
}

[[gnu::noinline]] bool must_do_without_workers(const session::Guard& guard, Query* query,
                                               const rules::Verdict& verdict) {
  // The record would miss what a function reads in one.
  if (verdict.reading && verdict.reading->calls_reader) return true;
  if (!guard.intervenes()) return false;
  if (verdict.needs(rules::kReplaceColumns) && rewrite::must_not_be_parallel(query)) return true;
  analysis::Facts facts(guard.knowledge);
  return analysis::may_read_in_worker(facts, verdict.owners_helpers);
}

[[gnu::noinline]] PlannedStmt* plan_unguarded(Query* query, const char* text, int options, ParamListInfo parameters) {
  PlannedStmt* plan = pg::call([&] { return next_planner(query, text, options, parameters); });
  if (session::current.plans.are_shared) session::tie_to_user(plan, text, false);
  return plan;
}

[[gnu::always_inline]] inline PlannedStmt* plan_as_needed(Query* query, const char* text, int options,
                                                          ParamListInfo parameters) {
  const session::Guard* guard = session::active_guard();
  if (!guard) return plan_unguarded(query, text, options, parameters);

  const rules::QueryPlace place = session::place();
  // Outside a transaction block nothing is left over from an earlier statement, and the executor hook does the rest.
  if (place.top_level && IsTransactionBlock()) begin_statement(*guard);
  rules::Verdict verdict = session::judge(*guard, query, place);
  session::decide(*guard, verdict.violations);

  const limits::ReadOnlyScope read_only(*guard);
  const session::Inside inside(&verdict);
  inside.begin_planning();
  rewrite::TableFunctionInliner inliner(parameters);
  if (verdict.needs(session::kBeforePlanning)) {
    session::prepare_for_planning(*guard, query, verdict, inliner);
    if (verdict.needs(rules::kReplaceColumns)) watch_indexes();
    if (must_do_without_workers(*guard, query, verdict)) options &= ~CURSOR_OPT_PARALLEL_OK;
  }
  PlannedStmt* plan = nullptr;
  session::call_with_discretion(*guard, verdict, [&] {
    const int level = neighbour_may_follow_hints(text) ? watch_settings() : 0;
    plan = next_planner(query, text, inliner.adjusted(options), parameters);
    if (level != 0) AtEOXact_GUC(true, level);
  });
  limits::check_no_allocation_failed(*guard);
  inliner.add_dependencies(plan);
  session::judge_foreign_tables(*guard, plan, verdict);

  // Running out of memory inside LLVM would end the session.
  if (guard->intervenes()) plan->jitFlags = PGJIT_NONE;
  if (session::current.plans.are_shared) session::tie_to_user(plan, text, true);
  if (verdict.needs(rules::kReplaceColumns)) session::tie_to_replacements(plan, verdict);
  if (statement.folded_a_call && session::calls.are_privileged()) session::tie_to_privileged_call(plan);
  session::name_verdict(plan, *guard, std::move(verdict));
  return plan;
}

PlannedStmt* on_plan(Query* query, const char* text, int options, ParamListInfo parameters) {
  const bool is_none_of_ours = session::plainly_unguarded() && !session::current.plans.are_shared;
  if (is_none_of_ours) return next_planner(query, text, options, parameters);
  return pg::enter<plan_as_needed>(query, text, options, parameters);
}

}  // namespace

void judge_neighbours_settings() {
  const int level = std::exchange(statement.settings_level, 0);
  const session::Guard* guard = session::current.guard.get();
  const pg::ScratchMemory scratch;
  rules::Violations violations;
  for (const config_generic* setting : pg::all_settings()) {
    if (setting->stack == nullptr || setting->stack->nest_level < level || changes_nothing(setting)) continue;
    auto violation = rules::judge_setting_change(guard->policy(), policy::ascii_lower(setting->name), false);
    if (violation && !analysis::built_in::is_planner_setting(violation->object))
      violations.push_back(std::move(*violation));
  }
  session::decide(*guard, violations);
}

void install_planner_hook() {
  Outermost<planner_hook, next_planner, on_plan, standard_planner>::install();
}

}  // namespace copilot_guard::hooks
