#include "rewrite/table_functions.hpp"

#include "pg/nodes.hpp"

extern "C" {
#include "catalog/pg_proc.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
}

namespace copilot_guard::rewrite {

const FuncExpr* TableFunctionInliner::lone_call(const Node* node) {
  const auto* entry = NODE_AS(RangeTblEntry, node);
  if (entry == nullptr || entry->rtekind != RTE_FUNCTION || list_length(entry->functions) != 1) return nullptr;
  return NODE_AS(FuncExpr, pg::numbered<RangeTblFunction>(entry->functions, 1)->funcexpr);
}

void TableFunctionInliner::try_inlining(const Query* whole, RangeTblEntry* entry,
                                        const std::function<bool(Query*)>& accept) {
  Query* body = pg::call([&] {
    if (planner_ == nullptr) {
      planner_ = makeNode(PlannerInfo);
      planner_->parse = const_cast<Query*>(whole);
      planner_->planner_cxt = CurrentMemoryContext;
      planner_->glob = makeNode(PlannerGlobal);
      planner_->glob->boundParams = parameters_;
      was_parallel_unsafe_ = max_parallel_hazard(planner_->parse) == PROPARALLEL_UNSAFE;
    }
    // This also puts named and default arguments in their places.
    RangeTblEntry simplified = *entry;
    simplified.functions =
        reinterpret_cast<List*>(eval_const_expressions(planner_, reinterpret_cast<Node*>(entry->functions)));
    return inline_set_returning_function(planner_, &simplified);
  });
  if (body == nullptr || !accept(body)) return;
  entry->rtekind = RTE_SUBQUERY;
  entry->subquery = body;
  entry->security_barrier = false;
}

void TableFunctionInliner::copy_dependencies(PlannedStmt* plan) const {
  plan->invalItems = pg::call([&] { return list_concat(plan->invalItems, planner_->glob->invalItems); });
  plan->dependsOnRole = plan->dependsOnRole || planner_->glob->dependsOnRole;
}

}  // namespace copilot_guard::rewrite
