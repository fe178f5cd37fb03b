#include "rewrite/catalog_filters.hpp"

#include "analysis/functions.hpp"
#include "pg/catalog.hpp"
#include "pg/nodes.hpp"

extern "C" {
#include "catalog/pg_statistic.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "utils/fmgroids.h"
}

namespace copilot_guard::rewrite {
namespace {

Oid required_function(const char* name) {
  const Oid function = analysis::own_function(name);
  if (!OidIsValid(function))
    throw pg::Error(ERRCODE_UNDEFINED_FUNCTION, "copilot_guard: the extension was just dropped");
  return function;
}

bool is_pg_stats(Oid view) {
  return OidIsValid(view) && pg::is_built_in(view) && view == pg::relation_named("pg_catalog", "pg_stats");
}

// Each output that holds values is a CASE over the slots of pg_statistic. The check is volatile, so the planner
// filters on the names first, and on the values only afterwards.
void check_statistics(const Query* view) {
  for (int number = 1; number <= list_length(view->rtable); ++number) {
    if (pg::numbered<RangeTblEntry>(view->rtable, number)->relid != StatisticRelationId) continue;
    const Oid check = required_function(analysis::kCheckStatisticsFunction);
    for (const auto* target : pg::each<TargetEntry>(view->targetList)) {
      auto* slots = const_cast<CaseExpr*>(NODE_AS(CaseExpr, target->expr));
      if (slots == nullptr) continue;
      pg::call([&] {
        List* column = lappend(NIL, makeVar(number, Anum_pg_statistic_starelid, OIDOID, -1, InvalidOid, 0));
        column = lappend(column, makeVar(number, Anum_pg_statistic_staattnum, INT2OID, -1, InvalidOid, 0));
        CaseWhen* first = makeNode(CaseWhen);
        first->expr = &makeFuncExpr(check, BOOLOID, column, InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL)->xpr;
        first->result = static_cast<Expr*>(copyObjectImpl(slots->defresult));
        first->location = -1;
        slots->args = lcons(first, slots->args);
      });
    }
  }
}

}  // namespace

void filter_catalogs(Query* rewritten) {
  pg::walk_tree(rewritten, [](Node* node, bool /*in_policy*/) {
    const auto* entry = NODE_AS(RangeTblEntry, node);
    if (entry != nullptr && entry->rtekind == RTE_SUBQUERY && is_pg_stats(pg::relation_of(entry))) {
      check_statistics(entry->subquery);
    } else if (const auto* call = NODE_AS(FuncExpr, node);
               call != nullptr && call->funcid == F_PG_SEQUENCE_LAST_VALUE) {
      const_cast<FuncExpr*>(call)->funcid = required_function(analysis::kOpenLastValueFunction);
    }
    return true;
  });
}

}  // namespace copilot_guard::rewrite
