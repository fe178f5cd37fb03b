// Which columns a query's joins and filters make equal. Showing one of them shows the others.
#pragma once

#include <vector>

#include "analysis/usage.hpp"

namespace copilot_guard::analysis {

// For each condition that can keep a row because two values match: the columns that both are made from.
std::vector<std::vector<ColumnUse>> equated_columns(const Query* query);

}  // namespace copilot_guard::analysis
