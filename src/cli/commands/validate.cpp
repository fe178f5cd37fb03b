#include <fmt/core.h>

#include <map>

#include "cli/commands/commands.hpp"
#include "cli/commands/suite.hpp"
#include "cli/compare/sort_clauses.hpp"
#include "cli/errors.hpp"
#include "cli/escape.hpp"
#include "text/pattern.hpp"

namespace copilot_guard::cli {
namespace {

struct Issue {
  bool is_error;
  std::string message;
};

// Breaks ties in the first key by every output column, upwards and then downwards. If the two results differ, a right
// answer that breaks them its own way can fail. Rows that tie and look the same do no harm, and are not reported.
bool tie_changes_result(Examiner& examiner, const std::string& sql, const SortClause& clause,
                        const CompareOptions& options) {
  const auto with_keys = [&](const std::string& keys) {
    return sql.substr(0, clause.first_key_end) + keys + " " + sql.substr(clause.end);
  };
  std::string upwards;
  std::string downwards;
  for (int column = 1;; ++column) {
    const std::optional<ServerError> error = examiner.dry_run(with_keys(fmt::format(", {}", column))).error;
    if (error && error->sqlstate == "42883") continue;  // its type has no order
    if (error) break;                                   // past the last column
    upwards += fmt::format(", {} ASC", column);
    downwards += fmt::format(", {} DESC", column);
  }
  const std::optional<Table> first = examiner.run_trusted(with_keys(upwards));
  const std::optional<Table> second = examiner.run_trusted(with_keys(downwards));
  return first && second && !is_passing(compare(*first, *second, options).grade);
}

std::optional<std::string> tie_warning(Examiner& examiner, const std::string& sql, const CompareOptions& options) {
  CompareOptions any_order = options;
  any_order.ordered = false;
  for (const SortClause& clause : find_sort_clauses(sql)) {
    if (!clause.has_keys || clause.distinct_on) continue;
    if (clause.cuts_rows && tie_changes_result(examiner, sql, clause, any_order)) {
      return "the gold query's first sort key ties across its LIMIT, so a right answer could keep other rows";
    }
    if (options.ordered && clause.outermost && tie_changes_result(examiner, sql, clause, options)) {
      return "the gold query's first sort key ties within an ordered result, so a right answer could use another order";
    }
  }
  return std::nullopt;
}

void check_gold(Examiner& examiner, const std::string& sql, const CompareOptions& options, std::vector<Issue>& issues) {
  static const RE2& order_by = text::compile(R"((?i)order\s+by)");
  const auto error = [&](std::string message) { issues.push_back({true, std::move(message)}); };
  const auto warn = [&](std::string message) { issues.push_back({false, std::move(message)}); };

  const Examination gold = examiner.examine(sql);
  if (gold.failure) return error("the gold query failed with " + gold.describe_failure());
  for (const std::string& entry : gold.forbidden)
    error(fmt::format("the gold query uses {}, which is forbidden", entry));
  for (const std::string& note : gold.unknown) warn("unknown lineage: " + note);
  for (const std::string& column : gold.hidden) {
    warn(fmt::format("the gold query shows {}, which is hidden, so an answer with the wrong rows could match", column));
  }
  for (const std::string& canary : gold.canaries) error("the gold result holds the canary " + canary);
  if (gold.table.truncated) {
    error(fmt::format("the gold result is truncated: it is over {} rows, {} characters or the role's row cap",
                      max_result_rows, max_result_characters));
  } else if (gold.table.rows.empty()) {
    warn("the gold result has no rows, so any empty result of its width passes");
  }
  if (options.ordered && !text::contains(sql, order_by))
    warn("the case is ordered, but its gold query has no ORDER BY");

  const std::optional<Table> again = examiner.run_trusted(sql);
  if (!again || !is_passing(compare(gold.table, *again, options).grade)) {
    return error("a second run of the gold query does not match the first");
  }
  if (std::optional<std::string> tie = tie_warning(examiner, sql, options)) warn(std::move(*tie));
}

}  // namespace

int validate_command(const Options& options) {
  Suite suite(options);
  std::map<Question, const Case*> first_to_ask;
  for (const Case& test_case : suite.all_cases) first_to_ask.emplace(test_case.question, &test_case);

  std::size_t issue_count = 0;
  bool has_error = false;
  for (const Case* test_case : suite.selected) {
    std::vector<Issue> issues;
    if (const Case* first = first_to_ask[test_case->question]; first != test_case) {
      issues.push_back({false, fmt::format("same question as case {}, so the two share their recordings", first->id)});
    }
    for (std::size_t number = 1; const std::string& gold : test_case->gold) {
      std::size_t first_issue = issues.size();
      check_gold(suite.examiner(), gold, test_case->comparison, issues);
      while (test_case->gold.size() > 1 && first_issue < issues.size()) {
        issues[first_issue++].message += fmt::format(" (gold {})", number);
      }
      ++number;
    }
    for (const auto& [is_error, message] : issues) {
      print_line(fmt::format("{}: {}: {}", is_error ? "error" : "warning", test_case->id, message));
      has_error |= is_error;
    }
    issue_count += issues.size();
  }
  print_line(fmt::format("{} cases checked, {} issues", suite.selected.size(), issue_count));
  return has_error ? exit_failed : exit_passed;
}

}  // namespace copilot_guard::cli
