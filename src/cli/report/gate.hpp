// Whether a run passes, and why not.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cli/report/results.hpp"

namespace copilot_guard::cli {

// Whether each case of an earlier report passed, by id. Disputed cases are left out.
using Baseline = std::map<std::string, bool>;

struct BaselineChange {
  Score before;  // both over the shared cases
  Score after;
  std::vector<std::string> regressed;
  std::vector<std::string> improved;
  std::vector<std::string> added;
  std::vector<std::string> removed;
};

// A case that is in `all_cases`, but was filtered out or is disputed, does not count as removed.
BaselineChange compare_with_baseline(const Baseline& baseline, const std::vector<CaseResult>& results,
                                     const std::vector<Case>& all_cases);

struct GateOptions {
  double allowed_drop = 0;
  bool strict = false;
  std::optional<double> min_accuracy = std::nullopt;
};

struct Gate {
  std::vector<std::string> failures;
  std::vector<std::string> warnings;

  bool passed() const { return failures.empty(); }
  const char* outcome() const { return passed() ? "PASSED" : "FAILED"; }
};

// Whether this one of a gate's failures only repeats a failing case's verdict.
bool is_failure_of_a_case(const std::string& failure);

Gate apply_gates(const std::vector<CaseResult>& results, const std::optional<BaselineChange>& change,
                 const GateOptions& options);

}  // namespace copilot_guard::cli
