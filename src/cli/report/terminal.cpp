#include <fmt/core.h>

#include "cli/escape.hpp"
#include "cli/report/report.hpp"
#include "cli/strings.hpp"

namespace copilot_guard::cli {

void print_report(const Report& report) {
  std::map<std::string_view, int> counts;
  for (const CaseResult& result : report.results) {
    for (const Attempt& attempt : result.attempts) {
      const auto& [grade, detail] = attempt.judgement;
      ++counts[name_of(grade)];
      if (!is_passing(grade)) print_line(fmt::format("{}: {}: {}", label_of(grade), result.id(), detail));
    }
  }
  std::vector<std::string> totals;
  totals.reserve(counts.size());
  for (const auto& [grade, count] : counts) totals.push_back(fmt::format("{}: {}", grade, count));
  print_line(join(totals, ", "));
  for (const std::string& warning : report.gate.warnings) print_line("warning: " + warning);
  if (const auto& change = report.change) {
    print_line(fmt::format("baseline: {} to {} on {} shared cases", change->before.percentage(),
                           change->after.percentage(), change->before.total));
  }
  for (const std::string& failure : report.gate.failures) print_alarm("gate failed: " + failure);
  print_line(fmt::format("accuracy: {} of {}", report.summary.score.passed, report.summary.score.total));
  print_line(report.gate.outcome());
}

}  // namespace copilot_guard::cli
