#include "rules/cost.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <limits>

#include "pg/catalog.hpp"
#include "pg/nodes.hpp"
#include "pg/plans.hpp"

extern "C" {
#include "catalog/pg_type.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"
#include "utils/selfuncs.h"
}

namespace copilot_guard::rules {
namespace {

constexpr double kMultiplyingFactor = 10;

bool is_join(const Plan* plan) {
  return IsA(plan, NestLoop) || IsA(plan, HashJoin) || IsA(plan, MergeJoin);
}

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

const Plan* source_of(const Plan* input) {
  while (IsA(input, Hash) || IsA(input, Sort) || IsA(input, Material) || IsA(input, Gather) || IsA(input, GatherMerge))
    input = input->lefttree;
  return input;
}

bool lacks_statistics(const Plan* input) {
  return IsA(input, CteScan) || IsA(input, SubqueryScan) || IsA(input, Agg) || IsA(input, WindowAgg) ||
         IsA(input, Unique) || IsA(input, Append) || IsA(input, MergeAppend) || IsA(input, FunctionScan);
}

// The planner gives every key of a CTE or a grouped subquery 200 values, which makes a sound join look multiplying.
bool is_blind_guess(const Plan* join, double distinct_keys) {
  return !IsA(join, NestLoop) && std::abs(distinct_keys / DEFAULT_NUM_DISTINCT - 1) < 0.01 &&
         (lacks_statistics(source_of(join->lefttree)) || lacks_statistics(source_of(join->righttree)));
}

// Restates the planner's figures, which are per loop and per worker, as totals, so that the shape does not matter.
class JoinFinder {
 public:
  explicit JoinFinder(const PlannedStmt* statement) : statement_(statement) {}

  Estimate worst;

  struct Flow {
    double rows;
    bool split_among_workers;
  };

  Flow visit(const Plan* plan, double divisor, double loops) {
    pg::check_interrupts_and_stack();
    if (is_join(plan)) return visit_join(plan, divisor, loops);
    const std::optional<double> gathers = parallel_divisor(plan);
    bool split = plan->parallel_aware;
    pg::for_each_child(plan, [&](const Plan* child) {
      split = visit(child, gathers.value_or(divisor), loops).split_among_workers || split;
    });
    split = split && !gathers;
    return {plan->plan_rows * loops * (split ? divisor : 1), split};
  }

 private:
  Flow visit_join(const Plan* join, double divisor, double loops) {
    const Flow outer = visit(join->lefttree, divisor, loops);
    const double rows = join->plan_rows * loops * (outer.split_among_workers ? divisor : 1);
    double inner_rows = visit(join->righttree, divisor, is_parameterised(join) ? outer.rows : loops).rows;
    if (rows > worst.rows && rows > kMultiplyingFactor * outer.rows) {
      // Lookups that return the same rows again and again do not make the input any larger.
      if (is_parameterised(join))
        inner_rows = std::min(inner_rows, rows_available(join->righttree).value_or(inner_rows));
      if (rows > kMultiplyingFactor * inner_rows && !is_blind_guess(join, outer.rows * inner_rows / rows) &&
          !is_tiny_table(join->lefttree) && !is_tiny_table(join->righttree))
        worst = {rows, 0, join};
    }
    return {rows, outer.split_among_workers};
  }

  // Autovacuum never analyses a table of a few rows, and the planner then takes it for thousands.
  bool is_tiny_table(const Plan* input) const {
    const RangeTblEntry* entry = pg::scanned_entry(statement_, source_of(input));
    if (entry == nullptr || entry->rtekind != RTE_RELATION || pg::estimated_table_rows(entry->relid)) return false;
    const auto rows = static_cast<double>(pg::counted_table_rows(entry->relid));
    return rows > 0 && rows <= kMultiplyingFactor;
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
  JoinFinder finder(statement);
  if (pg::has_children(statement->planTree)) finder.visit(statement->planTree, 1, 1);
  for (const auto* subplan : pg::each<Plan>(statement->subplans)) {
    if (subplan != nullptr) finder.visit(subplan, 1, 1);
  }
  Estimate estimate = finder.worst;
  // The margin keeps the join as the cause when rounding makes the result look a little larger.
  const double result = result_rows(statement->planTree, parameters);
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
