// The expressions in which a replaced value may stand. Any other needs the real values of all its operands.
#include <algorithm>

#include "analysis/use_checker.hpp"
#include "pg/override.hpp"

extern "C" {
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"
}

namespace copilot_guard::analysis {
namespace {

using pg::each;
using Value = UseChecker::Value;

bool is_one_of(Oid function, std::initializer_list<Oid> functions) {
  return std::ranges::find(functions, function) != functions.end();
}

bool tests_equality_of_bytes(Oid function) {
  return is_one_of(function, {F_TEXTEQ, F_TEXTNE, F_BPCHAREQ, F_BPCHARNE});
}

// These give NULL only where there are no rows, or never.
bool holds_even_nulls(Oid function) {
  return is_one_of(function, {F_ARRAY_AGG_ANYNONARRAY, F_JSON_AGG, F_JSONB_AGG, F_JSON_BUILD_ARRAY_ANY,
                              F_JSONB_BUILD_ARRAY_ANY, F_JSON_BUILD_OBJECT_ANY, F_JSONB_BUILD_OBJECT_ANY, F_CONCAT});
}

// Its result holds its arguments as they are, and depends on them in no other way.
bool only_holds(Oid function) {
  return holds_even_nulls(function) ||
         is_one_of(function, {F_TEXTCAT, F_ANYTEXTCAT, F_TEXTANYCAT, F_CONCAT_WS, F_STRING_AGG_TEXT_TEXT, F_TO_JSON,
                              F_TO_JSONB, F_ROW_TO_JSON_RECORD, F_ARRAY_TO_JSON_ANYARRAY, F_TEXT_NAME});
}

Oid type_of(const void* expression) {
  return pg::call([&] { return exprType(static_cast<const Node*>(expression)); });
}

}  // namespace

// A token is made from the bytes without padding, so it stands for a value only under the equality of that type.
Value UseChecker::relabelled(Value value, Oid from, Oid to) {
  const bool keeps_equality = from == to || to == TEXTOID || to == VARCHAROID || to == pg::base_type_of(from);
  if (value.form == Form::token && !keeps_equality) value.keep_only_for_showing();
  return value;
}

Value UseChecker::compare(Oid function, Value left, const Value& right) {
  left.or_else(right);
  if (tests_equality_of_bytes(function)) {
    need_equality(left, "in a comparison with another kind of value");
  } else {
    need_real(left, "in a comparison other than equality");
  }
  return {};
}

Value UseChecker::elements_of(const Scope& scope, const Node* array) {
  if (const auto* cast = NODE_AS(ArrayCoerceExpr, array);
      cast != nullptr && IsA(pg::without_relabeling(cast->elemexpr), CaseTestExpr)) {
    const Value elements = elements_of(scope, reinterpret_cast<const Node*>(cast->arg));
    return relabelled(elements, type_of(pg::without_relabeling(cast->elemexpr)), type_of(cast->elemexpr));
  }
  if (const auto* link = NODE_AS(SubLink, array); link != nullptr && link->subLinkType == ARRAY_SUBLINK) {
    return outputs_of(scope.inner(link->subselect)).at(0);
  }
  const auto* list = NODE_AS(ArrayExpr, array);
  if (list == nullptr || list->multidims) return value_of(scope, array);
  Value elements = Value::null();
  for (const auto* element : each<Node>(list->elements)) elements.or_else(value_of(scope, element));
  return elements;
}

Value UseChecker::value_of_call(const Scope& scope, Oid function, const List* arguments) {
  if (function == F_TEXT_BPCHAR) return value_of(scope, linitial(arguments));
  const bool takes_keys = function == F_JSON_BUILD_OBJECT_ANY || function == F_JSONB_BUILD_OBJECT_ANY;
  Value result;
  for (int position = 0; const auto* argument : each<Node>(arguments)) {
    const Value value = value_of(scope, argument);
    const auto* whole_row = NODE_AS(
        Var, IsA(argument, TargetEntry) ? static_cast<const void*>(NODE_AS(TargetEntry, argument)->expr) : argument);
    if (only_holds(function) && !(takes_keys && position % 2 == 0)) {
      result.take_in(value);
    } else if (function == F_COUNT_ANY) {
      if (value.form != Form::token && (whole_row == nullptr || whole_row->varattno != 0)) need_real(value, "in count");
    } else if (value.is_replaced()) {
      need_real(value, "as an argument of " + facts_.function(function).culprit);
    }
    ++position;
  }
  result.keeps_nulls = result.keeps_nulls || holds_even_nulls(function);
  return result;
}

Value UseChecker::value_of_aggregate(const Scope& scope, const Aggref* aggregate) {
  need_real(value_of(scope, aggregate->aggfilter), "in a condition");
  need_real(value_of(scope, aggregate->aggdirectargs), "as an argument of an aggregate");
  List* arguments = NIL;
  for (auto* target : each<TargetEntry>(aggregate->args)) {
    if (!target->resjunk) arguments = pg::call([&] { return lappend(arguments, target); });
  }
  if (aggregate->aggorder != NIL || aggregate->aggdistinct != NIL) {
    Row values;
    for (const auto* target : each<TargetEntry>(aggregate->args)) {
      values.push_back(value_of(scope, target->expr));
      if (aggregate->aggdistinct != NIL) need_equality(values.back(), "in DISTINCT");
    }
    check_order(aggregate->aggorder, aggregate->args, values, nullptr);
  }
  return value_of_call(scope, aggregate->aggfnoid, arguments);
}

Value UseChecker::value_of_subquery(const Scope& scope, const SubLink* link) {
  const Row& outputs = outputs_of(scope.inner(link->subselect));
  if (link->subLinkType == EXPR_SUBLINK) return outputs.at(0);
  Value result;
  if (link->subLinkType == ARRAY_SUBLINK) {
    result.take_in(outputs.at(0));
    result.keeps_nulls = true;
    return result;
  }
  const pg::Override<const Row*> parameters(subquery_outputs_, &outputs);
  need_real(value_of(scope, link->testexpr), "in a condition");
  return result;
}

Value UseChecker::value_of_choice(const Scope& scope, const Node* choice) {
  Value result = Value::null();
  if (const auto* fallback = NODE_AS(CoalesceExpr, choice)) {
    for (const auto* argument : each<Node>(fallback->args)) {
      if (!result.keeps_nulls) need_real(result, "in COALESCE");
      result.or_else(value_of(scope, argument));
    }
    return result;
  }
  const auto* cases = NODE_AS(CaseExpr, choice);
  need_real(value_of(scope, cases->arg), "as the subject of CASE; write CASE WHEN ... = ...");
  for (const auto* branch : each<CaseWhen>(cases->args)) {
    need_real(value_of(scope, branch->expr), "in a condition");
    result.or_else(value_of(scope, branch->result));
  }
  result.or_else(value_of(scope, cases->defresult));
  return result;
}

Value UseChecker::value_of(const Scope& scope, const void* expression) {
  const auto* node = static_cast<const Node*>(expression);
  if (node == nullptr) return Value::null();
  pg::check_interrupts_and_stack();
  if (const auto* column = NODE_AS(Var, node)) {
    const Scope* owner = scope.levels_up(column->varlevelsup);
    if (owner == nullptr) pg::throw_missing_entry();
    return column_of(*owner, static_cast<int>(column->varno), column->varattno);
  }
  if (const auto* constant = NODE_AS(Const, node))
    return constant->constisnull ? Value::null() : Value{Form::literal, {}, {}, {node}};
  if (const auto* parameter = NODE_AS(Param, node)) {
    if (parameter->paramkind == PARAM_SUBLINK) return subquery_outputs_->at(parameter->paramid - 1);
    return {Form::literal, {}, {}, {node}};
  }
  if (const auto* target = NODE_AS(TargetEntry, node)) return value_of(scope, target->expr);
  if (const auto* cast = NODE_AS(RelabelType, node))
    return relabelled(value_of(scope, cast->arg), type_of(cast->arg), cast->resulttype);
  if (const auto* call = NODE_AS(FuncExpr, node); call != nullptr && !call->funcvariadic) {
    return value_of_call(scope, call->funcid, call->args);
  }
  if (IsA(node, OpExpr) || IsA(node, DistinctExpr)) {
    const auto* operation = reinterpret_cast<const OpExpr*>(node);
    if (operation->opresulttype != BOOLOID || list_length(operation->args) != 2)
      return value_of_call(scope, operation->opfuncid, operation->args);
    return compare(operation->opfuncid, value_of(scope, linitial(operation->args)),
                   value_of(scope, lsecond(operation->args)));
  }
  if (const auto* any = NODE_AS(ScalarArrayOpExpr, node)) {
    return compare(any->opfuncid, value_of(scope, linitial(any->args)),
                   elements_of(scope, pg::numbered<Node>(any->args, 2)));
  }
  if (const auto* test = NODE_AS(NullTest, node)) {
    const Value tested = value_of(scope, test->arg);
    if (tested.form != Form::token) need_real(tested, "in IS NULL");
    return {};
  }
  if (const auto* aggregate = NODE_AS(Aggref, node)) return value_of_aggregate(scope, aggregate);
  if (const auto* window = NODE_AS(WindowFunc, node)) {
    need_real(value_of(scope, window->aggfilter), "in a condition");
    return value_of_call(scope, window->winfnoid, window->args);
  }
  if (const auto* link = NODE_AS(SubLink, node)) return value_of_subquery(scope, link);
  if (IsA(node, CaseExpr) || IsA(node, CoalesceExpr)) return value_of_choice(scope, node);
  // Its arguments only name keys of GROUP BY.
  if (IsA(node, GroupingFunc)) return {};

  const auto* as_text = NODE_AS(CoerceViaIO, node);
  const bool holds_operands = IsA(node, RowExpr) || (IsA(node, ArrayExpr) && !NODE_AS(ArrayExpr, node)->multidims) ||
                              (as_text != nullptr && as_text->resulttype == TEXTOID);
  Value result;
  pg::for_each_operand(node, [&](const Node* operand) {
    const Value value = value_of(scope, operand);
    holds_operands ? result.take_in(value) : need_real(value, "in an expression that needs its value");
  });
  return result;
}

}  // namespace copilot_guard::analysis
