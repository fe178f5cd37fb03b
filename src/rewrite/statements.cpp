#include "rewrite/statements.hpp"

#include "pg/catalog.hpp"
#include "pg/nodes.hpp"

extern "C" {
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "nodes/makefuncs.h"
}

namespace copilot_guard::rewrite {
namespace {

template <typename Statement, typename Change>
PlannedStmt* changed_copy(const PlannedStmt* original, Change change) {
  return pg::call([&] {
    auto* copy = static_cast<PlannedStmt*>(copyObjectImpl(original));
    change(reinterpret_cast<Statement*>(copy->utilityStmt));
    return copy;
  });
}

ResTarget* column_target(const char* name) {
  ColumnRef* column = makeNode(ColumnRef);
  column->fields = lappend(NIL, makeString(pstrdup(name)));
  ResTarget* target = makeNode(ResTarget);
  target->val = reinterpret_cast<Node*>(column);
  column->location = target->location = -1;
  return target;
}

}  // namespace

PlannedStmt* as_copy_of_query(PlannedStmt* copy) {
  const RangeVar* named = NODE_AS(CopyStmt, copy->utilityStmt)->relation;
  if (named == nullptr) return copy;
  const pg::RelationFacts table =
      pg::relation_facts(pg::call([&] { return RangeVarGetRelid(named, AccessShareLock, false); })).value();
  const bool has_rows = table.kind == RELKIND_RELATION || table.kind == RELKIND_MATVIEW;
  return changed_copy<CopyStmt>(copy, [&](CopyStmt* statement) {
    // The lock keeps the table's name, but another table could come before it in the search path.
    statement->relation->schemaname = pstrdup(table.schema.c_str());
    if (!has_rows) return;
    SelectStmt* select = makeNode(SelectStmt);
    for (const auto* name : pg::each<Node>(statement->attlist)) {
      select->targetList = lappend(select->targetList, column_target(strVal(name)));
    }
    for (const pg::ColumnFacts& column : table.columns) {
      if (statement->attlist != NIL || column.name.empty() || column.generated) continue;
      select->targetList = lappend(select->targetList, column_target(column.name.c_str()));
    }
    statement->relation->inh = false;
    select->fromClause = lappend(NIL, std::exchange(statement->relation, nullptr));
    statement->attlist = NIL;
    statement->query = reinterpret_cast<Node*>(select);
  });
}

PlannedStmt* as_set_local(const PlannedStmt* set) {
  return changed_copy<VariableSetStmt>(set, [](VariableSetStmt* statement) { statement->is_local = true; });
}

PlannedStmt* without_costs(const PlannedStmt* explain) {
  return changed_copy<ExplainStmt>(explain, [](ExplainStmt* statement) {
    auto* off = reinterpret_cast<Node*>(makeString(pstrdup("off")));
    statement->options = lappend(statement->options, makeDefElem(pstrdup("costs"), off, -1));
  });
}

}  // namespace copilot_guard::rewrite
