// What a function may reach, told from its source alone. The answers hold under any search_path, and err towards more.
#pragma once

#include <set>

#include "analysis/functions.hpp"

namespace copilot_guard::analysis {

Mentions mentions_of(Oid function);

// Whether the body of a plain SQL function holds nothing that the rules need to see as written. All else in it is
// judged when the executor prepares to call it, whether or not the server has inlined the body.
bool is_judged_when_inlined(Facts& facts, const FunctionProfile& function);

// Adds the user functions that this one node calls, itself or in the checks of a domain.
void add_user_calls_of(const Node* node, std::set<Oid>& functions);

// The calls that one part of a query makes and the rest does not, with those that defaults, aggregates and inlining
// could bring into the plan. Sorted.
std::vector<Oid> called_only_by(Facts& facts, std::set<Oid> part, std::set<Oid> rest);

struct TablesRead {
  std::set<Oid> relations;
  bool unnamed = false;  // it may read others too, as dynamic SQL can

  bool any() const { return unnamed || !relations.empty(); }
};

// What the function, or any that it calls, may read. What a trusted function returns has been released, so its
// tables do not count.
TablesRead tables_read_by(Facts& facts, Oid function);

}  // namespace copilot_guard::analysis
