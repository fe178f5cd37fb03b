// Where the planner has nothing to go on and guesses high, so that the cost gate would refuse honest queries.
#pragma once

#include <optional>

#include "pg/plans.hpp"

namespace copilot_guard::analysis {

// The cost gate counts a join that yields more than this many times its larger input.
inline constexpr double kMultiplyingFactor = 10;

// The rows per loop to assume for this node, if the planner's own figure is such a guess.
std::optional<double> modest_guess(const PlannedStmt* statement, const Plan* plan);

// The planner gives 200 values to any key with no statistics, which makes a sound join look multiplying.
// If `planned_keys` is that guess, this is the number to assume instead; infinity where nothing is known.
std::optional<double> better_key_count(const PlannedStmt* statement, const Plan* join, double planned_keys);

// Autovacuum never analyses a table of a few rows, and the planner then takes it for thousands.
bool reads_tiny_table(const PlannedStmt* statement, const Plan* input);

}  // namespace copilot_guard::analysis
