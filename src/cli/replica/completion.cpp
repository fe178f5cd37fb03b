// Each step has a transaction of its own, as it may take long and holds up the changes to its table.
#include <fmt/core.h>

#include "cli/escape.hpp"
#include "cli/replica/migration.hpp"
#include "cli/strings.hpp"

namespace copilot_guard::cli::replica {
namespace {

// Each after those that it reads, through views too.
constexpr const char* refresh_order_query = R"(
WITH RECURSIVE reader (oid, depth) AS (
    SELECT oid, 0 FROM pg_class WHERE relkind = 'm'
    UNION
    SELECT w.ev_class, depth + 1 FROM reader r
    JOIN pg_depend d ON (d.refclassid, d.refobjid, d.classid) = ('pg_class'::regclass, r.oid, 'pg_rewrite'::regclass)
    JOIN pg_rewrite w ON w.oid = d.objid AND w.ev_class <> r.oid WHERE depth < 100
)
SELECT oid FROM reader JOIN pg_class USING (oid) WHERE relkind = 'm' GROUP BY oid ORDER BY max(depth), oid)";

// As a refresh on the source has them: a view may cut times into days, and a function name a table without its schema.
constexpr const char* refresh_settings_query = R"(
SELECT string_agg(format('pg_catalog.set_config(%L, %L, true)', name, reset_val), ', ') FROM pg_settings
WHERE name IN ('search_path', 'TimeZone', 'DateStyle', 'IntervalStyle'))";

// The sequence of an identity column is left out, as the column is a plain one on the target.
constexpr const char* sequences_query = R"(
SELECT format('%I.%I', schemaname, sequencename), last_value FROM pg_sequences WHERE last_value IS NOT NULL)";

class Completion : Migration {
 public:
  Completion(const Migration& migration, Session& source) : Migration(migration), source_(source) {}

  std::vector<std::string> run(const Oids& copied) {
    for (const auto& [oid, table] : inventories.source.relations) {
      if (table.is_table()) match_columns(table);
    }
    const auto titles = here_.by_title();
    for (const Object& object : inventories.source.objects) {
      if (waits_for_rows(object) && !titles.contains(object.title())) make(object.title(), object.create);
    }
    analyze(copied);
    refresh_materialized_views();
    set_sequences();
    return failures_;
  }

 private:
  void make(const std::string& what, const std::string& sql) {
    if (const auto error = target.attempt(sql)) failures_.push_back(fmt::format("{}: {}", shown(what), *error));
  }

  void match_columns(const Relation& table) {
    const Relation* present = look_up(places_, table.place());
    for (const Attribute& column : table.columns) {
      const Attribute* own = present == nullptr ? nullptr : present->column(column.name);
      if (own == nullptr) continue;
      const std::string name = fmt::format("column {}.{}", table.sql(), identifier(column.name));
      const std::string alter = fmt::format("{} ALTER COLUMN {} ", table.sql(), identifier(column.name));
      if (column.not_null && !own->not_null) make(name, "ALTER TABLE " + alter + "SET NOT NULL");
      if (!column.generated.empty() || column.expression == own->expression) continue;
      make(name, "ALTER TABLE ONLY " + alter +
                     (column.expression.empty() ? "DROP DEFAULT" : "SET DEFAULT " + column.expression));
    }
  }

  // Autovacuum never analyzes a partitioned table, and that one's ANALYZE covers its partitions.
  void analyze(Oids tables) {
    tables.insert(changes.altered.begin(), changes.altered.end());
    std::set<std::string> names;
    for (const Oid& oid : tables) {
      const std::vector<const Relation*> line = inventories.source.ancestry(*inventories.source.relation(oid));
      for (const Relation* each : line) {
        if (!each->is_partition) names.insert(each->sql());
      }
    }
    if (!names.empty()) make("statistics", "ANALYZE " + join(names, ", "));
  }

  void refresh_materialized_views() {
    const auto there = inventories.source.by_place();
    const std::string settings = source_.value(refresh_settings_query);
    for (const Row& row : target.rows(refresh_order_query)) {
      const Relation* own = here_.relation(*row[0]);
      const Relation* view = own == nullptr ? nullptr : look_up(there, own->place());
      if (view == nullptr || !view->is_populated) continue;
      make("materialized view " + view->sql(),
           fmt::format("SELECT {1}; REFRESH MATERIALIZED VIEW {0}; ANALYZE {0}", view->sql(), settings));
    }
  }

  void set_sequences() {
    for (const Row& row : source_.rows(sequences_query)) {
      const std::string sql = fmt::format("SELECT setval(to_regclass({}), {})", sql_literal(*row[0]), *row[1]);
      target.attempt(sql);  // the source may have moved its bounds
    }
  }

  Session& source_;
  const Inventory here_ = read_inventory(target, scope.target_roles());
  const std::map<Place, const Relation*> places_ = here_.by_place();
  std::vector<std::string> failures_;
};

}  // namespace

std::vector<std::string> complete_schema(const Migration& migration, Session& source, const Oids& copied) {
  return Completion(migration, source).run(copied);
}

}  // namespace copilot_guard::cli::replica
