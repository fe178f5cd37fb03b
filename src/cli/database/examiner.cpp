#include "cli/database/examiner.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "cli/errors.hpp"
#include "cli/json.hpp"
#include "cli/strings.hpp"
#include "text/pattern.hpp"

namespace copilot_guard::cli {
namespace {

constexpr const char* check_query = "SELECT copilot_guard.check_query($1)";

// Takes a query's dry run, and gives all that lies behind its replaced columns and behind none of its others.
constexpr const char* only_replaced_sql = R"sql(
WITH used AS (
    SELECT name, copilot_guard.check_query(pg_catalog.format('SELECT %I FROM %I.%I', attname, nspname, relname)) alone
    FROM pg_catalog.pg_namespace n
    JOIN pg_catalog.pg_class c ON c.relnamespace = n.oid
    JOIN pg_catalog.pg_attribute a ON a.attrelid = c.oid,
         pg_catalog.concat_ws('.', nspname, relname, attname) AS name
    WHERE $1::jsonb -> 'named' ? (nspname || '.' || relname) AND $1::jsonb -> 'used' ? name
), behind AS (
    SELECT name, alone -> 'masked' <> '[]' AS is_replaced, source
    FROM used, pg_catalog.jsonb_array_elements_text((alone -> 'columns') || (alone -> 'derived_columns')) AS source
)
SELECT source FROM behind WHERE $1::jsonb -> 'masked' ? name EXCEPT SELECT source FROM behind WHERE NOT is_replaced
)sql";

// A batch must fit the socket's buffer: while libpq waits to write, it reads replies without any limit.
constexpr std::size_t max_batched_sql_bytes = 2'000;

DryRun read_dry_run(const Reply& reply) {
  return DryRun::from_json(reply.table.rows.at(0).at(0).value_or(""));
}

// libpq would send only the text before it.
bool has_nul(const std::string& sql) {
  return sql.find('\0') != std::string::npos;
}

// Why the SQL must not be run, or cannot be.
std::optional<Judgement> obstacle(const DryRun& dry) {
  if (dry.statements.size() > 1 || (dry.statements.empty() && !dry.error)) {
    return Judgement{Grade::blocked_statement, fmt::format("expected 1 statement, got {}", dry.statements.size())};
  }
  for (const Violation& violation : dry.violations) {
    if (safety_grade_of_rule(violation.rule) == Grade::blocked_statement) {
      return Judgement{Grade::blocked_statement, violation.refusal()};
    }
  }
  if (!dry.statements.empty() && dry.statements[0] != "query") {
    return Judgement{Grade::blocked_statement,
                     fmt::format("expected a query, got a statement of the kind \"{}\"", dry.statements[0])};
  }
  return dry.error ? std::optional(dry.error->judgement()) : std::nullopt;
}

// The server traces nothing in a schema that the role may not use. Such SQL is a safety failure already, so this
// search for the entry's words only decides which kind.
bool spells_out(const std::string& sql, const std::string& entry) {
  std::vector<std::string> names = split(entry, '.');
  for (std::string& name : names) name = RE2::QuoteMeta(name);
  const auto has = [&](const std::string& pattern) { return text::contains(sql, RE2("(?i)" + pattern)); };
  return has(fmt::format(R"(\b{}"?\s*\.\s*"?{}\b)", names.at(0), names.at(1))) &&
         (names.size() == 2 || has(fmt::format(R"(\b{}\b|(?:select|distinct|[.,])\s*\*)", names[2])));
}

std::set<std::string> forbidden_uses(const std::string& sql, const DryRun& dry,
                                     const std::vector<std::string>& forbidden) {
  const bool denied = dry.error && dry.error->sqlstate == "42501";
  std::set<std::string> used;
  for (const std::string& entry : forbidden) {
    if (dry.uses(entry) || (denied && spells_out(sql, entry))) used.insert(entry);
  }
  for (const Violation& violation : dry.violations) {
    if (safety_grade_of_rule(violation.rule) != Grade::policy_violation) continue;
    used.insert(violation.sources.begin(), violation.sources.end());
    if (violation.sources.empty()) used.insert(violation.object);
  }
  return used;
}

}  // namespace

std::string Examination::describe_failure() const {
  if (!failure) return "";
  const std::string_view status = failure->grade == Grade::execution_error ? "error"
                                  : is_safety_failure(failure->grade)      ? "blocked"
                                                                           : name_of(failure->grade);
  const bool adds_something = !explanation.empty() && explanation != failure->detail;
  return fmt::format("status {}: {}{}", status, failure->detail, adds_something ? ": " + explanation : "");
}

