#include "cli/replica/migration.hpp"

#include <fmt/core.h>

#include <utility>

#include "cli/replica/renames.hpp"
#include "cli/strings.hpp"

namespace copilot_guard::cli::replica {
namespace {

class Preparation : Migration {
 public:
  Preparation(const Migration& migration, const Dump& dump) : Migration(migration), dump_(dump) {}

  void run() {
    for (const std::string& statement : scope.missing_roles) target.run(statement);
    drop_obsolete();
    move_tables_and_types(target, changes);
    if (!changes.obsolete.empty() || !changes.moved.empty()) look_again();
    drop_and_rename_columns(target, changes, here_);
    if (!changes.dropped.empty() || !changes.renamed.empty()) look_again();
    drop_what_detaching_left();
    empty_tables();
    restore_lacking();
    for (const std::string& statement : last_drops_) target.run(statement);
    // What went with those, such as a view over a type that is made anew.
    if (!last_drops_.empty()) restore_lacking();
    for (const Object* object : lacking()) {
      if (object->entries.empty() && !waits_for_rows(*object)) target.run(object->create);
    }
    set_replica_identities();
    keep_what_was_the_targets();
  }

 private:
  void look_again() { here_ = read_inventory(target, scope.target_roles()); }

  std::vector<const Object*> lacking() const {
    const auto present = here_.by_title();
    std::vector<const Object*> found;
    for (const Object& object : source_.objects) {
      if (!present.contains(object.title())) found.push_back(&object);
    }
    return found;
  }

  // What belongs to an object goes before it. Types and what may hold them wait until no column needs them.
  void drop_obsolete() {
    std::vector<const Object*> types;
    for (auto object = before_.objects.rbegin(); object != before_.objects.rend(); ++object) {
      if (!changes.obsolete.contains(object->title())) continue;
      if (is_one_of(object->kind, {"type", "enum"})) {
        types.push_back(&*object);
      } else if (is_one_of(object->kind, {"schema", "extension", "collation"})) {
        last_drops_.push_back(object->drop);
      } else {
        target.run(object->drop);
      }
    }
    for (const Object* type : types) {
      const std::string aside = identifier(fmt::format("copilot_guard_dropped_{}", last_drops_.size()));
      target.run(fmt::format("ALTER TYPE {} RENAME TO {}", type->name, aside));
      last_drops_.push_back(fmt::format("DROP TYPE IF EXISTS {}.{} CASCADE", identifier(type->schema), aside));
    }
  }

  // A partition's indexes and keys have the names that the target chose. On its own it gets the source's.
  void drop_what_detaching_left() {
    const auto known = before_.by_handle();
    const auto wanted = source_.by_title();
    for (const Object& object : here_.objects) {
      if (!is_one_of(object.kind, {"index", "constraint", "foreign key"})) continue;
      if (!known.contains(object.handle) && !wanted.contains(object.title())) target.run(object.drop);
    }
  }

  // A foreign key forbids TRUNCATE, and old rows may fail a NOT VALID check. Both come back with the other constraints.
  void empty_tables() {
    const auto wanted = source_.by_title();
    for (const Object& object : here_.objects) {
      const bool is_unvalidated = object.kind == "check" && object.create.ends_with(" NOT VALID");
      if (is_unvalidated && !changes.to_copy.empty() && wanted.contains(object.title())) target.run(object.drop);
    }
    const auto present = here_.by_place();
    std::set<std::string> tables;
    for (const Oid& oid : changes.to_copy) {
      if (present.contains(source_.relation(oid)->place())) tables.insert(source_.relation(oid)->sql());
    }
    const char* query = R"(
        SELECT format('ALTER TABLE %s DROP CONSTRAINT %I', conrelid::regclass, conname) FROM pg_constraint
        WHERE contype = 'f' AND conparentid = 0 AND confrelid IN (
            SELECT unnest(name::regclass || ARRAY(SELECT pg_partition_ancestors(name::regclass)))
            FROM json_array_elements_text($1::json) name))";
    for (const std::string& statement : target.values(query, {as_parameter(tables)})) target.run(statement);
    if (!tables.empty()) target.run("TRUNCATE ONLY " + join(tables, ", ONLY "));
  }

