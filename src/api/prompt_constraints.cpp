#include "api/prompt_constraints.hpp"

#include <algorithm>
#include <set>
#include <span>

#include "analysis/usage.hpp"
#include "pg/catalog_scan.hpp"
#include "pg/datum.hpp"
#include "pg/transcode.hpp"

extern "C" {
#include "catalog/pg_attribute.h"
#include "catalog/pg_class.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_enum.h"
#include "catalog/pg_index.h"
#include "catalog/pg_type.h"
#include "storage/lmgr.h"
#include "utils/array.h"
#include "utils/fmgroids.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
}

namespace copilot_guard::api {
namespace {

using ColumnNumbers = std::span<const int16>;

ColumnNumbers numbers_in(Datum stored) {
  ArrayType* array = pg::call([&] { return DatumGetArrayTypeP(stored); });
  return {reinterpret_cast<const int16*>(ARR_DATA_PTR(array)), static_cast<std::size_t>(ARR_DIMS(array)[0])};
}

// The columns of a key. It is empty unless the role may read each, as itself or as a pseudonym.
struct Key {
  std::string columns;               // "(a, b)"
  std::vector<std::string> classes;  // by column, and empty for an open one
};

Key key_over(const Readable& relation, ColumnNumbers numbers) {
  Key key;
  for (const AttrNumber number : numbers) {
    const auto replaced = relation.replaced.find(number);
    const bool is_pseudonym =
        replaced != relation.replaced.end() && replaced->second.treatment == policy::Treatment::pseudonym;
    if (!relation.is_open(number) && !is_pseudonym) return {};
    key.columns.append(key.columns.empty() ? "(" : ", ").append(relation.columns.at(number));
    key.classes.push_back(is_pseudonym ? replaced->second.class_name : "");
  }
  key.columns += ")";
  return key;
}

struct TypeLayer {
  Oid beneath;  // a domain's base type, or else InvalidOid
  bool is_not_null;
};

TypeLayer layer_of(Oid type) {
  return pg::call([&] {
    HeapTuple row = SearchSysCache1(TYPEOID, ObjectIdGetDatum(type));
    if (row == nullptr) return TypeLayer{InvalidOid, false};
    const auto* form = reinterpret_cast<Form_pg_type>(GETSTRUCT(row));
    const TypeLayer layer{form->typbasetype, form->typnotnull};
    ReleaseSysCache(row);
    return layer;
  });
}

// The server locks a relation to write out an expression over it. This does not wait, and keeps no lock.
const char* written_out(const char* tree, Oid relation) {
  const Datum stored = pg::text_datum(tree);
  const Datum written = pg::call([&]() -> Datum {
    if (OidIsValid(relation) && !ConditionalLockRelationOid(relation, AccessShareLock)) return 0;
    const bool exists = !OidIsValid(relation) || SearchSysCacheExists1(RELOID, ObjectIdGetDatum(relation));
    const Datum text =
        exists ? DirectFunctionCall3(pg_get_expr_ext, stored, ObjectIdGetDatum(relation), BoolGetDatum(true)) : 0;
    if (OidIsValid(relation)) UnlockRelationOid(relation, AccessShareLock);
    return text;
  });
  return written != 0 ? pg::text_of(written) : nullptr;
}

class ConstraintReader {
 public:
  ConstraintReader(const Readable& relation, const Surroundings& surroundings, text::RelationDescription& description)
      : relation_(relation), surroundings_(surroundings), description_(description) {
    auto described = description.columns.begin();
    for (const auto& [number, name] : relation.columns) columns_[number] = &*described++;
  }

  void read() {
    const auto scan = [&](Oid catalog, Oid index, AttrNumber column,
                          void (ConstraintReader::*visit)(const pg::CatalogRow&)) {
      pg::scan_catalog(catalog, index, {{column, F_OIDEQ, ObjectIdGetDatum(relation_.oid)}},
                       [&](const pg::CatalogRow& row) { (this->*visit)(row); });
    };
    scan(AttributeRelationId, AttributeRelidNumIndexId, Anum_pg_attribute_attrelid, &ConstraintReader::add_column);
    scan(ConstraintRelationId, ConstraintRelidTypidNameIndexId, Anum_pg_constraint_conrelid,
         &ConstraintReader::add_constraint);
    scan(IndexRelationId, IndexIndrelidIndexId, Anum_pg_index_indrelid, &ConstraintReader::add_index);
    for (const auto& [rank, key] : keys_) description_.keys.push_back(pg::transcode_to_utf8(key));
    description_.constraints.assign(conditions_.begin(), conditions_.end());
  }

 private:
  enum class Rank : std::uint8_t { primary, unique, foreign };

  void add_column(const pg::CatalogRow& row) {
    const auto* stated = row.form<Form_pg_attribute>();
    if (!relation_.is_open(stated->attnum)) return;
    text::ColumnDescription& column = *columns_.at(stated->attnum);
    column.is_not_null = stated->attnotnull;
    if (pg::is_built_in(stated->atttypid)) return;
    // An outer join in a view gives NULL whatever the domain says.
    const bool is_derived = relation_.kind == RELKIND_VIEW || relation_.kind == RELKIND_MATVIEW;
    Oid type = stated->atttypid;
    for (TypeLayer layer = layer_of(type); OidIsValid(layer.beneath); layer = layer_of(type = layer.beneath)) {
      column.is_not_null |= layer.is_not_null && !is_derived;
      pg::scan_catalog(ConstraintRelationId, ConstraintTypidIndexId, {{Anum_pg_constraint_contypid, F_OIDEQ, type}},
                       [&](const pg::CatalogRow& check) { add_check(check, column.name); });
    }
    const Oid element = pg::call([&] { return get_element_type(type); });
    add_labels(OidIsValid(element) ? pg::base_type_of(element) : type, column);
  }

