#include "policy/names.hpp"

#include "pg/catalog.hpp"
#include "pg/catalog_scan.hpp"
#include "pg/datum.hpp"
#include "policy/labels.hpp"

extern "C" {
#include "access/genam.h"
#include "access/heapam.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/index.h"
#include "catalog/namespace.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_type.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
}

namespace copilot_guard::policy {
namespace {

enum NameColumn : AttrNumber { kSchemaName = 1, kRelationName, kColumnName, kNameLabel };

bool takes_labels(char kind) {
  return kind == RELKIND_RELATION || kind == RELKIND_PARTITIONED_TABLE || kind == RELKIND_VIEW ||
         kind == RELKIND_MATVIEW || kind == RELKIND_FOREIGN_TABLE || kind == RELKIND_SEQUENCE;
}

// It looks again once it has the lock, as DROP EXTENSION may be what it waited for.
Oid lock_name_table(LOCKMODE mode) {
  const Oid table = own_table("_remembered");
  if (!OidIsValid(table)) return InvalidOid;
  return pg::call([&] {
    LockRelationOid(table, mode);
    return SearchSysCacheExists1(RELOID, table) ? table : InvalidOid;
  });
}

void check_layout(TupleDesc layout) {
  bool as_installed = layout->natts == kNameLabel;
  for (int index = 0; as_installed && index < layout->natts; ++index) {
    const Form_pg_attribute column = TupleDescAttr(layout, index);
    as_installed = column->attnotnull && column->atttypid == (index + 1 == kNameLabel ? TEXTOID : NAMEOID);
  }
  if (!as_installed) throw pg::Error(ERRCODE_DATA_CORRUPTED, "copilot_guard: table _remembered has been altered");
}

NamedLabel entry_in(const pg::CatalogRow& row) {
  check_layout(row.layout);
  const auto part = [&](AttrNumber column) -> std::string { return NameStr(*DatumGetName(row.value(column))); };
  return {{part(kSchemaName), part(kRelationName), part(kColumnName)}, row.text(kNameLabel)};
}

// By schema and relation; the caller looks at the column.
void scan_names(const ObjectName& name, const std::function<void(const pg::CatalogRow&)>& visit) {
  const Oid table = lock_name_table(AccessShareLock);
  if (!OidIsValid(table)) return;
  // This snapshot takes no predicate locks, by which two serializable migrations would fail each other.
  Snapshot snapshot = IsolationIsSerializable() ? SnapshotSelf : nullptr;
  if (name.schema.empty()) {
    pg::scan_catalog(table, InvalidOid, {}, visit, snapshot);
  } else {
    const Oid index = pg::call([&] { return get_relname_relid("_remembered_by_name", get_rel_namespace(table)); });
    const pg::CatalogKey schema{kSchemaName, F_NAMEEQ, pg::name_datum(name.schema)};
    const pg::CatalogKey relation{kRelationName, F_NAMEEQ, pg::name_datum(name.relation)};
    name.relation.empty() ? pg::scan_catalog(table, index, {schema}, visit, snapshot)
                          : pg::scan_catalog(table, index, {schema, relation}, visit, snapshot);
  }
  pg::call([&] { UnlockRelationOid(table, AccessShareLock); });
}

void add_to_indexes(Relation table, HeapTuple row) {
  const List* indexes = RelationGetIndexList(table);
  for (int number = 0; number < list_length(indexes); ++number) {
    Relation index = index_open(list_nth_oid(indexes, number), RowExclusiveLock);
    IndexInfo* info = BuildIndexInfo(index);
    if (info->ii_Expressions != NIL || info->ii_Predicate != NIL) elog(ERROR, "_remembered takes only plain indexes");
    std::array<Datum, INDEX_MAX_KEYS> values{};
    std::array<bool, INDEX_MAX_KEYS> nulls{};
    for (int key = 0; key < info->ii_NumIndexAttrs; ++key)
      values[key] = heap_getattr(row, info->ii_IndexAttrNumbers[key], RelationGetDescr(table), &nulls[key]);
    if (info->ii_ReadyForInserts)
      index_insert(index, values.data(), nulls.data(), &row->t_self, table, UNIQUE_CHECK_NO, false, info);
    index_close(index, NoLock);
  }
}

}  // namespace

std::string ObjectName::quoted() const {
  std::string text = pg::quoted_identifier(schema);
  for (const std::string* part : {&relation, &column}) {
    if (!part->empty()) text += "." + pg::quoted_identifier(*part);
  }
  return text;
}

std::optional<ObjectName> name_of(const ObjectAddress& object) {
  struct Parts {
    const char* schema;
    const char* relation;
    const char* column;
  };
  const Parts parts = pg::call([&]() -> Parts {
    const Oid id = object.objectId;
    if (object.classId == NamespaceRelationId) return {get_namespace_name(id), "", ""};
    if (object.classId != RelationRelationId || !takes_labels(get_rel_relkind(id))) return {};
    const auto number = static_cast<AttrNumber>(object.objectSubId);
    const bool is_gone = number != 0 && !OidIsValid(get_atttype(id, number));
    const char* column = number == 0 || is_gone ? "" : get_attname(id, number, true);
    return is_gone ? Parts{} : Parts{get_namespace_name(get_rel_namespace(id)), get_rel_name(id), column};
  });
  if (parts.schema == nullptr || parts.relation == nullptr || parts.column == nullptr) return std::nullopt;
  if (std::string_view(parts.schema).starts_with("pg_")) return std::nullopt;
  return ObjectName{parts.schema, parts.relation, parts.column};
}

std::optional<ObjectName> name_of_open(Oid relation) {
  const auto [schema, name] = pg::call([&]() -> std::pair<const char*, const char*> {
    Relation entry = RelationIdGetRelation(relation);
    if (entry == nullptr) return {};
    const bool counts = takes_labels(entry->rd_rel->relkind) && entry->rd_rel->relpersistence != RELPERSISTENCE_TEMP;
    const char* own = counts ? pstrdup(RelationGetRelationName(entry)) : nullptr;
    const Oid schema_oid = RelationGetNamespace(entry);
    RelationClose(entry);
    return {counts ? get_namespace_name(schema_oid) : nullptr, own};
  });
  return schema != nullptr ? std::optional(ObjectName{schema, name}) : std::nullopt;
}

std::optional<ObjectAddress> holder_of(const ObjectName& name) {
  const ObjectAddress holder = pg::call([&]() -> ObjectAddress {
    const Oid schema = get_namespace_oid(name.schema.c_str(), true);
    if (name.relation.empty()) return {NamespaceRelationId, schema, 0};
    const Oid relation = get_relname_relid(name.relation.c_str(), schema);
    const char kind = get_rel_relkind(relation);
    if (!takes_labels(kind)) return {};
    if (name.column.empty()) return {RelationRelationId, relation, 0};
    const AttrNumber number = get_attnum(relation, name.column.c_str());
    return {RelationRelationId, number > 0 && kind != RELKIND_SEQUENCE ? relation : InvalidOid, number};
  });
  return OidIsValid(holder.objectId) ? std::optional(holder) : std::nullopt;
}

void remember(const NamedLabel& entry) {
  forget(entry.name);
  const Oid id = lock_name_table(RowExclusiveLock);
  if (!OidIsValid(id)) return;
  Relation table = pg::call([&] { return table_open(id, NoLock); });
  check_layout(RelationGetDescr(table));
  std::array values{pg::name_datum(entry.name.schema), pg::name_datum(entry.name.relation),
                    pg::name_datum(entry.name.column), pg::text_datum(entry.label)};
  std::array<bool, kNameLabel> nulls{};
  pg::call([&] {
    HeapTuple row = heap_form_tuple(RelationGetDescr(table), values.data(), nulls.data());
    // A subscriber has its own schema, and may lack this table, which would stop its replication.
    heap_insert(table, row, GetCurrentCommandId(true), HEAP_INSERT_NO_LOGICAL, nullptr);
    add_to_indexes(table, row);
    table_close(table, NoLock);
    CommandCounterIncrement();
  });
}

bool forget(const ObjectName& name) {
  bool found = false;
  scan_names(name, [&](const pg::CatalogRow& row) {
    if (entry_in(row).name != name) return;
    found = true;
    pg::call([&] {
      Relation table = table_open(row.tuple->t_tableOid, RowExclusiveLock);
      // It can only fail where another transaction has been first.
      TM_FailureData failure;
      heap_delete(table, &row.tuple->t_self, GetCurrentCommandId(true), nullptr, true, &failure, false);
      table_close(table, NoLock);
    });
  });
  if (found) pg::call(CommandCounterIncrement);
  return found;
}

std::vector<NamedLabel> remembered_within(const ObjectName& name) {
  std::vector<NamedLabel> entries;
  scan_names(name, [&](const pg::CatalogRow& row) {
    NamedLabel entry = entry_in(row);
    if (name.column.empty() || entry.name.column == name.column) entries.push_back(std::move(entry));
  });
  return entries;
}

Oid own_table(const char* name) {
  static Oid last_confirmed = InvalidOid;
  return pg::call([&] {
    const Oid table = get_relname_relid(name, get_namespace_oid(kOwnSchema, true));
    if (!OidIsValid(table) || table == last_confirmed) return table;
    return OidIsValid(getExtensionOfObject(RelationRelationId, table)) ? last_confirmed = table : InvalidOid;
  });
}

}  // namespace copilot_guard::policy
