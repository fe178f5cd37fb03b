#include "policy/labels.hpp"

#include "pg/catalog.hpp"
#include "pg/catalog_scan.hpp"
#include "pg/transcode.hpp"
#include "policy/names.hpp"

extern "C" {
#include "catalog/dependency.h"
#include "catalog/indexing.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_class.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_seclabel.h"
#include "commands/seclabel.h"
#include "utils/fmgroids.h"
#include "utils/json.h"
#include "utils/lsyscache.h"
}

namespace copilot_guard::policy {

const LabelSet* supposed_labels = nullptr;

namespace {

Label label_from(const char* text, Label strictest) {
  if (text == nullptr) return Label::none;
  const std::string_view word = text;
  if (word == "restricted") return Label::restricted;
  if (word == "allowed") return Label::allowed;
  if (word == "trusted") return Label::trusted;
  if (word == "denied") return Label::denied;
  return strictest;
}

std::map<int, std::string> supposed_labels_of(Oid catalog, Oid object) {
  const auto found = supposed_labels->find({catalog, object});
  return found != supposed_labels->end() ? found->second : std::map<int, std::string>{};
}

const char* label_text(Oid catalog, Oid object) {
  if (supposed_labels != nullptr && catalog != AuthIdRelationId) {
    const auto found = supposed_labels->find({catalog, object});
    return found != supposed_labels->end() ? found->second.begin()->second.c_str() : nullptr;
  }
  const ObjectAddress address{catalog, object, 0};
  return pg::call([&] { return GetSecurityLabel(&address, kProvider); });
}

[[noreturn]] void reject(const std::string& message, const std::string& hint = {}) {
  throw pg::Error(ERRCODE_INVALID_PARAMETER_VALUE, "copilot_guard: " + message, hint);
}

[[noreturn]] void reject_word(const char* label, const std::string& kind, const std::string& choices) {
  reject("\"" + std::string(label) + "\" is not a label for " + kind + "; use " + choices);
}

void require_superuser(const std::string& action) {
  if (!pg::call(superuser))
    throw pg::Error(ERRCODE_INSUFFICIENT_PRIVILEGE, "copilot_guard: only a superuser can " + action);
}

// A lost restriction would go unnoticed after a restore.
void require_dumped(const ObjectAddress& object, const std::string& list) {
  const bool public_schema = object.classId == NamespaceRelationId && object.objectId == PG_PUBLIC_NAMESPACE;
  const bool built_in = pg::is_built_in(object.objectId) && !(public_schema && pg::dumps_public_schema_labels);
  if (built_in || OidIsValid(pg::call([&] { return getExtensionOfObject(object.classId, object.objectId); }))) {
    reject("dumps lose the labels of built-in and extension objects; use the policy key \"" + list + "\" instead");
  }
}

void check_role_label(Oid role, const char* label) {
  require_superuser("guard or unguard a role");
  if (label == nullptr) return;
  if (pg::call([&] { return superuser_arg(role); })) {
    reject("a superuser cannot be guarded", "Give the model a role of its own.");
  }
  try {
    parse_policy(label);
  } catch (const InvalidPolicy& error) {
    reject(error.what());
  }
}

void check_function_label(const ObjectAddress& function, const char* label) {
  switch (label_from(label, Label::restricted)) {
    case Label::allowed:
    case Label::trusted:
      return require_superuser("mark a function as allowed or trusted");
    case Label::denied:
      return require_dumped(function, "deny_functions");
    default:
      reject_word(label, "a function", "'allowed', 'trusted' or 'denied'");
  }
}

void check_column_label(const ObjectAddress& column, const char* label) {
  if (column.objectSubId < 0) reject("a system column cannot be labelled");
  const pg::RelationFacts relation = pg::relation_facts(column.objectId).value();
  if (relation.kind == RELKIND_COMPOSITE_TYPE) {
    reject("a field of a composite type cannot be labelled; restrict the columns that have this type");
  }
  const Label value = read_data_label(label).word;
  if (value == Label::restricted) return require_dumped(column, "deny_relations");
  if (value != Label::allowed) reject_word(label, "a column", "'restricted' or 'allowed'");
  if (relation.kind != RELKIND_VIEW && relation.kind != RELKIND_MATVIEW &&
      !relation.columns.at(column.objectSubId - 1).generated) {
    reject("only a column of a view or materialized view, or a generated column, can be labelled 'allowed'",
           "To lift a restriction, call copilot_guard.unrestrict_column.");
  }
}

void add_restriction(DataLabel& label, const std::string& text) {
  std::optional<Restriction> both = stored_data_label(text.c_str()).restriction;
  if (label.word == Label::restricted) tighten(both, label.restriction);
  label = {Label::restricted, both.value()};
}

// Two transactions can give an object a name between them, as when one creates it in a schema that the other renames.
// Neither then sees that it needs the name's label.
void add_remembered(Oid relation, std::map<int, DataLabel>& labels) {
  const std::optional<ObjectName> name = name_of({RelationRelationId, relation, 0});
  if (!name) return;
  for (const NamedLabel& entry : remembered_within(*name)) {
    if (const auto holder = holder_of(entry.name)) add_restriction(labels[holder->objectSubId], entry.label);
  }
}

}  // namespace

DataLabel read_data_label(const char* text) {
  if (text == nullptr || text[strspn(text, " \t\r\n")] != '{') return {label_from(text, Label::none)};
  try {
    return {Label::restricted, parse_restriction(pg::transcode_to_utf8(text))};
  } catch (const InvalidPolicy& error) {
    reject(error.what());
  }
}

DataLabel stored_data_label(const char* text) {
  try {
    const DataLabel label = read_data_label(text);
    return label.word == Label::allowed ? label : DataLabel{Label::restricted, label.restriction};
  } catch (const pg::Error&) {
    return {Label::restricted};
  }
}

std::string label_for(const Restriction& restriction) {
  std::string json;
  // In the order of jsonb, as restrict_column writes them.
  for (const auto& [key, utf8] : {std::pair<const char*, std::string>{"mask", restriction.mask},
                                  {"class", restriction.class_name},
                                  {"until", restriction.ends_at_refresh ? "refresh" : ""},
                                  {"mask_use", restriction.mask_is_free ? "any" : ""}}) {
    if (utf8.empty()) continue;
    const std::string value = pg::transcode_from_utf8(utf8);
    json += json.empty() ? "{\"" : ", \"";
    json += std::string(key) + "\": " + pg::call([text = value.c_str()] {
              StringInfo quoted = makeStringInfo();
              escape_json(quoted, text);
              return quoted->data;
            });
  }
  return json.empty() ? "restricted" : json + "}";
}

void tighten(std::optional<Restriction>& restriction, const Restriction& other) {
  if (!restriction) restriction = other;
  if (restriction->class_name != other.class_name) *restriction = {"", "", false, restriction->ends_at_refresh};
  if (restriction->mask != other.mask) restriction->mask.clear();
  restriction->mask_is_free = restriction->mask_is_free && other.mask_is_free && !restriction->mask.empty();
  restriction->ends_at_refresh = restriction->ends_at_refresh && other.ends_at_refresh;
}

std::map<int, std::string> stored_labels(Oid catalog, Oid object) {
  if (supposed_labels != nullptr) return supposed_labels_of(catalog, object);
  std::map<int, std::string> labels;
  pg::scan_catalog(SecLabelRelationId, SecLabelObjectIndexId,
                   {{Anum_pg_seclabel_objoid, F_OIDEQ, object}, {Anum_pg_seclabel_classoid, F_OIDEQ, catalog}},
                   [&](const pg::CatalogRow& row) {
                     if (std::string_view(row.text(Anum_pg_seclabel_provider)) != kProvider) return;
                     labels[DatumGetInt32(row.value(Anum_pg_seclabel_objsubid))] = row.text(Anum_pg_seclabel_label);
                   });
  return labels;
}

std::map<int, DataLabel> relation_labels(Oid relation) {
  std::map<int, DataLabel> labels;
  for (const auto& [number, text] : stored_labels(RelationRelationId, relation))
    labels[number] = stored_data_label(text.c_str());
  if (!pg::is_built_in(relation)) add_remembered(relation, labels);
  return labels;
}

std::vector<Oid> labelled_objects(Oid catalog) {
  std::vector<Oid> objects;
  if (supposed_labels != nullptr) {
    for (const auto& [object, labels] : *supposed_labels) {
      if (object.first == catalog) objects.push_back(object.second);
    }
    return objects;
  }
  pg::scan_catalog(SecLabelRelationId, InvalidOid, {{Anum_pg_seclabel_classoid, F_OIDEQ, catalog}},
                   [&](const pg::CatalogRow& row) {
                     if (std::string_view(row.text(Anum_pg_seclabel_provider)) != kProvider) return;
                     objects.push_back(DatumGetObjectId(row.value(Anum_pg_seclabel_objoid)));
                   });
  return objects;
}

DataLabel schema_label(Oid schema) {
  const char* text = label_text(NamespaceRelationId, schema);
  return text != nullptr ? DataLabel{Label::restricted, stored_data_label(text).restriction} : DataLabel{};
}

Label function_label(Oid function) {
  const Label label = label_from(label_text(ProcedureRelationId, function), Label::denied);
  return label == Label::restricted ? Label::denied : label;
}

std::optional<std::string> role_label(Oid role) {
  const pg::ScratchMemory scratch;
  const char* label = label_text(AuthIdRelationId, role);
  return label != nullptr ? std::optional<std::string>(label) : std::nullopt;
}

Policy stored_policy(const std::string& label) {
  try {
    return parse_policy(label);
  } catch (const InvalidPolicy& error) {
    throw pg::Error(ERRCODE_INSUFFICIENT_PRIVILEGE,
                    std::string("copilot_guard: the role's stored policy cannot be read: ") + error.what(),
                    "A superuser must unguard the role and guard it again.");
  }
}

void check_label(const ObjectAddress& object, const char* label) {
  if (object.classId == AuthIdRelationId) return check_role_label(object.objectId, label);
  if (label == nullptr) return;
  if (object.classId == ProcedureRelationId) return check_function_label(object, label);
  if (object.classId != RelationRelationId && object.classId != NamespaceRelationId) {
    reject("only roles, schemas, tables, views, columns and functions can be labelled");
  }
  if (read_data_label(label).restriction.ends_at_refresh &&
      pg::call([&] { return get_rel_relkind(object.objectId); }) != RELKIND_MATVIEW) {
    reject("only a materialized view and its columns can be restricted until a refresh");
  }
  if (object.objectSubId != 0) return check_column_label(object, label);
  const DataLabel whole = read_data_label(label);
  if (whole.word != Label::restricted) reject_word(label, "a table, view or schema", "'restricted'");
  if (!whole.restriction.mask.empty()) reject("only a column can have a mask");
  require_dumped(object, "deny_relations");
}

}  // namespace copilot_guard::policy
