// A cached plan reaches only the executor, so the planner hook writes its verdict into the plan itself.
#pragma once

#include <optional>

#include "rules/judge.hpp"

extern "C" {
#include "nodes/plannodes.h"
}

namespace copilot_guard::hooks {

struct Stamp {
  // Its violations were let through when the plan was made: in observe mode, or inside a trusted function.
  rules::Verdict verdict;
  // Made under the guard that is in force now.
  bool current = false;
};

void write_stamp(PlannedStmt* plan, const rules::Verdict& verdict);

// Empty if the plan was never judged.
std::optional<Stamp> read_stamp(const PlannedStmt* plan);

}  // namespace copilot_guard::hooks
