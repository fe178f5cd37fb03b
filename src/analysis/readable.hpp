// The policy key `readable`: what a role's SQL may name. What owners' views and policies read is not bound by it.
#pragma once

#include <vector>

#include "analysis/lineage.hpp"

namespace copilot_guard::analysis {

// The relation's lineage, with all that `readable` leaves out restricted too.
RelationLineage close_unlisted(Facts& facts, Oid relation);

// The user functions that the views and row security policies of a rewritten query call, and the rest of it does not.
// Sorted.
std::vector<Oid> owners_helpers_of(Facts& facts, const Query* rewritten);

// Whether a parallel worker could come to read a table in one of these. It would not know who made the call.
bool may_read_in_worker(Facts& facts, const std::vector<Oid>& helpers);

}  // namespace copilot_guard::analysis
