#pragma once

#include <string>
#include <vector>

#include "cli/policy/state.hpp"

namespace copilot_guard::cli {

// Gives each role that has a record of reads a `readable` of just what its SQL named. `since` is an interval, or empty
// for all that is kept. Returns warnings about what the record may lack.
std::vector<std::string> limit_to_reads(const Ask& ask, const std::string& since, PolicyState& state);

}  // namespace copilot_guard::cli
