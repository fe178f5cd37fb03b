#include "analysis/statement_parts.hpp"

#include "pg/nodes.hpp"

extern "C" {
#include "commands/defrem.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_expr.h"
#include "parser/parse_node.h"
}

namespace copilot_guard::analysis {
namespace {

const Node* wrapped_by(const Node* statement) {
  if (const auto* explain = NODE_AS(ExplainStmt, statement)) return explain->query;
  if (const auto* cursor = NODE_AS(DeclareCursorStmt, statement)) return cursor->query;
  if (const auto* prepare = NODE_AS(PrepareStmt, statement)) return prepare->query;
  if (const auto* query = NODE_AS(Query, statement)) return query->utilityStmt;
  const CopyStmt* copy = copy_to_client(statement);
  return copy != nullptr ? copy->query : nullptr;
}

bool holds_parameter(Node* raw, void* unused) {
  return raw != nullptr && (IsA(raw, ParamRef) || raw_expression_tree_walker(raw, WALKER(holds_parameter), unused));
}

}  // namespace

const Node* innermost_statement(const Node* statement) {
  while (const Node* inner = wrapped_by(statement)) statement = inner;
  return statement;
}

const CopyStmt* copy_to_client(const Node* statement) {
  const auto* copy = NODE_AS(CopyStmt, statement);
  return copy != nullptr && !copy->is_from && !copy->is_program && copy->filename == nullptr ? copy : nullptr;
}

bool explain_option(const ExplainStmt* explain, const char* name, bool by_default) {
  bool value = by_default;
  for (auto* option : pg::each<DefElem>(explain->options)) {
    if (strcmp(option->defname, name) == 0) value = pg::call([&] { return defGetBoolean(option); });
  }
  return value;
}

bool takes_parameters(const PrepareStmt* prepare) {
  return prepare->argtypes != NIL || pg::call([&] { return holds_parameter(prepare->query, nullptr); });
}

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

}  // namespace copilot_guard::analysis
