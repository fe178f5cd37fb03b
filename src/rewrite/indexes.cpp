#include "rewrite/indexes.hpp"

#include <algorithm>

#include "pg/nodes.hpp"
#include "rewrite/replacements.hpp"

extern "C" {
#include "access/htup_details.h"
#include "catalog/pg_class.h"
#include "catalog/pg_statistic.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"
}

namespace copilot_guard::rewrite {

void hide_order_of_indexes(analysis::Facts& facts, Oid table, RelOptInfo* planned) {
  if (planned->indexlist == NIL) return;
  const analysis::RelationLineage& lineage = facts.relation(table);
  const auto is_restricted = [&](int number) {
    bool restricted = false;
    lineage.for_columns(static_cast<AttrNumber>(number),
                        [&](const auto& column) { restricted = restricted || column.restricted(); });
    return restricted;
  };
  for (auto* index : pg::each<IndexOptInfo>(lineage.traits.has_replacements ? planned->indexlist : NIL)) {
    bool holds_restricted = std::any_of(index->indexkeys, index->indexkeys + index->ncolumns,
                                        [&](int key) { return key > 0 && is_restricted(key); });
    for (const auto* column :
         pg::each<Var>(pg::call([&] { return pull_var_clause(reinterpret_cast<Node*>(index->indexprs), 0); }))) {
      holds_restricted = holds_restricted || is_restricted(column->varattno);
    }
    if (!holds_restricted) continue;
    index->amhasgettuple = index->amcanparallel = false;
    std::fill_n(index->canreturn, index->ncolumns, false);
  }
}

void offer_statistics_of_tokens(analysis::Facts& facts, Oid table, RelOptInfo* planned) {
  if (planned->reloptkind != RELOPT_BASEREL || !facts.relation(table).traits.has_replacements) return;
  for (AttrNumber number = 0; const analysis::Replacement& replacement : analysis::replacements_of(facts, table)) {
    ++number;
    if (replacement.treatment != policy::Treatment::pseudonym) continue;
    const pg::ColumnFacts& column = replacement.column;
    Expr* token =
        token_of(pg::call([&] {
                   return makeVar(planned->relid, number, column.type, column.type_modifier, column.collation, 0);
                 }),
                 replacement);
    pg::call([&] {
      IndexOptInfo* index = makeNode(IndexOptInfo);
      index->indexoid = table;
      index->rel = planned;
      index->hypothetical = true;
      index->ncolumns = index->nkeycolumns = 1;
      index->indexkeys = static_cast<int*>(palloc0(sizeof(int)));
      index->canreturn = static_cast<bool*>(palloc0(sizeof(bool)));
      index->indexcollations = index->opfamily = index->opcintype = static_cast<Oid*>(palloc0(sizeof(Oid)));
      index->indexprs = lappend(NIL, token);
      // No query implies this predicate.
      index->indpred = lappend(NIL, makeBoolConst(false, false));
      planned->indexlist = lappend(planned->indexlist, index);
    });
  }
}

// Tokens have the column's shares of nulls and distinct values, and nothing else of its statistics.
bool find_statistics_of_tokens(PlannerInfo* planner, Oid index, VariableStatData* tokens) {
  // For a real index, `tokens` may not have been filled in at all.
  const char kind = get_rel_relkind(index);
  if (kind == RELKIND_INDEX || kind == RELKIND_PARTITIONED_INDEX || kind == '\0') return false;
  VariableStatData column;
  examine_variable(planner, static_cast<Node*>(linitial(pull_var_clause(tokens->var, 0))), 0, &column);
  tokens->isunique = column.isunique;
  if (HeapTupleIsValid(column.statsTuple)) {
    tokens->statsTuple = heap_copytuple(column.statsTuple);
    tokens->freefunc = heap_freetuple;
    auto* figures = reinterpret_cast<Form_pg_statistic>(GETSTRUCT(tokens->statsTuple));
    figures->stakind1 = figures->stakind2 = figures->stakind3 = figures->stakind4 = figures->stakind5 = 0;
  }
  ReleaseVariableStats(column);
  return true;
}

}  // namespace copilot_guard::rewrite
