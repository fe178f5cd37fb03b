#pragma once

#include <optional>

#include "analysis/functions.hpp"
#include "rules/violation.hpp"

namespace copilot_guard::rules {

std::optional<Violation> judge_function(const analysis::FunctionProfile& function);

}  // namespace copilot_guard::rules
