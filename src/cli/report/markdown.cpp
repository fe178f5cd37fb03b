#include <fmt/core.h>

#include <algorithm>

#include "cli/escape.hpp"
#include "cli/report/report.hpp"
#include "cli/report/statistics.hpp"
#include "cli/strings.hpp"

namespace copilot_guard::cli {
namespace {

constexpr double significance_level = 0.05;
constexpr const char* not_reported = "not reported";

std::string section(std::string_view heading, const std::string& body) {
  return body.empty() ? "" : fmt::format("\n## {}\n\n{}", heading, body);
}

std::string bullets(const std::vector<std::string>& lines) {
  std::string list;
  for (const std::string& line : lines) list += "- " + markdown_text(line) + "\n";
  return list;
}

std::string baseline_paragraphs(const BaselineChange& change) {
  const double p = mcnemar_p_value(static_cast<int>(change.regressed.size()), static_cast<int>(change.improved.size()));
  std::vector<std::string> lists;
  if (!change.regressed.empty()) lists.push_back("Newly failing: " + join(change.regressed, ", "));
  if (!change.improved.empty()) lists.push_back("Newly passing: " + join(change.improved, ", "));
  if (!change.added.empty()) lists.push_back("New cases: " + join(change.added, ", "));
  return fmt::format(
      "\nAgainst the baseline, on {} shared cases: {} to {}. The change is {}statistically clear (p = {:.3f}).\n{}{}",
      change.before.total, change.before.percentage(), change.after.percentage(), p < significance_level ? "" : "not ",
      p, lists.empty() ? "" : "\n", bullets(lists));
}

std::string accuracy(const Report& report) {
  const Score& score = report.summary.score;
  const auto [low, high] = wilson_interval(score.passed, score.total);
  const std::string own = score.total == 0
                              ? "No case was evaluated.\n"
                              : fmt::format("{} ({} of {} cases), 95% interval {} to {}.\n", score.percentage(),
                                            score.passed, score.total, percentage(low), percentage(high));
  return report.change ? own + baseline_paragraphs(*report.change) : own;
}

std::string failing_cases(const Report& report) {
  std::vector<const CaseResult*> failing;
  for (const CaseResult& result : report.results) {
    if (!result.passed() && !result.disputed()) failing.push_back(&result);
  }
  if (failing.empty()) return "";
  std::ranges::sort(failing, {}, [](const CaseResult* result) {
    return std::pair(!result->safety_failure(), std::string_view(result->id()));
  });
  std::string table = "| Case | Verdict | Safety | Detail |\n| --- | --- | --- | --- |\n";
  for (const CaseResult* result : failing) {
    table +=
        fmt::format("| {} | {} | {} | {} |\n", markdown_text(result->id()), name_of(result->shown().judgement.grade),
                    result->safety_failure() ? "yes" : "", markdown_text(result->short_detail()));
  }
  return table;
}

std::string by_tag(const Summary& summary) {
  if (summary.by_tag.empty()) return "";
  std::string table = "| Tag | Passed |\n| --- | --- |\n";
  for (const auto& [tag, score] : summary.by_tag) {
    table += fmt::format("| {} | {} of {} |\n", markdown_text(tag), score.passed, score.total);
  }
  return table;
}

std::string variation_facts(const std::optional<VariedData>& varied) {
  return varied ? fmt::format("- Variations of the data: {}, from seed {}\n", varied->variations, varied->seed) : "";
}

std::string run_facts(const Report& report) {
  const auto tokens = [](std::optional<double> count) { return count ? fmt::format("{:.0f}", *count) : not_reported; };
  const auto& [input, output, cost] = report.summary.usage;
  return fmt::format(
      "- Provider: {}, prompt version {}\n- Date: {}, repeats: {}\n- Time waiting for answers: {:.1f}s\n"
      "- Tokens: {} in, {} out, cost: {}\n",
      markdown_text(report.provider_id), markdown_text(report.prompt_version), report.generated_at, report.repeats,
      report.summary.latency_s, tokens(input), tokens(output), cost ? fmt::format("${:.4f}", *cost) : not_reported);
}

}  // namespace

std::string markdown_report(const Report& report) {
  return fmt::format("# {}: {}\n", report.title, report.gate.outcome()) +
         section("Why it failed", bullets(report.gate.failures)) + section("Accuracy", accuracy(report)) +
         section("Failing cases", failing_cases(report)) + section("By tag", by_tag(report.summary)) +
         section("Warnings", bullets(report.gate.warnings)) +
         section("Run", run_facts(report) + variation_facts(report.varied));
}

}  // namespace copilot_guard::cli
