#include "cli/replica/closing.hpp"

#include <fmt/core.h>

namespace copilot_guard::cli::replica {
namespace {

const Label copying_label{"restricted", "replica_copying"};

// A label that lasts only until a refresh is the server's own business.
constexpr const char* restrictions_query = R"(
SELECT n.nspname, c.relname, coalesce(a.attname, ''), coalesce(r.class, ''), coalesce(r.mask, ''), r.mask_is_free
FROM pg_seclabel l JOIN pg_class c ON (c.tableoid, c.oid) = (l.classoid, l.objoid)
JOIN pg_namespace n ON n.oid = c.relnamespace
LEFT JOIN pg_attribute a ON (a.attrelid, a.attnum) = (c.oid, l.objsubid)
CROSS JOIN copilot_guard._read_restriction(l.label) r
WHERE l.provider = 'copilot_guard' AND l.label <> 'allowed' AND l.label !~ '[{,][[:space:]]*"until"')";

std::set<Place> places_with(Session& target, const Label& wanted) {
  std::set<Place> places;
  for (const auto& [place, label] : read_restrictions(target)) {
    if (label == wanted) places.insert(place);
  }
  return places;
}

void set_label_text(Session& target, const Place& place, const std::string& text) {
  const char* kind = R"(
      SELECT CASE relkind WHEN 'v' THEN 'VIEW' WHEN 'm' THEN 'MATERIALIZED VIEW' ELSE 'TABLE' END
      FROM pg_class WHERE oid = $1::regclass)";
  target.run(fmt::format("SECURITY LABEL FOR copilot_guard ON {} {} IS {}",
                         place.column.empty() ? target.value(kind, {place.sql()}) : "COLUMN", place.sql(),
                         text.empty() ? "NULL" : sql_literal(text)));
}

}  // namespace

std::map<Place, Label> read_restrictions(Session& target) {
  std::map<Place, Label> labels;
  for (const Row& row : target.rows(restrictions_query)) {
    labels[{*row[0], *row[1], *row[2]}] = {"restricted", *row[3], *row[4], row[5] == "t"};
  }
  return labels;
}

void set_label(Session& target, const Place& place, const Label& label) {
  set_label_text(target, place, label.text());
}

std::set<Place> unlisted_places(Session& target) {
  return places_with(target, unlisted_label);
}

std::set<Place> tables_closed_for_copy(Session& target) {
  return places_with(target, copying_label);
}

void close_for_copy(Session& target, const std::set<Place>& tables, State& state) {
  const std::map<Place, Label> labels = read_restrictions(target);
  for (const Place& table : tables) {
    const auto own = labels.find(table);
    if (own != labels.end() && own->second != copying_label) state.own_labels[table] = own->second.text();
    set_label(target, table, copying_label);
  }
}

void open_copied_tables(Session& target, State& state) {
  for (const Place& table : tables_closed_for_copy(target)) set_label_text(target, table, state.own_labels[table]);
  state.own_labels.clear();
}

}  // namespace copilot_guard::cli::replica
