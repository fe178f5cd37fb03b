#include "analysis/readable.hpp"

#include <algorithm>

#include "analysis/facts.hpp"
#include "analysis/reach.hpp"
#include "pg/encoding.hpp"
#include "pg/nodes.hpp"

extern "C" {
#include "catalog/pg_proc.h"
#include "utils/lsyscache.h"
}

namespace copilot_guard::analysis {
namespace {

using Entries = std::vector<const policy::Readable*>;

Entries entries_naming(const policy::Policy& policy, const pg::RelationFacts& relation) {
  return policy.readable_entries(pg::to_utf8(relation.schema), pg::to_utf8(relation.name));
}

// On each way up, those of the nearest table that has any.
void add_entries_above(const policy::Policy& policy, Oid relation, Entries& entries) {
  pg::check_interrupts_and_stack();
  for (const Oid parent : pg::parents_of(relation)) {
    const auto stated = pg::relation_facts(parent);
    const Entries own = stated ? entries_naming(policy, *stated) : Entries{};
    entries.insert(entries.end(), own.begin(), own.end());
    if (own.empty()) add_entries_above(policy, parent, entries);
  }
}

// A column is readable if all of them cover it. A parent's entry binds a child that a `*` covers, but opens none.
Entries entries_that_apply(const policy::Policy& policy, Oid relation) {
  const pg::ScratchMemory scratch;
  const auto stated = pg::relation_facts(relation);
  if (!stated) return {};
  if (Entries own = entries_naming(policy, *stated); !own.empty()) return own;
  Entries entries = policy.readable_entries(pg::to_utf8(stated->schema), "");
  if (!entries.empty()) add_entries_above(policy, relation, entries);
  return entries;
}

void close_column(const policy::Policy& policy, RelationLineage& relation, ColumnLineage& column) {
  column.add_restriction({relation.qualified_name + "." + column.name}, {policy.on_restricted});
  column.origins.sort_distinct();
  Traits& traits = relation.traits;
  traits.has_replacements = traits.has_replacements || column.treatment() > policy::Treatment::refuse;
  // An error in an output that nobody reads could quote it.
  traits.computes_near_restricted = traits.computes_near_restricted || relation.is_derived;
}

}  // namespace

RelationLineage close_unlisted(Facts& facts, Oid relation) {
  RelationLineage lineage = facts.source(relation);
  if (lineage.is_catalog) return lineage;
  const Entries entries = entries_that_apply(facts.policy, relation);
  if (entries.empty()) merge_into(lineage.restricted_by, {lineage.qualified_name});
  for (ColumnLineage& column : lineage.columns) {
    const std::string name = pg::to_utf8(column.name);
    const auto covers = [&](const policy::Readable* entry) { return entry->covers(name); };
    if (!name.empty() && !std::ranges::all_of(entries, covers)) close_column(facts.policy, lineage, column);
  }
  lineage.is_plain = lineage.is_plain && !entries.empty() && lineage.traits == Traits{};
  return lineage;
}

std::vector<Oid> owners_helpers_of(Facts& facts, const Query* rewritten) {
  std::set<Oid> by_owners;
  std::set<Oid> by_others;
  std::set<const void*> views;
  pg::walk_tree(rewritten, [&](const Node* node, bool in_policy) {
    const auto* entry = NODE_AS(RangeTblEntry, node);
    if (entry != nullptr && entry->rtekind == RTE_SUBQUERY && OidIsValid(pg::relation_of(entry)))
      views.insert(entry->subquery);
    add_user_calls_of(node, in_policy ? by_owners : by_others);
    return !views.contains(node);
  });
  for (const void* view : views) {
    pg::walk_tree(static_cast<const Query*>(view), [&](const Node* node, bool /*in_policy*/) {
      add_user_calls_of(node, by_owners);
      return true;
    });
  }
  return called_only_by(facts, by_owners, by_others);
}

bool may_read_in_worker(Facts& facts, const std::vector<Oid>& helpers) {
  return std::ranges::any_of(helpers, [&](Oid helper) {
    return pg::call([&] { return func_parallel(helper); }) == PROPARALLEL_SAFE && tables_read_by(facts, helper).any();
  });
}

}  // namespace copilot_guard::analysis
