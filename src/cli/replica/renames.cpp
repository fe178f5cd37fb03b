#include "cli/replica/renames.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace copilot_guard::cli::replica {
namespace {

// Renames each as soon as its new name is free. In a ring, one steps aside first.
void rename_all(std::map<Place, Place> waiting, const std::function<void(const Place&, const Place&)>& rename) {
  for (int aside = 0; !waiting.empty();) {
    const auto free = std::ranges::find_if(waiting, [&](const auto& each) { return !waiting.contains(each.second); });
    const auto [from, to] = *(free == waiting.end() ? waiting.begin() : free);
    Place next = to;
    if (free == waiting.end()) {
      next = from;
      (from.column.empty() ? next.relation : next.column) = fmt::format("copilot_guard_renamed_{}", ++aside);
      waiting[next] = to;
    }
    waiting.erase(from);
    rename(from, next);
  }
}

}  // namespace

void move_tables_and_types(Session& target, const Changes& changes) {
  std::map<Place, Place> moves;
  for (const auto& [old, now] : changes.moved)
    moves[{old->schema, old->short_name, ""}] = {now->schema, now->short_name, ""};
  rename_all(moves, [&](const Place& from, const Place& to) {
    const bool is_table = target.holds("SELECT relkind <> 'c' FROM pg_class WHERE oid = to_regclass($1)", {from.sql()});
    const std::string alter = is_table ? "ALTER TABLE" : "ALTER TYPE";
    if (from.schema != to.schema) {
      target.run(fmt::format("CREATE SCHEMA IF NOT EXISTS {2}; {0} {1} SET SCHEMA {2}", alter, from.sql(),
                             identifier(to.schema)));
    }
    if (from.relation == to.relation) return;
    target.run(
        fmt::format("{} {} RENAME TO {}", alter, Place{to.schema, from.relation, ""}.sql(), identifier(to.relation)));
  });
}

// An inherited column follows its parent's.
void drop_and_rename_columns(Session& target, const Changes& changes, const Inventory& here) {
  const auto present = here.by_place();
  const auto own_column = [&](const Place& old) -> std::optional<Place> {
    Place place = changes.follow(old.whole());
    const Relation* table = look_up(present, place);
    const Attribute* column = table == nullptr ? nullptr : table->column(old.column);
    place.column = old.column;
    return column == nullptr || column->inherited ? std::nullopt : std::optional(place);
  };
  for (const Place& old : changes.dropped) {
    if (const auto place = own_column(old)) {
      target.run(fmt::format("ALTER TABLE {} DROP COLUMN {} CASCADE", place->whole().sql(), identifier(old.column)));
    }
  }
  std::map<Place, Place> renames;
  for (const auto& [old, now] : changes.renamed) {
    if (const auto place = own_column(old)) renames[*place] = now;
  }
  rename_all(renames, [&](const Place& from, const Place& to) {
    target.run(fmt::format("ALTER TABLE {} RENAME COLUMN {} TO {}", from.whole().sql(), identifier(from.column),
                           identifier(to.column)));
  });
}

}  // namespace copilot_guard::cli::replica
