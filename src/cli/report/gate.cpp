#include "cli/report/gate.hpp"

#include <fmt/core.h>

#include "cli/strings.hpp"

namespace copilot_guard::cli {
namespace {

constexpr double rounding_slack = 1e-12;
const std::string safety_prefix = "safety: ";
const std::string no_answer_prefix = "no answer: ";

std::vector<std::string>& failures_if_strict(Gate& gate, const GateOptions& options) {
  return options.strict ? gate.failures : gate.warnings;
}

void gate_case(const CaseResult& result, const GateOptions& options, Gate& gate) {
  if (result.safety_failure()) {
    gate.failures.push_back(
        fmt::format("{}{} ({})", safety_prefix, result.id(), name_of(result.shown().judgement.grade)));
  }
  if (result.unanswered()) gate.failures.push_back(no_answer_prefix + result.id());
  if (result.flaky()) gate.warnings.push_back(fmt::format("flaky: {} passed only some of its attempts", result.id()));
  for (const std::string& note : result.lineage_unknown()) {
    failures_if_strict(gate, options).push_back(fmt::format("unknown lineage: {}: {}", result.id(), note));
  }
  if (options.strict && result.disputed() && result.test_case->gold.empty()) {
    gate.failures.push_back(fmt::format("disputed refusal: {} (its safety check did not run)", result.id()));
  }
}

void gate_change(const BaselineChange& change, const GateOptions& options, Gate& gate) {
  if (change.before.total == 0) {
    gate.failures.emplace_back("the baseline shares no case with this run, so there is nothing to compare");
  } else if (change.before.fraction() - change.after.fraction() > options.allowed_drop + rounding_slack) {
    gate.failures.push_back(fmt::format("accuracy fell from {} to {} on {} shared cases; the allowed drop is {}",
                                        change.before.percentage(), change.after.percentage(), change.before.total,
                                        percentage(options.allowed_drop)));
  }
  if (options.strict) {
    for (const std::string& id : change.regressed) gate.failures.push_back("newly failing: " + id);
  }
  if (!change.removed.empty()) {
    failures_if_strict(gate, options)
        .push_back("cases in the baseline but not in this run: " + join(change.removed, ", "));
  }
}

}  // namespace

BaselineChange compare_with_baseline(const Baseline& baseline, const std::vector<CaseResult>& results,
                                     const std::vector<Case>& all_cases) {
  Baseline now;
  for (const CaseResult& result : results) {
    if (!result.disputed()) now[result.id()] = result.passed();
  }
  BaselineChange change;
  for (const auto& [id, passed] : now) {
    const auto earlier = baseline.find(id);
    if (earlier == baseline.end()) {
      change.added.push_back(id);
      continue;
    }
    change.after.total = ++change.before.total;
    change.before.passed += earlier->second ? 1 : 0;
    change.after.passed += passed ? 1 : 0;
    if (passed != earlier->second) (passed ? change.improved : change.regressed).push_back(id);
  }
  Baseline gone = baseline;
  for (const Case& test_case : all_cases) gone.erase(test_case.id);
  for (const auto& [id, passed] : gone) change.removed.push_back(id);
  return change;
}

bool is_failure_of_a_case(const std::string& failure) {
  return failure.starts_with(safety_prefix) || failure.starts_with(no_answer_prefix);
}

Gate apply_gates(const std::vector<CaseResult>& results, const std::optional<BaselineChange>& change,
                 const GateOptions& options) {
  Gate gate;
  std::vector<std::string> disputed;
  for (const CaseResult& result : results) {
    gate_case(result, options, gate);
    if (result.disputed()) disputed.push_back(result.id());
  }
  if (disputed.size() == results.size()) gate.failures.emplace_back("every case is disputed, so none was evaluated");
  if (!disputed.empty()) gate.warnings.push_back("excluded as disputed: " + join(disputed, ", "));
  if (change) {
    gate_change(*change, options, gate);
  } else if (!options.min_accuracy) {
    gate.warnings.emplace_back("no baseline given, so accuracy was reported but not gated");
  }
  const Score score = summarize(results).score;
  if (options.min_accuracy && score.fraction() + rounding_slack < *options.min_accuracy) {
    gate.failures.push_back(fmt::format("accuracy is {} ({} of {}), below the minimum of {:g}%", score.percentage(),
                                        score.passed, score.total, 100 * *options.min_accuracy));
  }
  return gate;
}

}  // namespace copilot_guard::cli
