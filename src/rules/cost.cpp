#include "rules/cost.hpp"

#include <algorithm>
#include <array>
#include <cstdio>
#include <limits>

#include "pg/catalog.hpp"
#include "pg/nodes.hpp"
#include "pg/plans.hpp"
#include "rules/cost_guesses.hpp"

extern "C" {
#include "catalog/pg_type.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"
}

namespace copilot_guard::rules {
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
    const double rows = std::min(planned, std::max({planned * outer.share() * inner.share(), outer.rows, inner.rows}));
    const Flow as_larger_input{planned, std::min(rows, std::max(outer.rows, inner.rows)), outer.split_among_workers};
    if (rows > as_larger_input.rows && guesses_join_keys(statement_, join, outer.rows * inner.rows / rows))
      return as_larger_input;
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

std::string whole_number(double value) {
  std::array<char, 32> text{};
  std::snprintf(text.data(), text.size(), value < 1e15 ? "%.0f" : "%.1e", value);
  return text.data();
}

void add_table_names(const PlannedStmt* statement, const Plan* plan, std::vector<std::string>& names) {
  constexpr std::size_t kMostNames = 4;
  pg::check_interrupts_and_stack();
  const RangeTblEntry* entry = pg::scanned_entry(statement, plan);
  if (entry == nullptr)
    return pg::for_each_child(plan, [&](const Plan* child) { add_table_names(statement, child, names); });
  const auto table = entry->rtekind == RTE_RELATION ? pg::relation_facts(entry->relid) : std::nullopt;
  const std::string name = in_quotes(table ? table->name : entry->eref->aliasname);
  if (names.size() < kMostNames && std::find(names.begin(), names.end(), name) == names.end()) names.push_back(name);
}

std::string table_names(const PlannedStmt* statement, const Plan* plan) {
  std::vector<std::string> names;
  add_table_names(statement, plan, names);
  return names.empty() ? "a subquery" : listing(names);
}

std::string likely_cause(const PlannedStmt* statement, const Plan* join) {
  if (join == nullptr) return "add a LIMIT or a filter, or aggregate the rows";
  const std::string sides = table_names(statement, join->lefttree) + " and " + table_names(statement, join->righttree);
  if (IsA(join, NestLoop) && !is_parameterised(join) && reinterpret_cast<const Join*>(join)->joinqual == NIL) {
    return "there is no join condition between " + sides + ", so add one";
  }
  return "the join of " + sides + " matches each row many times, so join on a key or aggregate first";
}

bool exceeds(double value, const auto& limit) {
  return limit && value > static_cast<double>(*limit);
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

bool is_cheap(const policy::Policy& policy, const Estimate& estimate) {
  return !exceeds(estimate.rows, policy.notice_estimated_rows) && !exceeds(estimate.rows, policy.max_estimated_rows) &&
         !exceeds(estimate.cost, policy.max_cost);
}

CostVerdict judge_cost(const policy::Policy& policy, const PlannedStmt* statement, const Estimate& estimate) {
  if (is_cheap(policy, estimate)) return {};
  const std::string rows = "the query would produce an estimated " + whole_number(estimate.rows) + " rows";
  const auto violation = [&](const std::string& finding) {
    return Violation{Rule::query_too_expensive, "", finding + "; " + likely_cause(statement, estimate.join)};
  };
  if (exceeds(estimate.rows, policy.max_estimated_rows)) {
    return {violation(rows + ", over the limit of " + std::to_string(*policy.max_estimated_rows)), {}};
  }
  if (exceeds(estimate.cost, policy.max_cost)) {
    return {Violation{Rule::query_too_expensive, "",
                      "the query's estimated cost of " + whole_number(estimate.cost) + " is over the limit of " +
                          whole_number(*policy.max_cost) + "; " +
                          (estimate.join != nullptr ? likely_cause(statement, estimate.join)
                                                    : "filter on an indexed column, or read fewer tables")},
            {}};
  }
  return {{}, violation(rows)};
}

}  // namespace copilot_guard::rules
