// check_query, column_lineage and function_refusal.
#include <nlohmann/json.hpp>

#include "api/dry_run.hpp"
#include "pg/datum.hpp"
#include "pg/encoding.hpp"
#include "pg/result_rows.hpp"
#include "policy/labels.hpp"

namespace copilot_guard::api {
namespace {

using Json = nlohmann::json;

Json to_json(const rules::Names& names) {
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
  Json statements = Json::array();
  for (const rules::StatementKind kind : run.statements) statements.push_back(name_of(kind));
  return {{"allowed", run.violations.empty() && !run.error},
          {"violations", violations},
          {"statements", statements},
          {"relations", to_json(run.relations)},
          {"named_relations", to_json(run.named_relations)},
          {"columns", to_json(run.columns)},
          {"derived_columns", to_json(run.derived_columns)},
          {"unknown", to_json(run.unknown)},
          {"estimated_rows", run.estimated_rows ? Json(std::llround(std::min(*run.estimated_rows, 9e18))) : Json()},
          {"missing_privilege", run.missing_privilege ? Json(pg::to_utf8(*run.missing_privilege)) : Json()},
          {"error",
           run.error ? Json{{"sqlstate", run.error->sqlstate}, {"message", pg::to_utf8(run.error->message)}} : Json()}};
}

rules::Judge& judge_for(Oid role) {
  // An audit asks about one role relation after relation, and the judge's caches last as long as its policy does.
  static struct {
    Oid role = InvalidOid;
    std::uint64_t version = 0;
    std::shared_ptr<const policy::Policy> policy;
  } last;
  if (last.role != role || last.version != policy::policy_version) {
    last = {role, policy::policy_version, policy::role_policy_or_default(role)};
  }
  return rules::Judge::of(last.policy);
}

void list_columns(FunctionCallInfo fcinfo, Oid relation_oid, Oid role) {
  rules::Lineage& lineage = judge_for(role).lineage();
  const rules::RelationLineage& relation = lineage.relation(relation_oid);
  pg::ResultRows rows(fcinfo);
  for (AttrNumber number = 0; const rules::ColumnLineage& column : relation.columns) {
    ++number;
    if (column.name.empty()) continue;
    rules::Names restricted_by = column.origins.restricted_by;
    rules::merge_into(restricted_by, relation.restricted_by);
    const rules::Origins origins = lineage.origins_of({{relation_oid, number}});
    rows.add([&]() -> pg::Row {
      return {pg::name_datum(column.name),
              BoolGetDatum(column.restricted() || !relation.restricted_by.empty()),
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
  const auto refusal = api::judge_for(PG_GETARG_OID(1)).functions().profile(PG_GETARG_OID(0)).refusal;
  if (!refusal) PG_RETURN_NULL();
  return pg::text_datum(refusal->message);
}
