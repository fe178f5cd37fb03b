#include "cli/vary/assumptions.hpp"

#include <fmt/core.h>

#include "cli/database/dry_run.hpp"
#include "cli/errors.hpp"
#include "cli/strings.hpp"

namespace copilot_guard::cli::vary {
namespace {

[[noreturn]] void reject(const Entry& entry, std::string_view problem) {
  throw SetupError(fmt::format("{}: {}", entry.place, problem));
}

DryRun trace(Writer& writer, const std::string& sql) {
  return DryRun::from_json(writer.rows("SELECT copilot_guard.check_query($1)", {sql}).at(0).at(0).value_or(""));
}

bool lacks_a_table(const DryRun& dry) {
  return dry.error && is_one_of(dry.error->sqlstate, {"42703", "42P01"});
}

std::string breaches_of(const Schema& schema, const Assumption& assumption) {
  const std::string from = assumption.table ? " FROM " + schema.relations[*assumption.table].quoted : "";
  return fmt::format("SELECT{} WHERE NOT {} LIMIT 1", from, assumption.condition);
}

// The one table in whose rows the condition's columns are found.
std::size_t find_subject(Writer& writer, const Schema& schema, const Entry& entry, Assumption trial) {
  std::vector<std::string> names;
  for (std::size_t index = 0; index < schema.relations.size(); ++index) {
    trial.table = index;
    const Relation& relation = schema.relations[index];
    if (relation.form == Relation::Form::table && !lacks_a_table(trace(writer, breaches_of(schema, trial)))) {
      names.push_back(relation.name);
    }
  }
  if (names.empty()) {
    reject(entry, "no table has all the columns of this condition; name one table's, and reach others in a subquery");
  }
  if (names.size() > 1) {
    reject(entry, fmt::format("this condition fits {}; write its columns as table.column", join(names, " and ")));
  }
  return schema.by_name.at(names.front());
}

Assumption resolve(Writer& writer, const Schema& schema, const Entry& entry) {
  const std::string text = entry.text.substr(0, entry.text.find_last_not_of("; \t\r\n") + 1);
  Assumption assumption{.condition = "(" + text + "\n)", .table = std::nullopt, .reads = {}};
  if (lacks_a_table(trace(writer, breaches_of(schema, assumption)))) {
    assumption.table = find_subject(writer, schema, entry, assumption);
  }
  const DryRun dry = trace(writer, breaches_of(schema, assumption));
  if (dry.error) reject(entry, "this is no valid condition: " + dry.error->message);
  assumption.reads = schema.find_all(dry.relations);
  assumption.reads.merge(schema.find_all(dry.named_relations));
  const Reply breaches = writer.ask(breaches_of(schema, assumption));
  if (breaches.error) reject(entry, "this condition fails on the seed data with " + breaches.error->judgement().detail);
  if (!breaches.table.rows.empty()) reject(entry, "the seed data break this condition");
  return assumption;
}

}  // namespace

std::vector<Assumption> resolve_assumptions(Writer& writer, const Schema& schema, const std::vector<Entry>& entries) {
  std::vector<Assumption> assumptions;
  assumptions.reserve(entries.size());
  for (const Entry& entry : entries) assumptions.push_back(resolve(writer, schema, entry));
  return assumptions;
}

std::size_t resolve_table(Writer& writer, const Schema& schema, const Entry& entry) {
  const char* sql = R"(SELECT nspname || '.' || relname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
                       WHERE c.oid = to_regclass($1))";
  std::vector<std::string> names = {entry.text};
  for (const Row& row : writer.ask(sql, {entry.text}).table.rows) names.push_back(row[0].value_or(""));
  for (const std::size_t index : schema.find_all(names)) {
    if (schema.relations[index].form == Relation::Form::table) return index;
  }
  reject(entry, "there is no table " + entry.text);
}

}  // namespace copilot_guard::cli::vary
