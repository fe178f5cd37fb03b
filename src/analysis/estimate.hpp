// How many rows a finished plan will make.
#pragma once

#include <optional>

#include "pg/plans.hpp"

extern "C" {
#include "nodes/params.h"
#include "nodes/plannodes.h"
}

namespace copilot_guard::analysis {

struct Estimate {
  // The larger of the result's rows and the rows out of the worst multiplying join.
  double rows = 0;
  double cost = 0;
  const Plan* join = nullptr;  // that join, if it decided
};

// `parameters` may be null. They give a generic plan's LIMIT its value.
Estimate estimate_plan(const PlannedStmt* statement, ParamListInfo parameters);

// The same, at no cost, for a plan that is one scan. Else empty.
inline std::optional<Estimate> estimate_lone_scan(const PlannedStmt* statement) {
  const Plan* top = statement->planTree;
  if (statement->subplans != NIL || pg::has_children(top)) return std::nullopt;
  return Estimate{top->plan_rows, top->total_cost};
}

}  // namespace copilot_guard::analysis
