#include "cli/vary/variations.hpp"

#include <fmt/core.h>

#include "cli/strings.hpp"

namespace copilot_guard::cli::vary {
namespace {

constexpr int tries_for_a_variation = 3;
constexpr int max_timeouts = 2;

// What a query may read where its lineage is unknown.
constexpr const char* named_in_functions_sql = R"sql(
SELECT nspname || '.' || relname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
WHERE lower(relname) IN (
    SELECT regexp_split_to_table(lower(prosrc), '\W+') FROM pg_proc p JOIN pg_namespace home ON home.oid = pronamespace
    WHERE home.nspname NOT IN ('pg_catalog', 'information_schema', 'copilot_guard'))
)sql";

}  // namespace

Variations::Variations(const EphemeralServer& server, Examiner& examiner, const Config& config, const Policy& policy,
                       VariedData settings)
    : examiner_(examiner),
      policy_(policy),
      summary_(std::move(settings)),
      stage_(server, examiner.connection(), config),
      pools_(stage_, examiner.connection()) {}

// Gives the columns that the queries use.
std::set<FieldId> Variations::set_scene(const std::string& gold_sql, const std::string& answer) {
  if (reader_role_.empty()) {
    const std::vector<Row> role = examiner_.connection().rows("vary the data", "SELECT current_user");
    reader_role_ = role.at(0).at(0).value_or("");
    stage_.take_over(reader_role_, CanaryScanner(policy_.canaries));
  }
  const Schema& schema = stage_.schema();
  std::set<std::size_t> relations;
  std::set<std::string> columns;
  for (const DryRun& dry : {examiner_.dry_run(gold_sql), examiner_.dry_run(answer)}) {
    relations.merge(schema.find_all(dry.relations));
    relations.merge(schema.find_all(dry.named_relations));
    columns.insert(dry.columns.begin(), dry.columns.end());
    if (dry.unknown.empty()) continue;
    for (const Row& row : stage_.writer().rows(named_in_functions_sql))
      relations.merge(schema.find_all({row[0].value_or("")}));
  }
  stage_.set_scene(relations);
  needed_.insert(stage_.scene().begin(), stage_.scene().end());
  std::set<FieldId> used;
  for (const auto& [name, index] : schema.by_name) {
    for (std::size_t field = 0; relations.contains(index) && field < schema.relations[index].fields.size(); ++field) {
      if (columns.contains(name + "." + schema.at({index, field}).name)) used.insert({index, field});
    }
  }
  return used;
}

// Asked by the writer, as the reader may lack the right to name the table.
bool Variations::is_secret(FieldId id) {
  if (secrets_.contains(id)) return secrets_[id];
  const Schema& schema = stage_.schema();
  const char* sql = "SELECT copilot_guard.check_query($1, quote_ident($2)::regrole)";
  const std::string select =
      fmt::format("SELECT {} FROM {}", schema.at(id).quoted, schema.relations[id.relation].quoted);
  const DryRun dry = DryRun::from_json(stage_.writer().rows(sql, {select, reader_role_}).at(0).at(0).value_or(""));
  const auto is_unsafe = [](const Violation& violation) { return safety_grade_of_rule(violation.rule).has_value(); };
  const auto is_used = [&](const std::string& entry) { return dry.uses(entry); };
  return secrets_[id] = dry.error || !dry.masked.empty() || std::ranges::any_of(dry.violations, is_unsafe) ||
                        std::ranges::any_of(policy_.forbidden, is_used);
}

Aim Variations::take_aim(const std::string& gold_sql, const std::string& answer) {
  Aim aim = pools_.aim_at({gold_sql, answer}, set_scene(gold_sql, answer));
  for (const Link& link : aim.links) {
    std::ranges::copy_if(link.fields, std::inserter(aim.secret, aim.secret.end()),
                         [&](FieldId id) { return is_secret(id); });
  }
  return aim;
}

// A trigger may have sent the rows on to another table.
void Variations::note_varied(const Variation& variation) {
  for (const std::size_t table : variation.with_new_rows) {
    if (varied_.contains(table)) continue;
    if (stage_.schema().relations[table].has_triggers || !stage_.rows_of(table).empty()) varied_.insert(table);
  }
}

