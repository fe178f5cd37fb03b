// The cost gate.
#pragma once

#include <optional>

#include "analysis/estimate.hpp"
#include "policy/policy.hpp"
#include "rules/violation.hpp"

namespace copilot_guard::rules {

// At most one of the two is set.
struct CostFindings {
  std::optional<Violation> refusal;
  std::optional<Violation> notice;
};

inline bool exceeds(double value, const auto& limit) {
  return limit && value > static_cast<double>(*limit);
}

inline bool is_cheap(const policy::Policy& policy, const analysis::Estimate& estimate) {
  return !exceeds(estimate.rows, policy.notice_estimated_rows) && !exceeds(estimate.rows, policy.max_estimated_rows) &&
         !exceeds(estimate.cost, policy.max_cost);
}

// Under row security an estimate counts other people's rows, so a message must not tell it.
CostFindings judge_cost(const policy::Policy& policy, const PlannedStmt* statement, const analysis::Estimate& estimate,
                        bool tells_figures);

}  // namespace copilot_guard::rules
