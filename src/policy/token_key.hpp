// The server's secret behind every token: a file in the data directory, so that a base backup carries it.
#pragma once

#include <array>

#include "pg/boundary.hpp"

namespace copilot_guard::policy {

using TokenKey = std::array<unsigned char, 32>;

// Reads the key, or makes a cluster's first one. Called once, while the library is preloaded, so that a leader and its
// parallel workers cannot disagree. A fault is logged, and stops nothing but tokens.
void load_token_key();

// Throws a pg::Error that names the fault, if there was one.
const TokenKey& token_key();

}  // namespace copilot_guard::policy
