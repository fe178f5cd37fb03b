#include "pg/nodes.hpp"

extern "C" {
#include "catalog/pg_class.h"
#include "nodes/nodeFuncs.h"
#include "parser/analyze.h"
#include "parser/parse_param.h"
#include "parser/parse_relation.h"
#include "parser/parse_type.h"
}

namespace copilot_guard::pg {
namespace {

// The nodes that only compute a value from their children, or that the rules look at themselves.
bool is_known(const Node* node) {
  switch (nodeTag(node)) {
    case T_Aggref:
    case T_ArrayCoerceExpr:
    case T_ArrayExpr:
    case T_BoolExpr:
    case T_BooleanTest:
    case T_CaseExpr:
    case T_CaseTestExpr:
    case T_CoalesceExpr:
    case T_CoerceToDomain:
    case T_CoerceToDomainValue:
    case T_CoerceViaIO:
    case T_CollateExpr:
    case T_Const:
    case T_ConvertRowtypeExpr:
    case T_DistinctExpr:
    case T_FieldSelect:
    case T_FromExpr:
    case T_FuncExpr:
    case T_GroupingFunc:
    case T_JoinExpr:
    case T_List:
    case T_MinMaxExpr:
    case T_NamedArgExpr:
    case T_NullIfExpr:
    case T_NullTest:
    case T_OpExpr:
    case T_Param:
    case T_RangeTblFunction:
    case T_RangeTblRef:
    case T_RelabelType:
    case T_RowCompareExpr:
    case T_RowExpr:
    case T_SQLValueFunction:
    case T_ScalarArrayOpExpr:
    case T_SortGroupClause:
    case T_SubLink:
    case T_SubscriptingRef:
    case T_TableFunc:
    case T_TableSampleClause:
    case T_TargetEntry:
    case T_Var:
    case T_WindowFunc:
    case T_XmlExpr:
    // PL/pgSQL turns an assignment to a field into a query with this node.
    case T_FieldStore:
#if PG_VERSION_NUM >= 160000
    case T_JsonConstructorExpr:
    case T_JsonIsPredicate:
    case T_JsonValueExpr:
#endif
#if PG_VERSION_NUM >= 170000
    case T_JsonBehavior:
    case T_JsonExpr:
#endif
      return true;
    default:
      return false;
  }
}

bool is_leaf(const void* node) {
  return IsA(node, Var) || IsA(node, Const) || IsA(node, Param);
}

bool visit_leaf(const void* node, ExpressionVisitor& visitor) {
  if (IsA(node, Var)) visitor.on_column(static_cast<const Var*>(node));
  return is_leaf(node);
}

struct CallSite {
  ExpressionVisitor* visitor;
  const Node* node;
};

bool report_call(Oid function, void* context) {
  const auto* site = static_cast<const CallSite*>(context);
  enter([&] { site->visitor->on_call(function, site->node); });
  return false;
}

// The server's walker runs between these frames, so they hold only plain data.
bool walk(Node* node, void* context) {
  if (node == nullptr || IsA(node, Query)) return false;
  auto* visitor = static_cast<ExpressionVisitor*>(context);
  if (!is_known(node)) {
    enter([&] { visitor->on_unknown(node); });
    return false;
  }
  if (IsA(node, Const) || IsA(node, Param) || IsA(node, RangeTblRef)) return false;
  if (IsA(node, Var)) return enter([&] { return !visit_leaf(node, *visitor); });
  const bool descends = enter([&] { return visitor->on_node(node); });
  CallSite site{visitor, node};
  check_functions_in_node(node, report_call, &site);
  return descends && expression_tree_walker(node, WALKER(walk), context);
}

[[gnu::noinline]] void walk_with_server(const void* expression, ExpressionVisitor& visitor) {
  call([&] { walk(static_cast<Node*>(const_cast<void*>(expression)), &visitor); });
}

struct TreeWalk {
  const std::function<bool(Node*, bool)>* visit;
  List* policies;  // the securityQuals of the entries seen so far
  bool in_policy;
};

bool walk_everything(Node* node, void* context) {
  if (node == nullptr) return false;
  auto* state = static_cast<TreeWalk*>(context);
  if (!enter([&] { return (*state->visit)(node, state->in_policy); })) return false;
  if (const auto* entry = NODE_AS(RangeTblEntry, node)) {
    if (entry->securityQuals != NIL) state->policies = lappend(state->policies, entry->securityQuals);
    return false;
  }
  if (IsA(node, Query)) {
    check_stack_depth();
    TreeWalk level{state->visit, NIL, state->in_policy};
    return query_tree_walker(reinterpret_cast<Query*>(node), WALKER(walk_everything), &level,
                             QTW_EXAMINE_RTES_BEFORE | QTW_IGNORE_JOINALIASES);
  }
  if (!IsA(node, List) || !list_member_ptr(state->policies, node)) {
    return expression_tree_walker(node, WALKER(walk_everything), state);
  }
  TreeWalk policy{state->visit, NIL, true};
  return expression_tree_walker(node, WALKER(walk_everything), &policy);
}

#if PG_VERSION_NUM < 160000
// A stored view starts with two entries for the view itself, which no FROM clause names.
bool is_rule_placeholder(const RangeTblEntry* entry) {
  return entry->rtekind == RTE_RELATION && !entry->inFromCl &&
         (entry->relkind == RELKIND_VIEW || entry->relkind == RELKIND_MATVIEW);
}
#endif

}  // namespace

void throw_missing_entry() {
  throw std::out_of_range("a parse tree refers to a missing entry");
}

const Node* without_relabeling(const void* expression) {
  while (const auto* relabel = NODE_AS(RelabelType, expression)) expression = relabel->arg;
  return static_cast<const Node*>(expression);
}

void walk_expression(const void* expression, ExpressionVisitor& visitor) {
  if (expression == nullptr || visit_leaf(expression, visitor)) return;
  // Most conditions compare a column with a constant, and are not worth a trip through the server's walker.
  const auto* comparison = NODE_AS(OpExpr, expression);
  if (comparison != nullptr && OidIsValid(comparison->opfuncid) && list_length(comparison->args) == 2 &&
      is_leaf(linitial(comparison->args)) && is_leaf(lsecond(comparison->args))) {
    visitor.on_call(comparison->opfuncid, static_cast<const Node*>(expression));
    for (const auto* argument : each<Node>(comparison->args)) visit_leaf(argument, visitor);
    return;
  }
  walk_with_server(expression, visitor);
}

void walk_tree(const Query* query, const std::function<bool(Node*, bool)>& visit) {
  TreeWalk state{&visit, NIL, false};
  call([&] { walk_everything(reinterpret_cast<Node*>(const_cast<Query*>(query)), &state); });
}

void for_each_operand(const Node* node, const std::function<void(const Node*)>& visit) {
  using Visit = std::function<void(const Node*)>;
  bool (*const report)(Node*, void*) = [](Node* operand, void* context) {
    if (operand != nullptr && !IsA(operand, Query)) enter([&] { (*static_cast<const Visit*>(context))(operand); });
    return false;
  };
  call([&] { expression_tree_walker(const_cast<Node*>(node), WALKER(report), const_cast<Visit*>(&visit)); });
}

void for_each_call_of(const Node* node, const std::function<void(Oid)>& visit) {
  if (is_leaf(node) || IsA(node, List) || IsA(node, TargetEntry)) return;
  const check_function_callback report = [](Oid function, void* context) {
    enter([&] { (*static_cast<const std::function<void(Oid)>*>(context))(function); });
    return false;
  };
  call(
      [&] { check_functions_in_node(const_cast<Node*>(node), report, const_cast<std::function<void(Oid)>*>(&visit)); });
}

Oid relation_of(const RangeTblEntry* entry) {
#if PG_VERSION_NUM >= 160000
  return entry->rtekind == RTE_RELATION || entry->rtekind == RTE_SUBQUERY ? entry->relid : InvalidOid;
#else
  if (entry->rtekind == RTE_RELATION) return is_rule_placeholder(entry) ? InvalidOid : entry->relid;
  if (entry->rtekind != RTE_SUBQUERY || entry->subquery->rtable == NIL) return InvalidOid;
  const auto* first = numbered<RangeTblEntry>(entry->subquery->rtable, 1);
  return is_rule_placeholder(first) ? first->relid : InvalidOid;
#endif
}

Bitmapset*& selected_columns([[maybe_unused]] const Query* query, RangeTblEntry* entry) {
#if PG_VERSION_NUM >= 160000
  return call([&] { return getRTEPermissionInfo(query->rteperminfos, entry); })->selectedCols;
#else
  return (entry->rtekind == RTE_SUBQUERY ? linitial_node(RangeTblEntry, entry->subquery->rtable) : entry)->selectedCols;
#endif
}

void move_permissions([[maybe_unused]] const Query* from, [[maybe_unused]] Query* to,
                      [[maybe_unused]] RangeTblEntry* entry) {
#if PG_VERSION_NUM >= 160000
  to->rteperminfos = lappend(to->rteperminfos, getRTEPermissionInfo(from->rteperminfos, entry));
  entry->perminfoindex = list_length(to->rteperminfos);
#endif
}

bool renames_expressions(const RangeTblEntry* entry, const List** expressions) {
#if PG_VERSION_NUM >= 180000
  if (entry->rtekind == RTE_GROUP) {
    *expressions = entry->groupexprs;
    return true;
  }
#endif
  *expressions = entry->joinaliasvars;
  return entry->rtekind == RTE_JOIN;
}

bool is_data_change(const Node* statement) {
#if PG_VERSION_NUM >= 150000
  if (IsA(statement, MergeStmt)) return true;
#endif
  return IsA(statement, InsertStmt) || IsA(statement, UpdateStmt) || IsA(statement, DeleteStmt);
}

const Query* analyze(const Node* statement, const char* source, const List* type_names) {
  struct Parameters {
    Oid* types;
    int count;
  } parameters{};
  call([&] {
    parameters.types = static_cast<Oid*>(palloc(sizeof(Oid) * list_length(type_names)));
    for (const auto* name : each<TypeName>(type_names))
      parameters.types[parameters.count++] = typenameTypeId(nullptr, name);
  });
  const ParserSetupHook setup = [](ParseState* state, void* argument) {
    auto* variable = static_cast<Parameters*>(argument);
#if PG_VERSION_NUM >= 150000
    setup_parse_variable_parameters(state, &variable->types, &variable->count);
#else
    parse_variable_parameters(state, &variable->types, &variable->count);
#endif
  };
  const RawStmt raw{T_RawStmt, const_cast<Node*>(statement), 0, 0};
  return analyze(&raw, source, setup, &parameters);
}

const Query* analyze(const RawStmt* statement, const char* source, ParserSetupHook setup, void* setup_argument) {
  return call([&] {
    ParseState* state = make_parsestate(nullptr);
    state->p_sourcetext = source;
    setup(state, setup_argument);
    Query* query = transformTopLevelStmt(state, static_cast<RawStmt*>(copyObjectImpl(statement)));
    free_parsestate(state);
    return query;
  });
}

}  // namespace copilot_guard::pg
