// What the policy commands ask: whether a label could be set, and what a role would get under other labels.
#include "api/column_access.hpp"
#include "pg/catalog_scan.hpp"
#include "pg/datum.hpp"
#include "pg/override.hpp"
#include "pg/result_rows.hpp"
#include "policy/labels.hpp"
#include "session/guard.hpp"

extern "C" {
#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
}

namespace copilot_guard::api {
namespace {

// Each label is four texts: its catalog, object and column number, and itself.
policy::LabelSet label_set_from(Datum array) {
  const std::vector<std::string_view> texts = pg::strings_in(array, TEXTARRAYOID);
  if (texts.size() % 4 != 0) throw pg::Error(ERRCODE_INVALID_PARAMETER_VALUE, "copilot_guard: a label has four parts");
  policy::LabelSet labels;
  for (auto text = texts.begin(); text != texts.end(); text += 4) {
    const auto number = [&](int index) { return static_cast<Oid>(std::stoul(std::string(text[index]))); };
    labels[{number(0), number(1)}][static_cast<int>(number(2))] = text[3];
  }
  return labels;
}

std::vector<Oid> relations_with_rows() {
  std::vector<Oid> relations;
  pg::scan_catalog(RelationRelationId, InvalidOid, {}, [&](const pg::CatalogRow& row) {
    const auto* relation = row.form<Form_pg_class>();
    const char kind = relation->relkind;
    const bool has_rows = kind == RELKIND_RELATION || kind == RELKIND_PARTITIONED_TABLE || kind == RELKIND_VIEW ||
                          kind == RELKIND_MATVIEW || kind == RELKIND_FOREIGN_TABLE;
    if (has_rows && !pg::is_built_in(relation->oid) && relation->relpersistence != RELPERSISTENCE_TEMP) {
      relations.push_back(relation->oid);
    }
  });
  return relations;
}

std::string detail_of(const ColumnReading& reading) {
  if (reading.treatment() == policy::Treatment::pseudonym) return reading.replacement->class_name;
  return reading.treatment() == policy::Treatment::mask ? reading.replacement->mask : "";
}

void add_treatments(analysis::Facts& facts, Oid role, Oid relation, pg::ResultRows& rows) {
  pg::check_interrupts_and_stack();
  const pg::ScratchMemory scratch;
  const auto stated = pg::relation_facts(relation);
  if (!stated || stated->schema == policy::kOwnSchema) return;
  const bool may_use_schema = pg::may_use_schema(role, stated->schema_oid);
  const auto count = static_cast<AttrNumber>(stated->columns.size());
  for (AttrNumber number = 1; number <= count; ++number) {
    const std::string& name = stated->columns[number - 1].name;
    if (name.empty()) continue;
    const ColumnReading reading = read_column(facts, relation, number);
    rows.add([&]() -> pg::Row {
      return {ObjectIdGetDatum(relation),
              Int32GetDatum(number),
              pg::name_datum(name),
              pg::text_datum(name_of(reading.treatment())),
              pg::utf8_field(detail_of(reading)),
              BoolGetDatum(may_use_schema && is_granted(role, relation, number)),
              pg::text_array_datum(reading.restricted_by),
              BoolGetDatum(reading.treatment() == policy::Treatment::mask && reading.replacement->mask_is_free)};
    });
  }
}

}  // namespace

COPILOT_GUARD_FUNCTION(copilot_guard_treatments_under) {
  // Its own guard would learn from the supposed labels.
  if (session::current.guard) {
    throw pg::Error(ERRCODE_INSUFFICIENT_PRIVILEGE, "copilot_guard: a guarded session cannot list treatments");
  }
  pg::ResultRows rows(fcinfo);
  if (PG_ARGISNULL(0)) return 0;
  const Oid role = PG_GETARG_OID(0);
  const auto knowledge = std::make_shared<analysis::Knowledge>(policy::stored_policy(
      PG_ARGISNULL(1) ? policy::role_label(role).value_or("{}") : pg::json_of(PG_GETARG_DATUM(1))));
  const policy::LabelSet labels = PG_ARGISNULL(2) ? policy::LabelSet{} : api::label_set_from(PG_GETARG_DATUM(2));
  const pg::Override<const policy::LabelSet*> supposed(policy::supposed_labels, PG_ARGISNULL(2) ? nullptr : &labels);
  analysis::Facts facts(knowledge);
  for (const Oid relation : api::relations_with_rows()) api::add_treatments(facts, role, relation, rows);
  return 0;
}

COPILOT_GUARD_FUNCTION(copilot_guard_check_label) {
  const ObjectAddress object{PG_GETARG_OID(0), PG_GETARG_OID(1), PG_GETARG_INT32(2)};
  const char* label = pg::text_of(PG_GETARG_DATUM(3));
  try {
    if (OidIsValid(object.objectId)) policy::check_label(object, label);
    policy::read_data_label(label);
  } catch (const pg::Error& error) {
    // Who plans need not be who applies.
    if (error.sqlstate != ERRCODE_INSUFFICIENT_PRIVILEGE) throw;
  }
  PG_RETURN_VOID();
}

}  // namespace copilot_guard::api
