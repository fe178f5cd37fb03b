#include "analysis/masks.hpp"

#include <algorithm>

#include "analysis/usage.hpp"
#include "pg/catalog.hpp"
#include "pg/nodes.hpp"

extern "C" {
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "parser/parse_collate.h"
#include "parser/parse_expr.h"
#include "parser/parser.h"
#include "utils/builtins.h"
#include "utils/guc.h"
}

namespace copilot_guard::analysis {
namespace {

constexpr std::pair<const char*, const char*> kFixedSettings[] = {
    {"search_path", "pg_catalog, copilot_guard, pg_temp"},
    {"TimeZone", "UTC"},
    {"DateStyle", "ISO, MDY"},
    {"IntervalStyle", "postgres"},
    {"extra_float_digits", "1"},
    {"bytea_output", "hex"},
    {"standard_conforming_strings", "on"},
    {"quote_all_identifiers", "off"},
};

[[noreturn]] void reject(const std::string& message) {
  throw pg::Error(ERRCODE_INVALID_PARAMETER_VALUE, message);
}

// In this mode the grammar takes a SELECT without its first word, so any clause might follow.
Node* lone_expression(const std::string& mask) {
  const List* parsed = pg::call([&] { return raw_parser(mask.c_str(), RAW_PARSE_PLPGSQL_EXPR); });
  const auto* select = NODE_AS(SelectStmt, pg::numbered<RawStmt>(parsed, 1)->stmt);
  SelectStmt bare{};
  bare.type = T_SelectStmt;
  bare.targetList = select->targetList;
  bare.limitOption = select->limitOption;
  if (list_length(select->targetList) != 1 || !pg::call([&] { return equal(select, &bare); }) ||
      pg::numbered<ResTarget>(select->targetList, 1)->name != nullptr) {
    reject("a mask must be one expression");
  }
  return pg::numbered<ResTarget>(select->targetList, 1)->val;
}

Node* resolve_value(ParseState* state, ColumnRef* column) {
  const bool is_value = list_length(column->fields) == 1 && IsA(linitial(column->fields), String) &&
                        strcmp(strVal(linitial(column->fields)), "value") == 0;
  if (is_value) return static_cast<Node*>(copyObjectImpl(state->p_ref_hook_state));
  ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN), errmsg("a mask can name no column; write VALUE for its own"));
}

}  // namespace

int fix_settings_for_masks() {
  return pg::call([] {
    const int level = NewGUCNestLevel();
    for (const auto& [name, value] : kFixedSettings) {
      set_config_option(name, value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
    }
    return level;
  });
}

bool calls_user_function(const Node* expression) {
  return !std::ranges::all_of(usage_of_expression(expression, InvalidOid).calls, pg::is_built_in, &Call::function);
}

const Node* parse_mask(const std::string& mask, Oid type, Oid collation) {
  Node* raw = lone_expression(mask);
  Oid own_type = InvalidOid;
  Node* expression = pg::call([&] {
    Param* value = makeNode(Param);
    value->paramkind = PARAM_EXTERN;
    value->paramid = 1;
    value->paramtype = type;
    value->paramtypmod = value->location = -1;
    value->paramcollid = collation;
    ParseState* state = make_parsestate(nullptr);
    state->p_pre_columnref_hook = resolve_value;
    state->p_ref_hook_state = value;
    // This kind rules out subqueries, aggregates, windows and sets.
    Node* analysed = transformExpr(state, raw, EXPR_KIND_DOMAIN_CHECK);
    own_type = exprType(analysed);
    Node* assigned =
        coerce_to_target_type(state, analysed, own_type, type, -1, COERCION_ASSIGNMENT, COERCE_IMPLICIT_CAST, -1);
    if (assigned != nullptr) assign_expr_collations(state, assigned);
    return assigned;
  });
  if (expression == nullptr) {
    const auto name_of = [](Oid named) { return std::string(pg::call([&] { return format_type_be(named); })); };
    reject("the mask is of type " + name_of(own_type) + ", which cannot be assigned to " + name_of(type));
  }
  if (usage_of_expression(expression, InvalidOid).has_unknown_node)
    reject("the mask has a construct that the guard does not know");
  // Some built-ins, such as text || integer, turn out to be immutable only once they are inlined.
  const bool may_simplify = !calls_user_function(expression);
  if (pg::call([&] {
        return contain_mutable_functions(may_simplify ? eval_const_expressions(nullptr, expression) : expression);
      })) {
    reject("a mask must be IMMUTABLE");
  }
  return expression;
}

}  // namespace copilot_guard::analysis