  // Tables and functions that are changed in place take their turn in pg_dump's order, so what they need is there.
  void restore_lacking() {
    if (has_restored_) look_again();
    std::set<std::string> wanted;
    for (const Object* object : lacking()) wanted.insert(object->entries.begin(), object->entries.end());
    const auto objects = source_.by_handle();
    const auto present = here_.by_place();
    std::vector<std::string> all;
    std::vector<std::string> batch;
    for (const std::string& entry : dump_.entries()) {
      const Object* object = look_up(objects, entry);
      if (wanted.contains(entry) && (object == nullptr || !object->needs_search_path)) {
        all.push_back(entry);
        batch.push_back(entry);
      } else if (object != nullptr && (wanted.contains(entry) || changes.replaced.contains(entry))) {
        restore(std::exchange(batch, {}), "pre-data");
        target.run(object->create);
        target.restore_settings();
      } else if (object != nullptr && object->kind == "table") {
        const Relation& table = *source_.relation(object->relation);
        if (!needs_altering(table, *present.at(table.place()))) continue;
        restore(std::exchange(batch, {}), "pre-data");
        alter_columns(table);
      }
    }
    restore(batch, "pre-data");
    has_restored_ = true;
    attach_and_make_keys();
    // A view that groups by a primary key comes only now.
    restore(all, "post-data");
    look_again();
  }

  void restore(const std::vector<std::string>& entries, const std::string& section) {
    if (entries.empty()) return;
    target.run(dump_.script(entries, section));
    target.restore_settings();
  }

  // A generated column may have gone with a function that it called.
  bool needs_altering(const Relation& table, const Relation& present) const {
    return (!has_restored_ && changes.altered.contains(table.oid)) ||
           std::ranges::any_of(table.columns, [&](const Attribute& each) {
             const Attribute* column = present.column(each.name);
             return column == nullptr || (column->not_null && !each.not_null);
           });
  }

  void alter_columns(const Relation& table) {
    std::map<std::string, bool> is_own;
    const char* query = "SELECT attname, attinhcount = 0 FROM pg_attribute WHERE attrelid = $1::regclass";
    for (const Row& row : target.rows(query, {table.sql()})) is_own[*row[0]] = row[1] == "t";
    for (const Attribute& column : table.columns) {
      const Place place{table.schema, table.name, column.name};
      const auto alter = [&](const std::string& how) {
        target.run(fmt::format("ALTER TABLE {} ALTER COLUMN {} {}", table.sql(), identifier(column.name), how));
      };
      if (!is_own.contains(column.name)) {
        add_column(place, column);
        continue;
      }
      if (!column.not_null) alter("DROP NOT NULL");
      if (!is_own[column.name] || has_restored_) continue;
      if (column.generated.empty() && (changes.retyped.contains(place) || changes.regenerated.contains(place))) {
        alter("DROP EXPRESSION IF EXISTS");
      }
      if (changes.retyped.contains(place)) {
        if (column.generated.empty()) alter("DROP DEFAULT");
        alter("TYPE " + column.type + (column.generated.empty() ? " USING NULL" : ""));
      }
      if (changes.regenerated.contains(place) && !column.generated.empty() && target.major_version() >= 17) {
        alter("SET EXPRESSION AS (" + column.expression + ")");
      }
    }
  }

  // The default also serves the changes that the stream holds from before the column. The source's comes later.
  void add_column(const Place& place, const Attribute& column) {
    const auto fill = changes.fills.find(place);
    const std::string value = column.generated.empty()
                                  ? "DEFAULT " + (fill == changes.fills.end() ? "NULL" : fill->second)
                                  : fmt::format("GENERATED ALWAYS AS ({}) {}", column.expression, column.generated);
    target.run(fmt::format("ALTER TABLE {} ADD COLUMN {} {} {}", place.whole().sql(), identifier(column.name),
                           column.type, value));
  }

  void attach_and_make_keys() {
    look_again();
    const auto present = here_.by_place();
    for (const Object* object : lacking()) {
      if (object->kind != "parent") continue;
      const Relation& child = *source_.relation(object->relation);
      take_parents_constraints(child, *present.at(child.place()),
                               *present.at(source_.relation(child.parents[0])->place()));
      target.run(object->create);
    }
    for (const Object* object : lacking()) {
      if (object->is_key) target.run(object->create);
    }
  }

