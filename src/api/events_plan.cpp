// Planner support for read_events and its kin: tells a call which times and columns its query can use.
//
// The answer goes into further arguments of the planner's own copy of the call. A second function would need grants of
// its own, and a foreign table a wrapper and a server in every database. The filters stay in the plan.
#include "api/events_plan.hpp"

#include "events/store/stored_event.hpp"
#include "pg/boundary.hpp"

extern "C" {
#include "access/stratnum.h"
#include "access/sysattr.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "nodes/pathnodes.h"
#include "nodes/supportnodes.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"
}

namespace copilot_guard::api {
namespace {

// Everything here runs inside one pg::call, and holds only plain data.

RelOptInfo* scan_of(const PlannerInfo* root, const Node* call) {
  for (int index = 1; index < root->simple_rel_array_size; ++index) {
    const RangeTblEntry* entry = root->simple_rte_array[index];
    if (entry == nullptr || entry->rtekind != RTE_FUNCTION || list_length(entry->functions) != 1) continue;
    if (linitial_node(RangeTblFunction, entry->functions)->funcexpr == call) return root->simple_rel_array[index];
  }
  return nullptr;
}

bool is_time_of(const RelOptInfo* scan, Node* node) {
  if (!IsA(node, Var)) return false;
  const Var* column = castNode(Var, node);
  return static_cast<Index>(column->varno) == scan->relid && column->varattno == events::kTimeMember + 1;
}

struct Bounds {
  List* lower;
  List* upper;
};

void add_bound(const RelOptInfo* scan, const OpExpr* comparison, Bounds& bounds) {
  auto* const left = static_cast<Node*>(linitial(comparison->args));
  auto* const right = static_cast<Node*>(lsecond(comparison->args));
  const bool time_is_left = is_time_of(scan, left);
  Node* value = time_is_left ? right : left;
  if (!time_is_left && !is_time_of(scan, right)) return;
  if (contain_var_clause(value) || contain_volatile_functions(value) || contain_subplans(value)) return;

  const Oid family = lookup_type_cache(TIMESTAMPTZOID, TYPECACHE_BTREE_OPFAMILY)->btree_opf;
  const int strategy = get_op_opfamily_strategy(comparison->opno, family);
  if (strategy == InvalidStrategy) return;
  value = coerce_to_target_type(nullptr, static_cast<Node*>(copyObjectImpl(value)), exprType(value), TIMESTAMPTZOID, -1,
                                COERCION_IMPLICIT, COERCE_IMPLICIT_CAST, -1);
  if (value == nullptr) return;
  const bool is_equal = strategy == BTEqualStrategyNumber;
  const bool time_is_greater = (strategy > BTEqualStrategyNumber) == time_is_left;
  if (is_equal || time_is_greater) bounds.lower = lappend(bounds.lower, value);
  if (is_equal || !time_is_greater) bounds.upper = lappend(bounds.upper, value);
}

// Null if there is no bound.
void* tightest(MinMaxOp choice, List* bounds) {
  if (bounds == NIL) return makeNullConst(TIMESTAMPTZOID, -1, InvalidOid);
  MinMaxExpr* expression = makeNode(MinMaxExpr);
  expression->minmaxtype = TIMESTAMPTZOID;
  expression->op = choice;
  expression->args = bounds;
  expression->location = -1;
  return expression;
}

int32 column_bits(const Bitmapset* used) {
  if (bms_is_member(InvalidAttrNumber - FirstLowInvalidHeapAttributeNumber, used)) return kEveryColumn;
  int32 bits = 0;
  for (int column = 0; column < kMostColumns; ++column) {
    if (bms_is_member(column + 1 - FirstLowInvalidHeapAttributeNumber, used)) bits |= 1 << column;
  }
  return bits;
}

// The planner asks for a scan's size once it knows all that the query does with it.
void narrow_call(const SupportRequestRows* request) {
  const RelOptInfo* scan = request->root != nullptr ? scan_of(request->root, request->node) : nullptr;
  if (scan == nullptr || !IsA(request->node, FuncExpr)) return;
  FuncExpr* call = castNode(FuncExpr, request->node);
  Bounds bounds{NIL, NIL};
  Bitmapset* used = nullptr;
  pull_varattnos(reinterpret_cast<Node*>(scan->reltarget->exprs), scan->relid, &used);
  for (int index = 0; index < list_length(scan->baserestrictinfo); ++index) {
    Expr* filter = list_nth_node(RestrictInfo, scan->baserestrictinfo, index)->clause;
    pull_varattnos(reinterpret_cast<Node*>(filter), scan->relid, &used);
    if (is_opclause(filter) && list_length(castNode(OpExpr, filter)->args) == 2) {
      add_bound(scan, castNode(OpExpr, filter), bounds);
    }
  }
  call->args = lappend(NIL, list_nth(call->args, kSinceArgument));
  call->args = lappend(call->args, tightest(IS_GREATEST, bounds.lower));
  call->args = lappend(call->args, tightest(IS_LEAST, bounds.upper));
  call->args = lappend(
      call->args, makeConst(INT4OID, -1, InvalidOid, sizeof(int32), Int32GetDatum(column_bits(used)), false, true));
}

}  // namespace
}  // namespace copilot_guard::api

COPILOT_GUARD_FUNCTION(copilot_guard_plan_events) {
  auto* request = reinterpret_cast<Node*>(PG_GETARG_POINTER(0));
  if (IsA(request, SupportRequestRows)) {
    copilot_guard::pg::call([&] { copilot_guard::api::narrow_call(castNode(SupportRequestRows, request)); });
  }
  return PointerGetDatum(nullptr);
}
