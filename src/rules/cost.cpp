#include "rules/cost.hpp"

#include <algorithm>
#include <array>
#include <cstdio>

#include "pg/catalog.hpp"
#include "pg/plans.hpp"

namespace copilot_guard::rules {
namespace {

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
  const auto* loop = NODE_AS(NestLoop, join);
  if (loop != nullptr && loop->nestParams == NIL && loop->join.joinqual == NIL) {
    return "there is no join condition between " + sides + ", so add one";
  }
  return "the join of " + sides + " matches each row many times, so join on a key or aggregate first";
}

}  // namespace

CostFindings judge_cost(const policy::Policy& policy, const PlannedStmt* statement, const analysis::Estimate& estimate,
                        bool tells_figures) {
  if (is_cheap(policy, estimate)) return {};
  const std::string rows = tells_figures
                               ? "the query would produce an estimated " + whole_number(estimate.rows) + " rows"
                               : "the query would produce very many rows";
  const auto violation = [&](const std::string& finding) {
    return Violation{Rule::query_too_expensive, "", finding + "; " + likely_cause(statement, estimate.join)};
  };
  if (exceeds(estimate.rows, policy.max_estimated_rows)) {
    return {violation(rows + ", over the limit of " + std::to_string(*policy.max_estimated_rows)), {}};
  }
  if (exceeds(estimate.cost, policy.max_cost)) {
    return {Violation{Rule::query_too_expensive, "",
                      "the query's estimated cost " + (tells_figures ? "of " + whole_number(estimate.cost) + " " : "") +
                          "is over the limit of " + whole_number(*policy.max_cost) + "; " +
                          (estimate.join != nullptr ? likely_cause(statement, estimate.join)
                                                    : "filter on an indexed column, or read fewer tables")},
            {}};
  }
  return {{}, violation(rows)};
}

}  // namespace copilot_guard::rules
