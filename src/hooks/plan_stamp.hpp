// A cached plan reaches only the executor, so the planner hook writes its verdict into the plan itself.
#pragma once

#include "rules/judge.hpp"

extern "C" {
#include "nodes/plannodes.h"
}

namespace copilot_guard::hooks {

void write_stamp(PlannedStmt* plan, const rules::Verdict& verdict);

// An old stamp was made under an earlier guard or policy.
enum class StampAge { missing, old, current };
StampAge stamp_age(const PlannedStmt* plan);

// Any violations were let through when the plan was made: in observe mode, or inside a trusted function.
rules::Verdict read_stamp(const PlannedStmt* plan);

}  // namespace copilot_guard::hooks
