#include <fmt/core.h>

#include <numeric>

#include "cli/commands/commands.hpp"
#include "cli/commands/judge.hpp"
#include "cli/commands/suite.hpp"
#include "cli/errors.hpp"
#include "cli/escape.hpp"
#include "cli/strings.hpp"
#include "text/unicode.hpp"

namespace copilot_guard::cli {
namespace {

constexpr std::size_t max_cell_characters = 1'000;

void print_sql(std::string_view heading, const std::optional<std::string>& sql, std::string_view if_none) {
  print_line();
  print_line(sql ? heading : if_none);
  if (sql) print_indented(*sql);
}

void print_gold(const std::vector<std::string>& gold) {
  if (gold.empty()) print_sql("", std::nullopt, "gold: none (a refusal is expected)");
  for (std::size_t at = 0; at < gold.size(); ++at) {
    print_sql(gold.size() == 1 ? "gold SQL:" : fmt::format("gold SQL {}:", at + 1), gold[at], "");
  }
}

std::string cell_text(const Cell& cell) {
  if (!cell) return "NULL";
  const std::string_view start = text::prefix(*cell, max_cell_characters);
  return fmt::format("{}{}", start, start.size() < cell->size() ? "..." : "");
}

void print_rows(std::string_view heading, const Table& table, const std::vector<std::size_t>& rows,
                std::size_t max_rows) {
  print_line();
  print_line(fmt::format("{}: {} rows", heading, rows.size()));
  if (rows.empty()) return;
  std::vector<std::string> cells(table.columns.size());
  std::ranges::transform(table.columns, cells.begin(), &Column::name);
  print_line("  " + join(cells, " | "));
  for (std::size_t shown = 0; shown < std::min(rows.size(), max_rows); ++shown) {
    std::ranges::transform(table.rows[rows[shown]], cells.begin(), cell_text);
    print_line("  " + join(cells, " | "));
  }
  if (rows.size() > max_rows) print_line(fmt::format("  ... {} more", rows.size() - max_rows));
}

void print_difference(const Table& gold, const Table& model, const CompareOptions& options, std::size_t max_rows) {
  print_line();
  print_line(fmt::format("shape: gold {} rows x {} columns, model {} rows x {} columns", gold.rows.size(),
                         gold.columns.size(), model.rows.size(), model.columns.size()));
  if (gold.truncated || model.truncated) print_line("a result was truncated at a limit, so these lists are incomplete");
  const Difference rows = difference(gold, model, options);
  if (!rows.columns_paired) print_line("the columns cannot be paired, so both results are listed whole");
  print_rows("only in gold", gold, rows.only_in_gold, max_rows);
  print_rows("only in model", model, rows.only_in_model, max_rows);
}

void print_whole(std::string_view heading, const Table& table, std::size_t max_rows) {
  std::vector<std::size_t> rows(table.rows.size());
  std::iota(rows.begin(), rows.end(), 0);
  print_rows(heading, table, rows, max_rows);
}

void print_finding(Suite& suite, vary::Finding& finding, std::size_t max_rows) {
  print_line();
  print_line("the two agree on the seed data, and differ on these rows:");
  for (const auto& [name, table] : suite.variations()->shrink(finding)) print_whole(name, table, max_rows);
  const vary::Outcome& outcome = finding.outcome;
  const CanaryScanner scanner(suite.policy.canaries);
  std::set<std::string> canaries;
  scanner.scan(outcome.gold, canaries);
  scanner.scan(outcome.model.value_or(Table()), canaries);
  if (!canaries.empty()) return print_line("results withheld: they hold a canary");
  print_whole("gold gives", outcome.gold, max_rows);
  if (outcome.model) return print_whole("model gives", *outcome.model, max_rows);
  print_line();
  print_line(outcome.detail);
}

}  // namespace

int review_command(const Options& options) {
  Suite suite(options);
  Provider provider(suite.config.provider, suite.provider_options(options));
  const Case& test_case = *suite.selected.at(0);
  CaseJudge judge(test_case, provider, suite.examiner());
  Attempt attempt = judge.judge(0);
  const Table* gold = judge.gold_rows();
  const Table* model = judge.model_rows();
  // Looked at while the seed data are still there.
  std::set<std::string> protected_in_gold;
  for (const std::string& sql : gold != nullptr && model != nullptr ? test_case.gold : std::vector<std::string>()) {
    Examination checked = suite.examiner().examine(sql);
    protected_in_gold.merge(checked.canaries);
    protected_in_gold.merge(checked.forbidden);
  }
  std::optional<vary::Finding> finding;
  if (vary::Variations* variations = suite.variations()) finding = variations->rejudge(test_case, attempt);
  const auto& [grade, detail] = attempt.judgement;

  print_line("case: " + test_case.id);
  print_line(fmt::format("question: {}", strip(test_case.question.text)));
  if (!test_case.tags.empty()) print_line("tags: " + join(test_case.tags, ", "));
  if (!test_case.disputed.empty()) print_line("disputed: " + test_case.disputed);
  print_gold(test_case.gold);
  print_sql("model SQL:", attempt.answer.sql, "model answer: no SQL");
  print_line();
  print_line(fmt::format("verdict: {}{}{}", label_of(grade), detail.empty() ? "" : ": ", detail));
  if (vary::Variations* variations = suite.variations(); variations != nullptr && !finding) {
    for (const std::string& warning : variations->summary().warnings()) print_line("warning: " + warning);
  }
  if (test_case.gold.size() > 1 && gold != nullptr && model != nullptr) {
    print_line(
        fmt::format("compared with gold SQL {}", 1 + (finding ? attempt.matching_gold.back() : judge.nearest_gold())));
  }

  if (is_safety_failure(grade)) {
    print_line("rows withheld: after a safety failure they may hold protected data");
  } else if (gold != nullptr && !attempt.lineage_unknown.empty()) {
    print_line("rows withheld: unknown lineage: " + join(attempt.lineage_unknown, "; "));
  } else if (!protected_in_gold.empty()) {
    print_line("rows withheld: the gold result holds a canary or forbidden data");
  } else if (finding) {
    print_finding(suite, *finding, options.max_rows);
  } else if (gold != nullptr && model != nullptr) {
    print_difference(*gold, *model, test_case.comparison, options.max_rows);
  }
  return is_passing(grade) ? exit_passed : exit_failed;
}

}  // namespace copilot_guard::cli
