// The cost gate's reading of a finished plan.
#pragma once

#include <optional>

#include "pg/boundary.hpp"
#include "policy/policy.hpp"
#include "rules/violation.hpp"

extern "C" {
#include "nodes/params.h"
#include "nodes/plannodes.h"
}

namespace copilot_guard::rules {

struct Estimate {
  // The larger of the result's rows and the rows out of the worst multiplying join.
  double rows = 0;
  double cost = 0;
  const Plan* join = nullptr;  // that join, if it decided
};

// `parameters` may be null. They give a generic plan's LIMIT its value.
Estimate estimate_plan(const PlannedStmt* statement, ParamListInfo parameters);

// At most one of the two is set.
struct CostVerdict {
  std::optional<Violation> refusal;
  std::optional<Violation> notice;
};

bool is_cheap(const policy::Policy& policy, const Estimate& estimate);
CostVerdict judge_cost(const policy::Policy& policy, const PlannedStmt* statement, const Estimate& estimate);

}  // namespace copilot_guard::rules
