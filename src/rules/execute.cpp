#include "rules/execute.hpp"

#include "pg/nodes.hpp"
#include "rules/statements.hpp"

extern "C" {
#include "nodes/makefuncs.h"
#include "parser/parse_expr.h"
#include "parser/parse_node.h"
}

namespace copilot_guard::rules {

const Query* execute_arguments(const Node* statement, const char* source) {
  const auto* execute = NODE_AS(ExecuteStmt, innermost_statement(statement));
  if (execute == nullptr || execute->params == NIL) return nullptr;
  return pg::call([&] {
    ParseState* state = make_parsestate(nullptr);
    state->p_sourcetext = source;
    Query* query = makeNode(Query);
    query->commandType = CMD_SELECT;
    query->jointree = makeFromExpr(NIL, nullptr);
    for (const auto* argument : pg::each<Node>(execute->params)) {
      // Analysis changes the raw tree, which the server has yet to use.
      Node* value = transformExpr(state, static_cast<Node*>(copyObjectImpl(argument)), EXPR_KIND_EXECUTE_PARAMETER);
      const auto number = static_cast<AttrNumber>(list_length(query->targetList) + 1);
      query->targetList =
          lappend(query->targetList, makeTargetEntry(reinterpret_cast<Expr*>(value), number, nullptr, false));
    }
    return query;
  });
}

}  // namespace copilot_guard::rules
