#pragma once

#include <string>

#include "cli/policy/state.hpp"

namespace copilot_guard::cli {

// guard.yaml: sorted, with one fact on each line, and without the keys that have their defaults.
std::string policy_yaml(const PolicyState& state);

}  // namespace copilot_guard::cli
