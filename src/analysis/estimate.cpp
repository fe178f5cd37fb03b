#include "analysis/estimate.hpp"

#include <algorithm>
#include <limits>

#include "analysis/estimate_guesses.hpp"
#include "pg/catalog.hpp"
#include "pg/nodes.hpp"
#include "pg/plans.hpp"

extern "C" {
#include "catalog/pg_type.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"
}

namespace copilot_guard::analysis {
namespace {

bool is_parameterised(const Plan* join) {
  const auto* loop = NODE_AS(NestLoop, join);
  return loop != nullptr && loop->nestParams != NIL;
}

// The number by which the planner divided the rows of the nodes below a Gather.
std::optional<double> parallel_divisor(const Plan* plan) {
  int workers = 0;
  if (const auto* gather = NODE_AS(Gather, plan)) workers = gather->num_workers;
  if (const auto* gather = NODE_AS(GatherMerge, plan)) workers = gather->num_workers;
  if (workers == 0) return std::nullopt;
  return workers + (parallel_leader_participation ? std::max(0.0, 1 - 0.3 * workers) : 0);
}

// Restates the planner's figures, which are per loop and per worker, as totals, so that the shape does not matter.
// Its high guesses are replaced by modest ones, and all that it derived from them shrinks too.
class RowCounter {
 public:
  explicit RowCounter(const PlannedStmt* statement) : statement_(statement) {}

  Estimate worst_join;

  struct Flow {
    double planned;
    double rows;
    bool split_among_workers;

    double share() const { return rows < planned ? rows / planned : 1; }
  };

  Flow visit_statement() {
    // A CTE comes before the plans that read it.
    for (const auto* subplan : pg::each<Plan>(statement_->subplans)) {
      subplans_.push_back(subplan != nullptr ? visit(subplan, 1, 1) : Flow{});
    }
    return visit(statement_->planTree, 1, 1);
  }

 private:
  Flow visit(const Plan* plan, double divisor, double loops) {
    pg::check_interrupts_and_stack();
    if (pg::is_join(plan)) return visit_join(plan, divisor, loops);
    const std::optional<double> gathers = parallel_divisor(plan);
    Flow input{0, 0, plan->parallel_aware};
    pg::for_each_child(plan, [&](const Plan* child) {
      const Flow flow = visit(child, gathers.value_or(divisor), loops);
      input = {input.planned + flow.planned, input.rows + flow.rows,
               input.split_among_workers || flow.split_among_workers};
    });
    if (const auto* cte = NODE_AS(CteScan, plan); cte != nullptr && cte->ctePlanId <= std::ssize(subplans_)) {
      const Flow& stored = subplans_.at(cte->ctePlanId - 1);
      input = {stored.planned * loops, stored.rows * loops, false};
    }
    const bool split = input.split_among_workers && !gathers;
    const double planned = plan->plan_rows * loops * (split ? divisor : 1);
    double rows = input.share() < 1 ? std::min(planned, input.rows) : planned;
    if (const auto guess = modest_guess(statement_, plan)) rows = std::min(rows, *guess * loops);
    return {planned, rows, split};
  }

  Flow visit_join(const Plan* join, double divisor, double loops) {
    const Flow outer = visit(join->lefttree, divisor, loops);
    const Flow inner = visit(join->righttree, divisor, is_parameterised(join) ? outer.rows : loops);
    const double planned = join->plan_rows * loops * (outer.split_among_workers ? divisor : 1);
    double rows = std::min(planned, std::max({planned * outer.share() * inner.share(), outer.rows, inner.rows}));
    const Flow as_larger_input{planned, std::min(rows, std::max(outer.rows, inner.rows)), outer.split_among_workers};
    if (rows > as_larger_input.rows) {
      const double pairs = outer.rows * inner.rows;
      const std::optional<double> keys = better_key_count(statement_, join, pairs / rows);
      if (keys) rows = pairs / *keys;
      if (rows <= as_larger_input.rows) return as_larger_input;
    }
    if (multiplies(join, rows, outer.rows, inner.rows)) {
      if (reads_tiny_table(statement_, join->lefttree) || reads_tiny_table(statement_, join->righttree))
        return as_larger_input;
      if (rows > worst_join.rows) worst_join = {rows, 0, join};
    }
    return {planned, rows, outer.split_among_workers};
  }

  bool multiplies(const Plan* join, double rows, double outer_rows, double inner_rows) const {
    // The margin keeps rounding from pushing a modest guess over the factor.
    const double most = rows / (kMultiplyingFactor * 1.001);
    if (outer_rows >= most) return false;
    // Lookups that return the same rows again and again do not make the input any larger.
    return inner_rows < most || (is_parameterised(join) && rows_available(join->righttree).value_or(inner_rows) < most);
  }

  // The rows of the tables under a node. Empty if it makes rows of its own, as a function does.
  std::optional<double> rows_available(const Plan* plan) const {
    pg::check_interrupts_and_stack();
    if (const RangeTblEntry* entry = pg::scanned_entry(statement_, plan)) {
      return entry->rtekind == RTE_RELATION ? pg::estimated_table_rows(entry->relid) : std::nullopt;
    }
    double total = 0;
    bool known = !IsA(plan, ProjectSet);
    pg::for_each_child(plan, [&](const Plan* child) {
      const std::optional<double> rows = rows_available(child);
      known = known && rows;
      total += rows.value_or(0);
    });
    return known && total > 0 ? std::optional(total) : std::nullopt;
  }

  const PlannedStmt* statement_;
  std::vector<Flow> subplans_;
};

std::optional<double> parameter_value(const Node* expression, ParamListInfo parameters) {
  const auto* cast = NODE_AS(FuncExpr, expression);
  if (cast != nullptr && (cast->funcid == F_INT8_INT4 || cast->funcid == F_INT8_INT2)) {
    expression = pg::numbered<Node>(cast->args, 1);
  }
  const auto* parameter = NODE_AS(Param, expression);
  if (parameter == nullptr || parameter->paramkind != PARAM_EXTERN || parameters == nullptr ||
      parameters->paramFetch != nullptr || parameter->paramid > parameters->numParams) {
    return std::nullopt;
  }
  const ParamExternData& given = parameters->params[parameter->paramid - 1];
  if (given.isnull) return std::numeric_limits<double>::infinity();
  if (given.ptype == INT8OID) return static_cast<double>(DatumGetInt64(given.value));
  return given.ptype == INT4OID ? DatumGetInt32(given.value) : DatumGetInt16(given.value);
}

// A generic plan guesses that LIMIT $1 keeps a tenth of the rows.
double result_rows(const Plan* top, ParamListInfo parameters) {
  const auto* limit = NODE_AS(Limit, top);
  const auto count = limit != nullptr ? parameter_value(limit->limitCount, parameters) : std::nullopt;
  return count ? std::min(*count, top->lefttree->plan_rows) : top->plan_rows;
}

}  // namespace

Estimate estimate_plan(const PlannedStmt* statement, ParamListInfo parameters) {
  Estimate estimate;
  double result = result_rows(statement->planTree, parameters);
  if (pg::has_children(statement->planTree) || statement->subplans != NIL) {
    RowCounter counter(statement);
    if (const RowCounter::Flow top = counter.visit_statement(); top.share() < 1) result = std::min(result, top.rows);
    estimate = counter.worst_join;
  }
  // The margin keeps the join as the cause when rounding makes the result look a little larger.
  if (result > estimate.rows * 1.01) estimate.join = nullptr;
  estimate.rows = std::max(estimate.rows, result);
  estimate.cost = statement->planTree->total_cost;
  return estimate;
}

}  // namespace copilot_guard::analysis