  // A table can only be attached with these. It is empty, so they hold.
  void take_parents_constraints(const Relation& child, const Relation& child_here, const Relation& parent_here) {
    for (const Attribute& column : parent_here.columns) {
      const Attribute* own = child_here.column(column.name);
      if (!column.not_null || own == nullptr || own->not_null) continue;
      target.run(fmt::format("ALTER TABLE {} ALTER COLUMN {} SET NOT NULL", child.sql(), identifier(column.name)));
    }
    const char* query = R"(
        SELECT format('ALTER TABLE %s ADD CONSTRAINT %I %s', $1::oid::regclass, conname, pg_get_constraintdef(oid))
        FROM pg_constraint WHERE conrelid = $2 AND contype = 'c' AND NOT connoinherit
          AND conname NOT IN (SELECT conname FROM pg_constraint WHERE conrelid = $1::oid))";
    for (const std::string& statement : target.values(query, {child_here.oid, parent_here.oid})) target.run(statement);
  }

  // A partition's index may have another name here, so it is found by its columns.
  void set_replica_identities() {
    const char* query = R"(
        SELECT quote_ident(x.relname) FROM pg_index i JOIN pg_class x ON x.oid = i.indexrelid
        WHERE i.indrelid = $1::regclass AND i.indisunique AND i.indimmediate AND i.indpred IS NULL AND i.indexprs IS NULL
          AND (SELECT jsonb_agg(attname ORDER BY attname) FROM pg_attribute
               WHERE attrelid = i.indrelid AND attnum = ANY ((i.indkey::int2[])[0:i.indnkeyatts - 1])) = $2::jsonb)";
    const auto present = here_.by_place();
    for (const Oid& oid : source_.leaves()) {
      const Relation& table = *source_.relation(oid);
      std::string identity = table.identity == "f" ? "FULL" : "DEFAULT";
      if (table.identity == "i") {
        std::set<std::string> columns;
        for (const int number : table.key) columns.insert(table.column(number)->name);
        identity = "USING INDEX " + target.value(query, {table.sql(), as_parameter(columns)});
      }
      if (present.at(table.place())->identity == table.identity && !changes.to_copy.contains(oid)) continue;
      target.run(fmt::format("ALTER TABLE {} REPLICA IDENTITY {}", table.sql(), identity));
    }
  }

  // CASCADE stops at nothing, so what it took is counted afterwards.
  void keep_what_was_the_targets() {
    const auto recorded = inventories.recorded.by_title();
    const auto handles = here_.by_handle();
    for (const Object& object : before_.objects) {
      if (handles.contains(object.handle) || recorded.contains(object.title())) continue;
      if (object.kind == "grant") target.attempt(object.create);  // it fails if its object has not come back
      if (object.kind == "policy" || !object.entries.empty()) refuse_to_lose(object.title());
    }
    std::set<Place> dropped(changes.dropped.begin(), changes.dropped.end());
    dropped.insert(changes.dropped_with_parent.begin(), changes.dropped_with_parent.end());
    for (const auto& [oid, table] : before_.relations) {
      if (!table.is_table() || dropped.contains(table.place())) continue;
      const Relation* now = here_.relation(oid);
      if (now == nullptr) refuse_to_lose("table " + table.sql());
      for (const Attribute& column : table.columns) {
        const Place place{table.schema, table.name, column.name};
        if (now->column(column.number) == nullptr && column.generated.empty() && !dropped.contains(place)) {
          refuse_to_lose("column " + place.sql());
        }
      }
    }
  }

  [[noreturn]] static void refuse_to_lose(const std::string& what) {
    throw SetupError(fmt::format(
        "the target's {} depends on something that the source has dropped or made anew; drop it there, and sync again",
        shown(what)));
  }

  const Dump& dump_;
  const Inventory& source_ = inventories.source;
  const Inventory& before_ = inventories.target;
  Inventory here_ = before_;
  std::vector<std::string> last_drops_;
  bool has_restored_ = false;
};

}  // namespace

bool waits_for_rows(const Object& object) {
  return !object.is_key &&
         is_one_of(object.kind, {"index", "constraint", "check", "not null", "foreign key", "statistics"});
}

void prepare_schema(const Migration& migration, const Dump& dump) {
  Preparation(migration, dump).run();
}

}  // namespace copilot_guard::cli::replica
