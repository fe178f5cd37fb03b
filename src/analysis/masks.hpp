// Reading an owner's mask.
#pragma once

#include <string>

#include "pg/boundary.hpp"

namespace copilot_guard::analysis {

// The role could steer a mask with its own search_path, time zone or styles. This puts fixed ones in force, until
// AtEOXact_GUC is given the level that it returns, or the transaction is rolled back.
int fix_settings_for_masks();

// The mask as an expression of `type`, with VALUE as parameter 1. Throws, naming the fault, unless it is one IMMUTABLE
// expression without a subquery. No user's function is run.
const Node* parse_mask(const std::string& mask, Oid type, Oid collation);

bool calls_user_function(const Node* expression);

}  // namespace copilot_guard::analysis
