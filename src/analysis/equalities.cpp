#include "analysis/equalities.hpp"

#include <algorithm>
#include <array>

#include "analysis/tracer.hpp"

extern "C" {
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
}

namespace copilot_guard::analysis {
namespace {

using pg::each;

// Whether the operator gives `outcome` for equal values only.
bool means_equal(Oid operation, bool outcome) {
  return pg::call([&] {
    const char* name = get_opname(operation);
    return (name != nullptr && strcmp(name, outcome ? "=" : "<>") == 0) ||
           get_oprrest(operation) == (outcome ? F_EQSEL : F_NEQSEL);
  });
}

bool only_orders(Oid operation) {
  const char* name = pg::call([&] { return get_opname(operation); });
  return name != nullptr && std::ranges::count(std::array<std::string_view, 5>{"<", "<=", ">", ">=", "<>"}, name) > 0;
}

bool share_entry(const Usage& one, const Usage& other) {
  return std::ranges::any_of(one.columns, [&](const ColumnUse& use) {
    return std::ranges::count(other.columns, use.entry, &ColumnUse::entry) > 0;
  });
}

class Finder {
 public:
  std::vector<std::vector<ColumnUse>> groups;

  void search_level(const Scope& scope) {
    pg::check_interrupts_and_stack();
    for (const auto* cte : each<CommonTableExpr>(scope.query->cteList)) search_level(scope.inner(cte->ctequery));
    for (const auto* entry : each<RangeTblEntry>(scope.query->rtable)) {
      if (entry->rtekind == RTE_SUBQUERY && !OidIsValid(pg::relation_of(entry)))
        search_level(scope.inner(entry->subquery));
    }
    search(scope, scope.query->jointree, true);
    search(scope, scope.query->havingQual, true);
  }

 private:
  // `wanted` is the outcome of the condition that keeps a row. `link` is the subquery that its parameters come from.
  void search(const Scope& scope, const void* condition, bool wanted, const SubLink* link = nullptr) {
    if (condition == nullptr) return;
    pg::check_interrupts_and_stack();
    if (const auto* from = NODE_AS(FromExpr, condition)) {
      for (const auto* item : each<Node>(from->fromlist)) search(scope, item, true);
      search(scope, from->quals, true);
    } else if (const auto* joined = NODE_AS(JoinExpr, condition)) {
      for (const Node* part : {joined->larg, joined->rarg, joined->quals}) search(scope, part, true);
    } else if (const auto* logic = NODE_AS(BoolExpr, condition)) {
      for (const auto* part : each<Node>(logic->args)) search(scope, part, wanted != (logic->boolop == NOT_EXPR), link);
    } else if (const auto* test = NODE_AS(BooleanTest, condition)) {
      search(scope, test->arg, wanted != (test->booltesttype == IS_FALSE || test->booltesttype == IS_NOT_TRUE));
    } else if (const auto* fallback = NODE_AS(CoalesceExpr, condition)) {
      for (const auto* part : each<Node>(fallback->args)) search(scope, part, wanted);
    } else if (const auto* choice = NODE_AS(CaseExpr, condition)) {
      for (const auto* branch : each<CaseWhen>(choice->args)) {
        for (const Expr* part : {branch->expr, branch->result}) search(scope, part, wanted);
      }
      search(scope, choice->defresult, wanted);
      for (const auto* branch : each<CaseWhen>(choice->arg != nullptr ? choice->args : NIL))
        join(scope, choice->arg, branch->expr);
    } else if (const auto* missing = NODE_AS(NullTest, condition);
               missing != nullptr && IsA(missing->arg, NullIfExpr)) {
      const List* sides = NODE_AS(NullIfExpr, missing->arg)->args;
      if (wanted == (missing->nulltesttype == IS_NULL)) join(scope, linitial(sides), lsecond(sides));
    } else if (const auto* subquery = NODE_AS(SubLink, condition)) {
      if (wanted) search_level(scope.inner(subquery->subselect));
      search(scope, subquery->testexpr, wanted, subquery);
    } else {
      search_comparison(scope, condition, wanted, link);
    }
  }

  void search_comparison(const Scope& scope, const void* condition, bool wanted, const SubLink* link) {
    const List* sides = NIL;
    // LIKE, containment or a function pairs rows much as equality does. Within one row it is only a filter.
    bool only_across_relations = false;
    const auto take = [&](Oid operation, const List* arguments) {
      only_across_relations = !means_equal(operation, wanted);
      if (!only_across_relations || (wanted && !only_orders(operation))) sides = arguments;
    };
    if (const auto* operation = NODE_AS(OpExpr, condition)) {
      take(operation->opno, operation->args);
    } else if (const auto* any = NODE_AS(ScalarArrayOpExpr, condition)) {
      take(any->opno, any->args);
    } else if (const auto* distinct = NODE_AS(DistinctExpr, condition); distinct != nullptr && !wanted) {
      sides = distinct->args;
    } else if (const auto* call = NODE_AS(FuncExpr, condition); call != nullptr && wanted) {
      sides = call->args;
      only_across_relations = true;
    }
    if (list_length(sides) == 2) join(scope, linitial(sides), lsecond(sides), only_across_relations, link);
  }

  void join(const Scope& scope, const void* one, const void* other, bool only_across_relations = false,
            const SubLink* link = nullptr) {
    Usage left;
    Usage right;
    Tracer(Tracer::Mode::values, left).evaluate(scope, one);
    Tracer right_side(Tracer::Mode::values, right);
    right_side.evaluate(scope, other);
    if (link != nullptr) {
      const auto* output = NODE_AS(Param, pg::without_relabeling(other));
      right_side.consume(scope.inner(link->subselect), output != nullptr ? output->paramid : 0);
    }
    if (left.columns.empty() || right.columns.empty() || (only_across_relations && share_entry(left, right))) return;
    left.columns.insert(left.columns.end(), right.columns.begin(), right.columns.end());
    groups.push_back(std::move(left.columns));
  }
};

}  // namespace

std::vector<std::vector<ColumnUse>> equated_columns(const Query* query) {
  Finder finder;
  finder.search_level({query});
  return std::move(finder.groups);
}

}  // namespace copilot_guard::analysis
