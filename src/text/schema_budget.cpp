#include "text/schema_budget.hpp"

#include <algorithm>
#include <numeric>

#include "text/unicode.hpp"

namespace copilot_guard::text {
namespace {

Level below(Level level) {
  return static_cast<Level>(static_cast<int>(level) - 1);
}

// How many relations have lost something at each level.
using Losses = std::map<Level, std::size_t, std::greater<>>;

std::string note_on(const Losses& losses, Level reached) {
  static constexpr std::array what{"",
                                   "all",
                                   "the columns",
                                   "the types and keys",
                                   "the constraints, labels and JSON keys",
                                   "the comments",
                                   "the sample values"};
  // Samples are not even read where they have no chance, so they cannot be counted.
  std::string note = reached < Level::samples ? "all sample values" : "";
  for (const auto& [level, count] : losses) {
    if (level == Level::samples && reached < level) continue;
    note.append(note.empty() ? "" : "; ").append(what[static_cast<std::size_t>(level)]).append(" of ");
    note.append(std::to_string(count)).append(count == 1 ? " relation" : " relations");
  }
  return note.empty() ? "" : "-- Left out for lack of room: " + note + ".\n";
}

}  // namespace

void SchemaBudget::add(const RelationDescription& relation, Ddl ddl) {
  std::size_t& own_links = links_[relation.name];
  for (const ColumnDescription& column : relation.columns) {
    if (column.references.empty()) continue;
    ++own_links;
    ++links_[column.references];
  }
  relations_.emplace_back(relation.name, std::move(ddl));
}

std::string SchemaBudget::within(std::size_t max_length) const {
  std::vector<Level> levels(relations_.size(), Level::samples);
  std::vector<std::size_t> order(relations_.size());
  std::iota(order.rbegin(), order.rend(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t index) { return links_.at(relations_[index].first); });
  std::size_t length = 0;
  for (const auto& [name, ddl] : relations_) length += count_characters(ddl.text);

  Losses losses;
  std::string note;
  const auto fits = [&] { return length + note.size() <= max_length; };
  for (Level level = Level::samples; level != Level::nothing && !fits(); level = below(level)) {
    for (auto index = order.begin(); index != order.end() && !fits(); ++index) {
      const Ddl& ddl = relations_[*index].second;
      levels[*index] = below(level);
      if (ddl.at(level) == ddl.at(below(level))) continue;
      length = length - count_characters(ddl.at(level)) + count_characters(ddl.at(below(level)));
      ++losses[level];
      note = note_on(losses, level);
    }
  }
  for (std::size_t index = 0; index < relations_.size(); ++index) note += relations_[index].second.at(levels[index]);
  return note;
}

}  // namespace copilot_guard::text
