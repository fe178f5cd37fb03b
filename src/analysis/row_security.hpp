// What the row security policies of a rewritten query bring into it.
#pragma once

#include <vector>

#include "analysis/facts.hpp"

namespace copilot_guard::analysis {

struct RowSecurity {
  bool applies = false;
  bool handles_restricted = false;
  // The user functions that the policies call and the rest of the query does not. Sorted.
  std::vector<Oid> helpers;
};

RowSecurity row_security_of(Facts& facts, const Query* rewritten);

}  // namespace copilot_guard::analysis
