#include "analysis/estimate_guesses.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "pg/catalog.hpp"

extern "C" {
#include "catalog/pg_type.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"
#include "utils/selfuncs.h"
}

namespace copilot_guard::analysis {
namespace {

// What the planner assumes of a function that returns a set.
constexpr double kDefaultSetRows = 1000;
constexpr double kUnknown = std::numeric_limits<double>::infinity();

const Plan* source_of(const Plan* input) {
  while (IsA(input, Hash) || IsA(input, Sort) || IsA(input, Material) || IsA(input, Gather) || IsA(input, GatherMerge))
    input = input->lefttree;
  return input;
}

// The table that an input reads, if it was never analysed.
std::optional<Oid> unanalysed_table(const PlannedStmt* statement, const Plan* input) {
  const RangeTblEntry* entry = pg::scanned_entry(statement, source_of(input));
  if (entry == nullptr || entry->rtekind != RTE_RELATION || pg::estimated_table_rows(entry->relid)) return std::nullopt;
  return entry->relid;
}

bool lacks_statistics(const PlannedStmt* statement, const Plan* input) {
  input = source_of(input);
  if (pg::is_join(input))
    return lacks_statistics(statement, input->lefttree) || lacks_statistics(statement, input->righttree);
  return IsA(input, CteScan) || IsA(input, SubqueryScan) || IsA(input, Agg) || IsA(input, WindowAgg) ||
         IsA(input, Unique) || IsA(input, Append) || IsA(input, MergeAppend) || IsA(input, FunctionScan) ||
         unanalysed_table(statement, input);
}

// The node whose output a column of this node repeats. Null for a table's column.
const Plan* supplier_of(const PlannedStmt* statement, const Plan* plan, const Var* column) {
  if (const auto* cte = NODE_AS(CteScan, plan)) return pg::numbered<Plan>(statement->subplans, cte->ctePlanId);
  if (column->varno == INNER_VAR) return plan->righttree;
  if (column->varno != OUTER_VAR && !IsA(plan, SubqueryScan)) return nullptr;
  const Plan* first = nullptr;
  pg::for_each_child(plan, [&](const Plan* child) { first = first != nullptr ? first : child; });
  return first;
}

const Expr* output_of(const Plan* plan, int number) {
  return pg::numbered<TargetEntry>(plan->targetlist, number)->expr;
}

// How an expression of this node is computed. Null for a constant, and for a table's column, which has statistics.
const Node* computation_of(const PlannedStmt* statement, const Plan* plan, const void* expression) {
  for (;;) {
    const Node* value = pg::without_relabeling(expression);
    const auto* column = NODE_AS(Var, value);
    if (column == nullptr) return IsA(value, Const) ? nullptr : value;
    plan = supplier_of(statement, plan, column);
    if (plan == nullptr || column->varattno < 1) return nullptr;
    expression = output_of(plan, column->varattno);
  }
}

// The planner gives date_trunc('month', t) as many values as t has.
bool groups_by_expression(const PlannedStmt* statement, const Plan* plan) {
  const auto any_computed = [&](const AttrNumber* keys, int count) {
    return std::any_of(keys, keys + count, [&](AttrNumber key) {
      return computation_of(statement, plan->lefttree, output_of(plan->lefttree, key)) != nullptr;
    });
  };
  if (const auto* unique = NODE_AS(Unique, plan)) return any_computed(unique->uniqColIdx, unique->numCols);
  if (const auto* group = NODE_AS(Group, plan)) return any_computed(group->grpColIdx, group->numCols);
  const auto* aggregate = NODE_AS(Agg, plan);
  if (aggregate == nullptr) return false;
  for (const auto* grouping_set : pg::each<Agg>(aggregate->chain)) {
    if (any_computed(grouping_set->grpColIdx, grouping_set->numCols)) return true;
  }
  return any_computed(aggregate->grpColIdx, aggregate->numCols);
}

// The planner keeps a third of the rows for count(*) > 1, and all of them for row_number() <= 3.
bool filters_on_computed_value(const PlannedStmt* statement, const Plan* plan) {
  if (IsA(plan, Agg)) return plan->qual != NIL;
  if (!IsA(plan, SubqueryScan) && !IsA(plan, CteScan)) return pg::is_filtering_window(plan);
  const List* columns = pg::call([&] { return pull_var_clause(reinterpret_cast<Node*>(plan->qual), 0); });
  for (const auto* column : pg::each<Var>(columns)) {
    if (computation_of(statement, plan, column) != nullptr) return true;
  }
  return false;
}

// The key under a cast or call that leaves it about as distinct as it was, unlike id % 2 or a cast to date. Else null.
const void* respelled_key(const Node* value) {
  if (const auto* cast = NODE_AS(CoerceViaIO, value)) return cast->arg;
  const auto* call = NODE_AS(FuncExpr, value);
  constexpr std::array<Oid, 10> kRespellings{F_LOWER_TEXT,   F_UPPER_TEXT,  F_BTRIM_TEXT, F_TEXT_BPCHAR,
                                             F_INT4_INT2,    F_INT8_INT2,   F_INT8_INT4,  F_NUMERIC_INT2,
                                             F_NUMERIC_INT4, F_NUMERIC_INT8};
  const bool respells = call != nullptr && std::ranges::count(kRespellings, call->funcid) > 0;
  return respells ? linitial(call->args) : nullptr;
}

// How many values one side of a join condition has, if it is a table's column, perhaps respelled or concatenated.
std::optional<double> key_count(const PlannedStmt* statement, const Plan* plan, const void* key) {
  for (pg::check_interrupts_and_stack();;) {
    const Node* value = pg::without_relabeling(key);
    const auto* column = NODE_AS(Var, value);
    if (IsA(value, Const)) return 1;
    if (const auto* joined = NODE_AS(OpExpr, value); joined != nullptr && joined->opfuncid == F_TEXTCAT) {
      return key_count(statement, plan, linitial(joined->args)).value_or(DEFAULT_NUM_DISTINCT) *
             key_count(statement, plan, lsecond(joined->args)).value_or(DEFAULT_NUM_DISTINCT);
    }
    if (column == nullptr) {
      key = respelled_key(value);
      if (key == nullptr) return std::nullopt;
    } else if (const Plan* supplier = column->varattno > 0 ? supplier_of(statement, plan, column) : nullptr) {
      key = output_of(plan = supplier, column->varattno);
    } else if (const auto* scan = NODE_AS(IndexOnlyScan, plan); scan != nullptr && column->varno == INDEX_VAR) {
      key = pg::numbered<TargetEntry>(scan->indextlist, column->varattno)->expr;
    } else {
      const RangeTblEntry* entry = pg::scanned_entry(statement, plan);
      const bool is_table = entry != nullptr && entry->rtekind == RTE_RELATION && column->varno != INDEX_VAR;
      return (is_table ? pg::distinct_values(entry->relid, column->varattno) : std::nullopt).value_or(kUnknown);
    }
  }
}

// Empty unless a key is respelled. As for the planner, the side with more values decides.
std::optional<double> respelled_key_count(const PlannedStmt* statement, const Plan* join) {
  const auto* hash = NODE_AS(HashJoin, join);
  const List* clauses = hash != nullptr ? hash->hashclauses : reinterpret_cast<const MergeJoin*>(join)->mergeclauses;
  double most = 0;
  bool respelled = false;
  for (const auto* equality : pg::each<OpExpr>(clauses)) {
    for (const auto* key : pg::each<Node>(equality->args)) {
      respelled = respelled || respelled_key(computation_of(statement, join, key)) != nullptr;
      most = std::max(most, key_count(statement, join, key).value_or(DEFAULT_NUM_DISTINCT));
    }
  }
  return respelled ? std::optional(most) : std::nullopt;
}

bool is_calendar(const void* expression) {
  const auto* call = NODE_AS(FuncExpr, expression);
  return call != nullptr && call->funcretset && pg::is_built_in(call->funcid) &&
         (call->funcresulttype == TIMESTAMPOID || call->funcresulttype == TIMESTAMPTZOID);
}

// How many times a node calls generate_series over dates, whose length the planner cannot tell before PostgreSQL 18.
std::optional<double> calendars_made_by(const Plan* plan) {
  if (const auto* scan = NODE_AS(FunctionScan, plan)) {
    if (is_calendar(pg::numbered<RangeTblFunction>(scan->functions, 1)->funcexpr)) return 1;
  } else if (IsA(plan, ProjectSet)) {
    for (const auto* target : pg::each<TargetEntry>(plan->targetlist)) {
      if (is_calendar(target->expr)) return plan->lefttree->plan_rows;
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<double> modest_guess(const PlannedStmt* statement, const Plan* plan) {
  if (const auto calendars = calendars_made_by(plan); calendars && plan->plan_rows <= *calendars * kDefaultSetRows) {
    return *calendars * kMultiplyingFactor;
  }
  if (plan->plan_rows > DEFAULT_NUM_DISTINCT &&
      (groups_by_expression(statement, plan) || filters_on_computed_value(statement, plan))) {
    return DEFAULT_NUM_DISTINCT;
  }
  return std::nullopt;
}

std::optional<double> better_key_count(const PlannedStmt* statement, const Plan* join, double planned_keys) {
  if (IsA(join, NestLoop) || std::abs(planned_keys / DEFAULT_NUM_DISTINCT - 1) >= 0.01) return std::nullopt;
  if (const auto keys = respelled_key_count(statement, join)) return keys;
  return lacks_statistics(statement, join) ? std::optional(kUnknown) : std::nullopt;
}

bool reads_tiny_table(const PlannedStmt* statement, const Plan* input) {
  const std::optional<Oid> table = unanalysed_table(statement, input);
  const double rows = table ? static_cast<double>(pg::counted_table_rows(*table)) : 0;
  return rows > 0 && rows <= kMultiplyingFactor;
}

}  // namespace copilot_guard::analysis
