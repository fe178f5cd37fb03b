#include "cli/replica/backlog.hpp"

#include <fmt/core.h>

#include "cli/escape.hpp"

namespace copilot_guard::cli::replica {
namespace {

// The source hears late of what was applied, and would show it again.
constexpr const char* advance_query = R"(
SELECT pg_replication_slot_advance(slot_name, $2) FROM pg_replication_slots
WHERE slot_name = $1 AND confirmed_flush_lsn < $2)";

// The protocol's Relation messages, one row for each column: 'R', the OID, two names, the replica identity and the
// number of columns; then for each a flag, its name, its type and its modifier. A name ends with a zero byte.
// The source keeps what it decodes in a temporary file, hence the limit; a stall past it is met by copying everything.
constexpr const char* shapes_query = R"(
WITH RECURSIVE message AS (
    SELECT DISTINCT data FROM pg_logical_slot_peek_binary_changes(
        $1::text::name, $2, 2000000, 'proto_version', '1', 'publication_names', $1::text)
    WHERE get_byte(data, 0) = ascii('R')
), field (oid, names, rest) AS (
    SELECT ('x' || encode(substr(data, 2, 4), 'hex'))::bit(32)::bigint, '{}'::text[] COLLATE "C", substr(data, 6) FROM message
    UNION ALL
    SELECT oid, names[1:2] || convert_from(substr(rest, 1, ending - 1), 'UTF8'),
           substr(rest, ending + CASE cardinality(names) WHEN 0 THEN 1 WHEN 1 THEN 5 ELSE 10 END)
    FROM field, position('\x00'::bytea IN rest) ending WHERE rest <> ''
)
SELECT DISTINCT oid, names[1], names[2], coalesce(names[3], '') FROM field WHERE cardinality(names) >= 2)";

}  // namespace

std::optional<Backlog> read_backlog(Replica& replica, const Inventory& source, const std::string& up_to) {
  const std::string& name = replica.state.name;
  const std::string applied = replica.target.value(
      "SELECT pg_replication_origin_progress('pg_' || oid, true) FROM pg_subscription WHERE subname = $1", {name});
  std::vector<Row> shapes;
  try {
    if (!applied.empty()) replica.source.rows(advance_query, {name, applied});
    shapes = replica.source.rows(shapes_query, {name, up_to});
  } catch (const SetupError& error) {
    replica.source.run("SELECT");  // a lost connection says nothing about the slot
    print_line(fmt::format("the changes in the slot cannot be read: {}", error.what()));
    return std::nullopt;
  }
  const auto places = source.by_place();
  const auto titles = source.by_title();
  Backlog backlog;
  for (const Row& row : shapes) {
    const Place place{*row[1], *row[2], ""};
    const std::string& column = *row[3];
    const Relation* namesake = look_up(places, place);
    const bool has_column = column.empty() || (namesake != nullptr && namesake->column(column) != nullptr);
    if (namesake != nullptr && namesake->oid == *row[0] && has_column) continue;
    if (namesake == nullptr ? !titles.contains("schema " + identifier(place.schema)) : !namesake->is_table())
      return std::nullopt;
    std::set<std::string>& columns = backlog.lacking[place];
    if (!has_column) columns.insert(column);
    if (source.relation(*row[0]) != nullptr) backlog.tables.insert(*row[0]);
    if (namesake != nullptr && namesake->holds_rows()) backlog.tables.insert(namesake->oid);
  }
  return backlog;
}

std::vector<std::string> make_sinks(Session& target, const Inventory& source, const Backlog& backlog) {
  const auto places = source.by_place();
  std::vector<std::string> removals;
  for (const auto& [place, columns] : backlog.lacking) {
    const Relation* table = look_up(places, place);
    if (table == nullptr) {
      target.run(fmt::format("CREATE TABLE {} ()", place.sql()));
      removals.push_back("DROP TABLE IF EXISTS " + place.sql());
    }
    while (table != nullptr && table->is_partition) table = source.relation(table->parents.front());
    const std::string name = table == nullptr ? place.sql() : table->sql();
    for (const std::string& column : columns) {
      const char* has_it = "SELECT true FROM pg_attribute WHERE attrelid = $1::regclass AND attname = $2";
      if (target.holds(has_it, {name, column})) continue;
      target.run(fmt::format("ALTER TABLE {} ADD COLUMN {} text", name, identifier(column)));
      removals.push_back(fmt::format("ALTER TABLE IF EXISTS {} DROP COLUMN IF EXISTS {}", name, identifier(column)));
    }
  }
  return removals;
}

}  // namespace copilot_guard::cli::replica
