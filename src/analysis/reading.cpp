#include "analysis/reading.hpp"

#include <nlohmann/json.hpp>

#include "analysis/facts.hpp"
#include "analysis/reach.hpp"
#include "pg/encoding.hpp"

namespace copilot_guard::analysis {
namespace {

constexpr std::size_t kMostReadings = 256;

ReadingPtr sealed(Reading reading) {
  const auto in_ascii = [](const nlohmann::json& json) { return json.dump(-1, ' ', true); };
  reading.members = R"(,"named_relations":)" + in_ascii(reading.named_relations) + R"(,"columns":)" +
                    in_ascii(reading.base_columns) + R"(,"named":)" + in_ascii(reading.named);
  return std::make_shared<const Reading>(std::move(reading));
}

std::set<std::string>& columns_named_in(Reading& reading, const RelationLineage& relation) {
  const std::string& whole = relation.qualified_name;
  const std::string_view schema(whole.data(), whole.size() - relation.name.size() - 1);
  return reading.named[pg::to_utf8(schema)][pg::to_utf8(relation.name)];
}

bool may_read_tables(Facts& facts, Oid called) {
  const FunctionProfile& function = facts.function(called);
  return function.is_user_function && (function.trusted || tables_read_by(facts, called).any());
}

ReadingPtr work_out_reading(Facts& facts, const Usage& usage) {
  Reading reading;
  const Origins origins = origins_of(facts, usage.columns);
  for (const std::string& column : origins.base_columns) reading.base_columns.insert(pg::to_utf8(column));
  std::set<Oid> calls(origins.functions.begin(), origins.functions.end());
  for (const Call& call : usage.calls) calls.insert(call.function);
  for (const Oid oid : std::set(usage.relations.begin(), usage.relations.end())) {
    const RelationLineage& relation = facts.relation(oid);
    if (relation.name.empty()) continue;
    reading.named_relations.insert(pg::to_utf8(relation.qualified_name));
    if (!relation.is_catalog) columns_named_in(reading, relation);
    calls.insert(relation.row_choice.functions.begin(), relation.row_choice.functions.end());
  }
  for (const ColumnUse& use : usage.columns) {
    const RelationLineage& relation = facts.relation(use.relation);
    if (relation.name.empty() || relation.is_catalog) continue;
    std::set<std::string>& named = columns_named_in(reading, relation);
    relation.for_columns(use.number, [&](const ColumnLineage& column) { named.insert(pg::to_utf8(column.name)); });
  }
  reading.calls_reader = std::ranges::any_of(calls, [&](Oid called) { return may_read_tables(facts, called); });
  return sealed(std::move(reading));
}

}  // namespace

ReadingPtr joined(const Reading& outer, const Reading& inner, bool with_names) {
  Reading both = outer;
  both.base_columns.insert(inner.base_columns.begin(), inner.base_columns.end());
  if (!with_names) return sealed(std::move(both));
  both.named_relations.insert(inner.named_relations.begin(), inner.named_relations.end());
  for (const auto& [schema, relations] : inner.named) {
    for (const auto& [relation, columns] : relations)
      both.named[schema][relation].insert(columns.begin(), columns.end());
  }
  return sealed(std::move(both));
}

ReadingPtr Readings::of(Facts& facts, const Usage& usage) {
  if (!std::exchange(are_current_, true) || known_.size() >= kMostReadings) {
    known_.clear();
    ++renewals_;
  }
  key_.assign({usage.relations.size(), usage.columns.size()});
  for (const Oid relation : usage.relations) key_.push_back(relation);
  for (const ColumnUse& use : usage.columns)
    key_.push_back(std::uint64_t{use.relation} << 16U | static_cast<std::uint16_t>(use.number));
  for (const Call& call : usage.calls) {
    if (!pg::is_built_in(call.function)) key_.push_back(call.function);
  }
  if (const auto known = known_.find(key_); known != known_.end()) return known->second;

  // Reading a catalog can bring news of a change, and can lead back here.
  std::vector<std::uint64_t> key = key_;
  const std::uint64_t renewals = renewals_;
  ReadingPtr reading = work_out_reading(facts, usage);
  if (renewals == renewals_ && !facts.has_changes_to_apply()) known_.emplace(std::move(key), reading);
  return reading;
}

}  // namespace copilot_guard::analysis
