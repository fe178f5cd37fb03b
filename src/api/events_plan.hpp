// The arguments of read_events. SQL gives the first, and the planner may add the others.
#pragma once

#include <cstdint>

namespace copilot_guard::api {

inline constexpr int kSinceArgument = 0;
inline constexpr int kEarliestArgument = 1;
inline constexpr int kLatestArgument = 2;
inline constexpr int kColumnsArgument = 3;  // a bit for each column that is used

inline constexpr std::int32_t kEveryColumn = -1;
inline constexpr int kMostColumns = 31;

}  // namespace copilot_guard::api