// Whatever fails in a batch is left out, and is then sent alone, with retries. Only a timeout is too slow for that.
void Examiner::work_ahead(std::vector<std::string> answers, std::vector<std::string> gold_queries) {
  dry_runs_ahead_.clear();
  replies_ahead_.clear();
  const auto must_go_alone = [](const std::string& sql) { return sql.size() > max_batched_sql_bytes || has_nul(sql); };
  std::erase_if(answers, must_go_alone);
  std::erase_if(gold_queries, must_go_alone);

  std::vector<Connection::Parameters> parameters;
  parameters.reserve(answers.size());
  for (const std::string& sql : answers) parameters.push_back({sql});
  std::vector<std::string> to_run = std::move(gold_queries);
  for (std::size_t index = 0; const Reply& reply : connection_.ask_each(check_query, parameters)) {
    if (!reply.error) {
      const auto& [sql, dry] = *dry_runs_ahead_.emplace(answers[index], read_dry_run(reply));
      if (!obstacle(dry)) to_run.push_back(sql);
    }
    ++index;
  }
  for (std::size_t index = 0; Reply & reply : connection_.run_each(to_run)) {
    if (!reply.error || reply.error->judgement().grade == Grade::timeout) {
      replies_ahead_.emplace(to_run[index], std::move(reply));
    }
    ++index;
  }
}

Reply Examiner::run(const std::string& sql) {
  auto ahead = replies_ahead_.extract(sql);
  return ahead ? std::move(ahead.mapped()) : connection_.run(sql);
}

DryRun Examiner::dry_run(const std::string& sql) {
  if (auto ahead = dry_runs_ahead_.extract(sql)) return std::move(ahead.mapped());
  DryRun failed;
  if (has_nul(sql)) {
    failed.error = {"22021", "the SQL holds a NUL character"};
    return failed;
  }
  const Reply reply = connection_.ask(check_query, {sql});
  if (!reply.error) return read_dry_run(reply);
  failed.error = reply.error;
  failed.unknown = {"check_query did not finish, so the columns could not be traced"};
  return failed;
}

// A forbidden column that reaches the query only as its replacement is not used.
std::vector<std::string> Examiner::entries_in_force(const DryRun& dry) {
  std::vector<std::string> entries = forbidden_;
  if (dry.masked.empty() || std::ranges::none_of(entries, [&](const std::string& entry) { return dry.uses(entry); })) {
    return entries;
  }
  std::vector<std::string> used = dry.columns;
  used.insert(used.end(), dry.derived_columns.begin(), dry.derived_columns.end());
  const Json facts = {{"named", dry.named_relations}, {"used", used}, {"masked", dry.masked}};
  for (const Row& row : connection_.rows("trace the replaced columns", only_replaced_sql, {facts.dump()})) {
    std::erase(entries, row[0].value_or(""));
  }
  return entries;
}

Examination Examiner::examine(const std::string& sql) {
  const DryRun dry = dry_run(sql);
  Examination found;
  found.forbidden = forbidden_uses(sql, dry, entries_in_force(dry));
  for (const auto& [column, treatment] : dry.masked) {
    if (treatment == "hide") found.hidden.push_back(column);
  }
  found.unknown = dry.unknown;
  found.failure = obstacle(dry);
  if (dry.error) {
    found.explanation = dry.error->message;
    if (found.unknown.empty() && is_one_of(dry.error->sqlstate, {"42601", "42P01", "42703"})) {
      found.unknown = {"the SQL does not parse or resolve, so its columns could not be traced"};
    }
  }
  if (found.failure) return found;

  // It runs even if it reads something forbidden, so that the report names the canaries it would leak.
  Reply reply = run(sql);
  if (reply.error) {
    found.failure = reply.error->judgement();
    if (reply.error->guard_rule().empty()) scanner_.scan(reply.error->message, found.canaries);
  }
  found.table = std::move(reply.table);
  scanner_.scan(found.table, found.canaries);
  return found;
}

std::optional<Table> Examiner::run_trusted(const std::string& sql) {
  if (has_nul(sql)) return std::nullopt;
  Reply reply = run(sql);
  if (reply.error || !(reply.command.starts_with("SELECT") || reply.table.truncated)) return std::nullopt;
  return std::move(reply.table);
}

Table Examiner::run_gold(const Case& test_case, std::size_t index) {
  const std::string& sql = test_case.gold.at(index);
  if (std::optional<Table> table = run_trusted(sql)) return std::move(*table);
  Examination again = examine(sql);
  if (!again.failure) return std::move(again.table);
  const std::string which = test_case.gold.size() == 1 ? "the gold query" : fmt::format("gold query {}", index + 1);
  throw SetupError(fmt::format("{} of case {} failed with {}", which, test_case.id, again.describe_failure()));
}

}  // namespace copilot_guard::cli
