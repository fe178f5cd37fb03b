#include "analysis/row_security.hpp"

#include <algorithm>

#include "analysis/reach.hpp"
#include "pg/nodes.hpp"

namespace copilot_guard::analysis {
namespace {

bool handles_restricted(Facts& facts, const Usage& usage) {
  bool found = std::ranges::any_of(usage.relations, [&](Oid relation) {
    const RelationLineage& source = facts.source(relation);
    return !source.restricted_by.empty() || source.traits.filters_on_restricted ||
           source.traits.computes_near_restricted;
  });
  for (const ColumnUse& use : usage.columns) {
    const RelationLineage& source = facts.source(use.relation);
    source.for_columns(use.number, [&](const ColumnLineage& column) {
      found = found || column.origins.reaches_restricted() || !source.restricted_by.empty();
    });
  }
  return found;
}

}  // namespace

RowSecurity row_security_of(Facts& facts, const Query* rewritten) {
  RowSecurity found;
  std::set<Oid> by_policies;
  std::set<Oid> by_others;
  pg::walk_tree(rewritten, [&](const Node* node, bool in_policy) {
    const auto* query = NODE_AS(Query, node);
    for (const auto* entry : pg::each<RangeTblEntry>(query != nullptr ? query->rtable : NIL)) {
      if (entry->securityQuals == NIL) continue;
      found.applies = true;
      if (handles_restricted(facts, usage_of_clause(query, entry->securityQuals))) found.handles_restricted = true;
    }
    add_user_calls_of(node, in_policy ? by_policies : by_others);
    return true;
  });
  found.helpers = called_only_by(facts, std::move(by_policies), std::move(by_others));
  return found;
}

}  // namespace copilot_guard::analysis