  void add_labels(Oid type, text::ColumnDescription& column) const {
    std::map<float, std::string> labels;
    pg::scan_catalog(EnumRelationId, EnumTypIdSortOrderIndexId, {{Anum_pg_enum_enumtypid, F_OIDEQ, type}},
                     [&](const pg::CatalogRow& row) {
                       const auto* label = row.form<Form_pg_enum>();
                       labels[label->enumsortorder] = NameStr(label->enumlabel);
                     });
    for (const auto& [place, label] : labels) {
      const bool is_canary = surroundings_.canaries.found_in(label);
      column.has_all_labels &= !is_canary;
      if (!is_canary) column.labels.push_back(pg::transcode_to_utf8(label));
    }
  }

  void add_constraint(const pg::CatalogRow& row) {
    const char kind = row.form<Form_pg_constraint>()->contype;
    add_check(row, {});
    if (kind != CONSTRAINT_PRIMARY && kind != CONSTRAINT_UNIQUE && kind != CONSTRAINT_FOREIGN) return;
    const ColumnNumbers numbers = numbers_in(row.value(Anum_pg_constraint_conkey));
    const Key key = key_over(relation_, numbers);
    if (key.columns.empty()) return;
    if (kind == CONSTRAINT_FOREIGN) return add_foreign_key(row, key, numbers);
    if (kind == CONSTRAINT_UNIQUE) return static_cast<void>(keys_.emplace(Rank::unique, "UNIQUE " + key.columns));
    keys_.emplace(Rank::primary, "PRIMARY KEY " + key.columns);
    // The key says as much.
    for (const AttrNumber number : numbers) columns_.at(number)->is_not_null = false;
  }

  void add_foreign_key(const pg::CatalogRow& row, const Key& key, ColumnNumbers numbers) {
    const auto* constraint = row.form<Form_pg_constraint>();
    // The server copies a foreign key for each partition of its target.
    if (OidIsValid(constraint->conparentid) && pg::call([&] { return get_rel_relispartition(constraint->confrelid); }))
      return;
    const Readable& target = surroundings_.readable(constraint->confrelid);
    const Key referenced = key_over(target, numbers_in(row.value(Anum_pg_constraint_confkey)));
    // Any other join would be refused.
    if (referenced.classes != key.classes) return;
    keys_.emplace(Rank::foreign,
                  "FOREIGN KEY " + key.columns + " REFERENCES " + target.name + " " + referenced.columns);
    if (numbers.size() == 1) columns_.at(numbers[0])->references = pg::transcode_to_utf8(target.name);
  }

  // One that is NOT VALID or NO INHERIT says nothing of some rows. `column` is given for a domain's check.
  void add_check(const pg::CatalogRow& row, std::string_view column) {
    const auto* constraint = row.form<Form_pg_constraint>();
    if (constraint->contype != CONSTRAINT_CHECK || !constraint->convalidated || constraint->connoinherit) return;
    const std::string text = expression(row.text(Anum_pg_constraint_conbin), constraint->conrelid);
    if (!text.empty()) conditions_.insert("CHECK (" + text::as_typed(text, column) + ")");
  }

  // A unique index is a key too, and a partial one for the rows that it covers.
  void add_index(const pg::CatalogRow& row) {
    const auto* index = row.form<Form_pg_index>();
    const ColumnNumbers numbers(index->indkey.values, index->indnkeyatts);
    if (!index->indisunique || index->indisprimary || !index->indisvalid ||
        !std::ranges::all_of(numbers, [&](AttrNumber number) { return relation_.is_open(number); })) {
      return;
    }
    const std::string key = "UNIQUE " + key_over(relation_, numbers).columns;
    const char* predicate = row.text(Anum_pg_index_indpred);
    if (predicate == nullptr) return static_cast<void>(keys_.emplace(Rank::unique, key));
    const std::string rows = expression(predicate, relation_.oid);
    if (!rows.empty()) conditions_.insert(pg::transcode_to_utf8(key) + " WHERE " + text::as_typed(rows));
  }

  // In UTF-8. Empty if it rests on anything but open columns.
  std::string expression(const char* tree, Oid relation) const {
    const auto* node = static_cast<const Node*>(pg::call([&] { return stringToNode(tree); }));
    const analysis::Usage usage = analysis::usage_of_expression(node, relation_.oid);
    const bool is_open =
        !usage.has_unknown_node &&
        std::ranges::all_of(usage.columns,
                            [&](const analysis::ColumnUse& use) { return relation_.is_open(use.number); }) &&
        std::ranges::all_of(usage.calls,
                            [&](const analysis::Call& call) { return surroundings_.is_inert(call.function); });
    const char* text = is_open ? written_out(tree, relation) : nullptr;
    return text == nullptr || surroundings_.canaries.found_in(text) ? "" : pg::transcode_to_utf8(text);
  }

  const Readable& relation_;
  const Surroundings& surroundings_;
  text::RelationDescription& description_;
  std::map<AttrNumber, text::ColumnDescription*> columns_;
  std::set<std::pair<Rank, std::string>> keys_;
  std::set<std::string> conditions_;
};

}  // namespace

void add_constraints(const Readable& relation, const Surroundings& surroundings,
                     text::RelationDescription& description) {
  ConstraintReader(relation, surroundings, description).read();
}

}  // namespace copilot_guard::api