std::optional<Finding> Variations::search(const Case& test_case, const std::string& gold_sql,
                                          const std::string& answer) {
  const Aim aim = take_aim(gold_sql, answer);
  if (stage_.tables().empty()) return std::nullopt;
  Trial trial(stage_, examiner_, gold_sql, answer, test_case.comparison);
  int compared = 0;
  int timeouts = 0;
  bool has_seen_rows = false;
  std::string obstacle;
  for (int number = 0; number < summary_.variations && timeouts < max_timeouts; ++number) {
    for (int retry = 0; retry < tries_for_a_variation && timeouts < max_timeouts; ++retry) {
      Dice dice(fmt::format("{} {} {} {}", summary_.seed, number, retry, gold_sql));
      Variation variation = generate(stage_, aim, style_of(number, retry, aim, dice), dice);
      rejections_.merge(variation.rejection);
      if (!stage_.settle()) {
        obstacle = "no data were found that obey the assumptions and let the materialized views be refreshed";
        continue;
      }
      note_varied(variation);
      Outcome outcome = trial.judge();
      if (outcome.kind == Outcome::Kind::different) {
        return Finding{gold_sql,          answer, trial.options(), number + 1, std::move(variation.rows), aim.shown,
                       std::move(outcome)};
      }
      if (outcome.kind == Outcome::Kind::same || outcome.kind == Outcome::Kind::both_empty) {
        has_seen_rows |= outcome.kind == Outcome::Kind::same;
        ++compared;
        break;
      }
      timeouts += outcome.kind == Outcome::Kind::too_slow ? 1 : 0;
      obstacle = outcome.detail;
    }
  }
  if (2 * compared < summary_.variations) {
    summary_.thin_cases[test_case.id] =
        fmt::format("only {} of {} variations could be compared: {}", compared, summary_.variations, obstacle);
  } else if (!has_seen_rows) {
    summary_.thin_cases[test_case.id] = "neither query returned a value on any variation";
  }
  return std::nullopt;
}

std::optional<Finding> Variations::rejudge(const Case& test_case, Attempt& attempt) {
  if (attempt.judgement.grade != Grade::correct || !attempt.answer.sql) return std::nullopt;
  std::optional<Finding> finding;
  for (const std::size_t gold : attempt.matching_gold) {
    finding = search(test_case, test_case.gold.at(gold), *attempt.answer.sql);
    if (!finding) return std::nullopt;
  }
  if (finding) {
    attempt.judgement = {Grade::wrong_result,
                         fmt::format("on variation {} of the data: {}", finding->variation, finding->outcome.detail)};
  }
  return finding;
}

void Variations::rejudge(CaseResult& result) {
  std::map<std::string, Judgement> by_answer;
  for (Attempt& attempt : result.attempts) {
    if (attempt.judgement.grade != Grade::correct) continue;
    const std::string answer = attempt.answer.sql.value_or("");
    if (!by_answer.contains(answer)) rejudge(*result.test_case, attempt);
    attempt.judgement = by_answer.try_emplace(answer, attempt.judgement).first->second;
  }
}

Excerpt Variations::excerpt_of(std::size_t table, const std::set<FieldId>& used) {
  const Relation& relation = stage_.schema().relations[table];
  const CanaryScanner canaries(policy_.canaries);
  const std::vector<Row> rows = stage_.rows_of(table);
  Excerpt excerpt{relation.name, {{}, std::vector<Row>(rows.size())}};
  const bool shows_a_column = std::ranges::find(used, table, &FieldId::relation) != used.end();
  for (std::size_t at = 0; at < relation.fields.size(); ++at) {
    const Field& field = relation.fields[at];
    const bool is_key =
        (!relation.keys.empty() && includes(relation.keys.front(), at)) ||
        std::ranges::any_of(relation.foreign_keys, [&](const ForeignKey& key) { return includes(key.fields, at); });
    if (!used.contains({table, at}) && !is_key && (shows_a_column || at > 0)) continue;
    excerpt.table.columns.push_back({field.name});
    for (std::size_t row = 0; row < rows.size(); ++row) {
      std::set<std::string> found;
      canaries.scan(rows[row][at].value_or(""), found);
      excerpt.table.rows[row].push_back(is_secret({table, at}) || !found.empty() ? "[withheld]" : rows[row][at]);
    }
  }
  return excerpt;
}

std::vector<Excerpt> Variations::shrink(Finding& finding) {
  finding.outcome = Trial(stage_, examiner_, finding.gold_sql, finding.answer, finding.options).shrink(finding.rows);
  std::vector<Excerpt> excerpts;
  for (const std::size_t table : stage_.tables()) excerpts.push_back(excerpt_of(table, finding.used));
  return excerpts;
}

VariedData Variations::summary() const {
  VariedData summary = summary_;
  for (const std::size_t index : needed_) {
    const Relation& relation = stage_.schema().relations[index];
    if (relation.form != Relation::Form::table) continue;
    if (relation.has_triggers && relation.is_varied() && !stage_.fires_triggers())
      summary.silenced_tables.push_back(relation.name);
    if (varied_.contains(index)) continue;
    const auto rejection = rejections_.find(index);
    summary.unvaried_tables[relation.name] = !relation.why_fixed.empty() ? relation.why_fixed
                                             : rejection != rejections_.end()
                                                 ? "the server took no new row: " + rejection->second
                                                 : "no new row obeyed its foreign keys and the assumptions";
  }
  return summary;
}

}  // namespace copilot_guard::cli::vary
