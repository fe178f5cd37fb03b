#include "cli/vary/schema.hpp"

#include <fmt/core.h>

#include <functional>

#include "cli/strings.hpp"
#include "cli/vary/catalog_queries.hpp"

namespace copilot_guard::cli::vary {
namespace {

Kind kind_of(const std::string& type, const std::string& category) {
  static const std::map<std::string_view, Kind> by_type = {
      {"int2", Kind::integer}, {"int4", Kind::integer}, {"int8", Kind::integer},
      {"date", Kind::date},    {"time", Kind::time},    {"timetz", Kind::time},
      {"uuid", Kind::uuid},    {"json", Kind::json},    {"jsonb", Kind::json}};
  static const std::map<std::string_view, Kind> by_category = {
      {"N", Kind::decimal},  {"S", Kind::text},    {"E", Kind::text}, {"D", Kind::timestamp},
      {"T", Kind::interval}, {"B", Kind::boolean}, {"A", Kind::array}};
  if (const auto found = by_type.find(type); found != by_type.end()) return found->second;
  const auto found = by_category.find(category);
  return found == by_category.end() ? Kind::other : found->second;
}

class SchemaReader {
 public:
  explicit SchemaReader(Writer& writer) : writer_(writer) {}

  Schema read() {
    read_relations();
    read_fields();
    read_keys();
    read_foreign_keys();
    for (const auto& row : ask(needs_sql)) named(row[0]).needs.insert(schema_.by_name.at(row[1]));
    for (std::size_t index = 0; index < schema_.relations.size(); ++index) {
      const Relation& relation = schema_.relations[index];
      if (!relation.why_fixed.empty()) schema_.fix(index, relation.why_fixed);
    }
    return std::move(schema_);
  }

 private:
  std::vector<std::vector<std::string>> ask(const char* sql) {
    std::vector<std::vector<std::string>> rows;
    for (const Row& row : writer_.rows(std::string(user_relations_sql) + sql)) {
      rows.emplace_back();
      for (const Cell& cell : row) rows.back().push_back(cell.value_or(""));
    }
    return rows;
  }

  Relation& named(const std::string& name) { return schema_.relations[schema_.by_name.at(name)]; }

  static Positions positions(const std::string& list) {
    Positions found;
    for (const std::string& number : split(list, ',')) found.push_back(std::stoul(number));
    return found;
  }

  void read_relations() {
    for (const auto& row : ask(relations_sql)) {
      if (row[0] != row[1]) {
        schema_.by_name[row[0]] = schema_.by_name.at(row[1]);
      } else {
        schema_.by_name[row[0]] = schema_.relations.size();
        Relation& relation = schema_.relations.emplace_back();
        relation.name = row[0];
        relation.quoted = row[2];
        relation.own_rows = (row[3] == "r" ? "ONLY " : "") + row[2];
        if (row[3] == "v") relation.form = Relation::Form::view;
        if (row[3] == "m") relation.form = Relation::Form::materialized_view;
      }
      Relation& root = named(row[0]);
      root.has_triggers |= row[4] == "t";
      if (root.why_fixed.empty()) root.why_fixed = row[5];
    }
  }

  void read_fields() {
    for (const auto& row : ask(fields_sql)) {
      named(row[0]).fields.push_back({.name = row[1],
                                      .quoted = row[2],
                                      .type = row[3],
                                      .kind = kind_of(row[4], row[5]),
                                      .scale = std::stoi(row[6]),
                                      .not_null = row[7] == "t",
                                      .generated = row[8] == "t",
                                      .entangled = row[9] == "t",
                                      .checks = row[10],
                                      .hints = row[11]});
    }
  }

  void read_keys() {
    for (const auto& row : ask(keys_sql)) named(row[0]).keys.push_back(positions(row[1]));
  }

  void read_foreign_keys() {
    for (const auto& row : ask(foreign_keys_sql)) {
      Relation& child = named(row[0]);
      const std::size_t parent = schema_.by_name.at(row[2]);
      child.foreign_keys.push_back({positions(row[1]), parent, positions(row[3])});
      child.needs.insert(parent);
      child.repairs.push_back(row[4]);
    }
  }

  Writer& writer_;
  Schema schema_;
};

}  // namespace

std::optional<std::size_t> Relation::find_field(std::string_view field_name) const {
  const auto found = std::ranges::find(fields, field_name, &Field::name);
  return found == fields.end() ? std::nullopt : std::optional<std::size_t>(found - fields.begin());
}

std::set<std::size_t> Schema::find_all(const std::vector<std::string>& names) const {
  std::set<std::size_t> found;
  for (const std::string& name : names) {
    if (by_name.contains(name)) found.insert(by_name.at(name));
  }
  return found;
}

Positions Schema::in_load_order(const std::set<std::size_t>& wanted) const {
  std::set<std::size_t> left = wanted;
  for (Positions open(wanted.begin(), wanted.end()); !open.empty();) {
    const Relation& relation = relations[open.back()];
    open.pop_back();
    std::ranges::copy_if(relation.needs, std::back_inserter(open),
                         [&](std::size_t needed) { return left.insert(needed).second; });
  }
  // A cycle is best entered where a key may be NULL. Views come last, each behind those that it reads.
  const auto waits = [&](std::size_t index) {
    const Relation& relation = relations[index];
    std::array<int, 4> counts = {relation.form != Relation::Form::table};
    for (const ForeignKey& key : relation.foreign_keys) {
      if (key.parent == index || !left.contains(key.parent)) continue;
      ++counts[std::ranges::all_of(key.fields, [&](std::size_t at) { return relation.fields[at].not_null; }) ? 1 : 2];
    }
    for (const std::size_t needed : relation.needs) counts[3] += needed != index && left.contains(needed) ? 1 : 0;
    return counts;
  };
  Positions order;
  while (!left.empty()) {
    order.push_back(std::ranges::min(left, {}, waits));
    left.erase(order.back());
  }
  return order;
}

void Schema::fix(std::size_t relation, const std::string& reason) {
  relations[relation].why_fixed = reason;
  for (const ForeignKey& key : relations[relation].foreign_keys) {
    if (relations[key.parent].why_fixed.empty()) {
      fix(key.parent, fmt::format("{} refers to it, and keeps its rows", relations[relation].name));
    }
  }
}

Schema read_schema(Writer& writer) {
  return SchemaReader(writer).read();
}

}  // namespace copilot_guard::cli::vary
