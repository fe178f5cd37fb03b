// One step of lineage, for the report's drawings: what a view, a generated column or a function reads directly.
#include <set>
#include <tuple>

#include "analysis/function_body.hpp"
#include "analysis/usage.hpp"
#include "api/as_role.hpp"
#include "pg/catalog.hpp"
#include "pg/datum.hpp"
#include "pg/result_rows.hpp"

extern "C" {
#include "catalog/pg_class.h"
#include "utils/guc.h"
}

namespace copilot_guard::api {
namespace {

// The output, or 0 for the rows; whether the source is a function; the source; and its column.
using FlowInputs = std::set<std::tuple<AttrNumber, bool, Oid, AttrNumber>>;

void add_inputs(FlowInputs& inputs, AttrNumber output, const analysis::Usage& usage) {
  constexpr AttrNumber kNoColumn = -1;
  for (const Oid relation : usage.relations) inputs.emplace(output, false, relation, kNoColumn);
  for (const analysis::ColumnUse& use : usage.columns) inputs.emplace(output, false, use.relation, use.number);
  for (const analysis::Call& call : usage.calls) {
    if (!pg::is_built_in(call.function)) inputs.emplace(output, true, call.function, kNoColumn);
  }
}

void add_inputs_of_relation(FlowInputs& inputs, Oid relation) {
  const auto stated = pg::relation_facts(relation);
  if (!stated) return;
  const bool is_view = stated->kind == RELKIND_VIEW || stated->kind == RELKIND_MATVIEW;
  const Query* definition = is_view ? pg::view_definition(relation) : nullptr;
  if (definition != nullptr) add_inputs(inputs, 0, analysis::row_choice_of(definition, {}).clauses);
  for (AttrNumber number = 1; const pg::ColumnFacts& column : stated->columns) {
    if (definition != nullptr) {
      add_inputs(inputs, number, analysis::usage_of_output(definition, number));
    } else if (column.generated) {
      add_inputs(inputs, number, analysis::usage_of_expression(pg::generation_expression(relation, number), relation));
    }
    ++number;
  }
}

void add_inputs_of_function(FlowInputs& inputs, Oid function, Oid owner, const char* search_path) {
  // Reading a constant can run a domain's check, which must not get the caller's rights.
  const AsRole as_owner(owner);
  pg::call([&] {
    set_config_option("search_path", search_path, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_LOCAL, true, 0, false);
  });
  const auto add_statement = [&](const Query* statement) {
    if (statement->commandType == CMD_SELECT) add_inputs(inputs, 0, analysis::usage_of_statement(statement));
  };
  analysis::read_function_body(function, nullptr, {add_statement, [](const std::string& /*reason*/) {}});
}

// What cannot be read, such as a body that names a missing table, gives the inputs found until then.
Datum list_inputs(FunctionCallInfo fcinfo, const std::function<void(FlowInputs&)>& find) {
  FlowInputs inputs;
  pg::attempt([&] { find(inputs); });
  pg::ResultRows rows(fcinfo);
  for (const auto& input : inputs) {
    rows.add([&]() -> pg::Row {
      const auto [output, is_function, source, column] = input;
      return {Int16GetDatum(output), BoolGetDatum(is_function), ObjectIdGetDatum(source), Int16GetDatum(column)};
    });
  }
  return 0;
}

}  // namespace
}  // namespace copilot_guard::api

COPILOT_GUARD_FUNCTION(copilot_guard_relation_inputs) {
  using namespace copilot_guard;
  return api::list_inputs(fcinfo, [&](auto& inputs) { api::add_inputs_of_relation(inputs, PG_GETARG_OID(0)); });
}

COPILOT_GUARD_FUNCTION(copilot_guard_function_inputs) {
  using namespace copilot_guard;
  return api::list_inputs(fcinfo, [&](auto& inputs) {
    api::add_inputs_of_function(inputs, PG_GETARG_OID(0), PG_GETARG_OID(1), pg::text_of(PG_GETARG_DATUM(2)));
  });
}
