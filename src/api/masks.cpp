// Applies and validates an owner's mask, and tells the audit what became of each treatment.
#include "analysis/masks.hpp"

#include "analysis/replacements.hpp"
#include "pg/datum.hpp"
#include "pg/override.hpp"
#include "pg/result_rows.hpp"
#include "session/discretion.hpp"
#include "session/guard.hpp"

extern "C" {
#include "executor/executor.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/bytea.h"
#include "utils/float.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
}

namespace copilot_guard::api {
namespace {

struct CompiledMask {
  ExprState* expression;
  ExprContext* context;
  bool calls_user_function;
};

CompiledMask* compile(FunctionCallInfo fcinfo) {
  const pg::Override<MemoryContext> lasting(CurrentMemoryContext, fcinfo->flinfo->fn_mcxt);
  const Oid type = pg::call([&] { return get_fn_expr_argtype(fcinfo->flinfo, 0); });
  const int level = analysis::fix_settings_for_masks();
  const Node* parsed = analysis::parse_mask(pg::text_of(PG_GETARG_DATUM(1)), type, PG_GET_COLLATION());
  Expr* planned = pg::call([&] { return expression_planner(reinterpret_cast<Expr*>(const_cast<Node*>(parsed))); });
  const bool calls_user_function = analysis::calls_user_function(reinterpret_cast<Node*>(planned));
  return pg::call([&] {
    auto* mask = static_cast<CompiledMask*>(palloc(sizeof(CompiledMask)));
    *mask = {ExecInitExpr(planned, nullptr), CreateStandaloneExprContext(), calls_user_function};
    mask->context->ecxt_param_list_info = makeParamList(1);
    mask->context->ecxt_param_list_info->params[0] = {0, true, PARAM_FLAG_CONST, type};
    AtEOXact_GUC(true, level);
    return mask;
  });
}

Datum apply_mask(FunctionCallInfo fcinfo) {
  if (fcinfo->flinfo->fn_extra == nullptr) fcinfo->flinfo->fn_extra = compile(fcinfo);
  const auto* mask = static_cast<const CompiledMask*>(fcinfo->flinfo->fn_extra);
  ParamExternData& value = mask->context->ecxt_param_list_info->params[0];
  value.value = PG_GETARG_DATUM(0);
  value.isnull = PG_ARGISNULL(0);
  // Of the settings that a role may change, immutable built-ins follow only these. Fixing all is ten times slower.
  const pg::Override<int> digits(extra_float_digits, 1);
  const pg::Override<int> bytes(bytea_output, BYTEA_OUTPUT_HEX);
  const pg::Override<bool> quotes(quote_all_identifiers, false);
  const int level = mask->calls_user_function ? analysis::fix_settings_for_masks() : 0;
  return pg::call([&] {
    const Datum masked = ExecEvalExpr(mask->expression, mask->context, &fcinfo->isnull);
    if (level != 0) AtEOXact_GUC(true, level);
    return masked;
  });
}

}  // namespace
}  // namespace copilot_guard::api

COPILOT_GUARD_FUNCTION(copilot_guard_mask) {
  using namespace copilot_guard;
  if (!session::current.guard || !session::nested() || PG_ARGISNULL(1)) {
    throw pg::Error(ERRCODE_INSUFFICIENT_PRIVILEGE, "copilot_guard: only the guard itself applies a mask");
  }
  const pg::Override<bool> quiet(session::statement.withholds_messages, true);
  try {
    return api::apply_mask(fcinfo);
  } catch (const pg::ServerError&) {
    pg::call(session::rethrow_without_values);
    throw;
  }
}

COPILOT_GUARD_FUNCTION(copilot_guard_check_mask) {
  using namespace copilot_guard;
  const auto relation = pg::relation_facts(PG_GETARG_OID(0));
  const std::string name = NameStr(*PG_GETARG_NAME(1));
  const std::vector<pg::ColumnFacts> columns = relation ? relation->columns : std::vector<pg::ColumnFacts>{};
  const auto column = std::ranges::find(columns, name, &pg::ColumnFacts::name);
  if (column == columns.end())
    throw pg::Error(ERRCODE_UNDEFINED_COLUMN, "copilot_guard: column \"" + name + "\" does not exist");
  const ErrorData* error = pg::attempt([&] {
    analysis::fix_settings_for_masks();
    analysis::parse_mask(pg::text_of(PG_GETARG_DATUM(2)), pg::base_type_of(column->type), column->collation);
  });
  if (error == nullptr) PG_RETURN_VOID();
  throw pg::Error(ERRCODE_INVALID_PARAMETER_VALUE,
                  "copilot_guard: the mask of column \"" + name + "\" is not valid: " + error->message,
                  "A mask is one IMMUTABLE expression over VALUE, as in a domain's check. Give your own functions, "
                  "operators and types with their schema.");
}

COPILOT_GUARD_FUNCTION(copilot_guard_treatments) {
  using namespace copilot_guard;
  const session::GuardPtr guard = session::guard_for(PG_GETARG_OID(1));
  analysis::Facts facts(guard->knowledge);
  const std::vector<analysis::Replacement>& replacements = analysis::replacements_of(facts, PG_GETARG_OID(0));
  pg::ResultRows rows(fcinfo);
  for (const analysis::Replacement& one : replacements) {
    if (one.column.name.empty()) continue;
    rows.add([&]() -> pg::Row {
      return {pg::name_datum(one.column.name), pg::text_datum(name_of(one.stated)),
              pg::text_datum(name_of(one.treatment)),
              one.problem.empty() ? std::nullopt : std::optional(pg::text_datum(one.problem))};
    });
  }
  return 0;
}
