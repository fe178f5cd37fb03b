// check_query, column_lineage and function_refusal.
#include <nlohmann/json.hpp>

#include "api/dry_run.hpp"
#include "pg/datum.hpp"
#include "pg/encoding.hpp"
#include "pg/result_rows.hpp"
#include "rules/functions.hpp"
#include "session/guard.hpp"

namespace copilot_guard::api {
namespace {

using Json = nlohmann::json;

Json to_json(const analysis::Names& names) {
  Json array = Json::array();
  for (const std::string& name : names) array.push_back(pg::to_utf8(name));
  return array;
}

Json to_json(const DryRun& run) {
  Json violations = Json::array();
  for (const rules::Violation& violation : run.violations) {
    violations.push_back({{"rule", name_of(violation.rule)},
                          {"object", violation.object.empty() ? Json() : Json(pg::to_utf8(violation.object))},
                          {"message", pg::to_utf8(violation.message)},
                          {"sources", to_json(violation.sources)}});
  }
  Json masked = Json::array();
  for (const auto& [column, treatment] : run.masked)
    masked.push_back({{"column", pg::to_utf8(column)}, {"treatment", name_of(treatment)}});
  Json statements = Json::array();
  for (const rules::StatementKind kind : run.statements) statements.push_back(name_of(kind));
  return {{"allowed", run.violations.empty() && !run.error},
          {"violations", violations},
          {"statements", statements},
          {"relations", to_json(run.relations)},
          {"named_relations", to_json(run.named_relations)},
          {"columns", to_json(run.columns)},
          {"derived_columns", to_json(run.derived_columns)},
          {"masked", masked},
          {"unknown", to_json(run.unknown)},
          {"estimated_rows", run.estimated_rows ? Json(std::llround(std::min(*run.estimated_rows, 9e18))) : Json()},
          {"missing_privilege", run.missing_privilege ? Json(pg::to_utf8(*run.missing_privilege)) : Json()},
          {"error",
           run.error ? Json{{"sqlstate", run.error->sqlstate}, {"message", pg::to_utf8(run.error->message)}} : Json()}};
}

void list_columns(FunctionCallInfo fcinfo, Oid relation_oid, Oid role) {
  const session::GuardPtr guard = session::guard_for(role);
  analysis::Facts facts(guard->knowledge);
  const analysis::RelationLineage& relation = facts.relation(relation_oid);
  pg::ResultRows rows(fcinfo);
  for (AttrNumber number = 0; const analysis::ColumnLineage& column : relation.columns) {
    ++number;
    if (column.name.empty()) continue;
    analysis::Names restricted_by = column.origins.restricted_by;
    analysis::merge_into(restricted_by, relation.restricted_by);
    analysis::merge_into(restricted_by, relation.multiplied_by);
    const analysis::Origins origins = analysis::origins_of(facts, {{relation_oid, number}});
    rows.add([&]() -> pg::Row {
      return {pg::name_datum(column.name),
              BoolGetDatum(column.restricted() || relation.is_closed()),
              BoolGetDatum(column.released),
              pg::text_array_datum(restricted_by),
              pg::text_array_datum(origins.base_columns),
              pg::text_array_datum(relation.row_choice.restricted_by)};
    });
  }
}

}  // namespace
}  // namespace copilot_guard::api

COPILOT_GUARD_FUNCTION(copilot_guard_check_query) {
  using namespace copilot_guard;
  return pg::jsonb_datum(api::to_json(api::dry_run(pg::text_of(PG_GETARG_DATUM(0)), PG_GETARG_OID(1))).dump());
}

COPILOT_GUARD_FUNCTION(copilot_guard_column_lineage) {
  copilot_guard::api::list_columns(fcinfo, PG_GETARG_OID(0), PG_GETARG_OID(1));
  return 0;
}

COPILOT_GUARD_FUNCTION(copilot_guard_function_refusal) {
  using namespace copilot_guard;
  const session::GuardPtr guard = session::guard_for(PG_GETARG_OID(1));
  analysis::Facts facts(guard->knowledge);
  const auto refusal = rules::judge_function(facts.function(PG_GETARG_OID(0)));
  if (!refusal) PG_RETURN_NULL();
  return pg::text_datum(refusal->message);
}
