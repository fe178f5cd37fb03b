#include "analysis/descendants.hpp"

#include <algorithm>
#include <set>

#include "pg/catalog.hpp"
#include "pg/transcode.hpp"
#include "policy/labels.hpp"

extern "C" {
#include "catalog/pg_class.h"
#include "catalog/pg_namespace.h"
}

namespace copilot_guard::analysis {
namespace {

constexpr Key kKey = key_of(Subject::notable_descendants);

struct Notables {
  std::unordered_map<Oid, std::set<Oid>> below;
  std::unordered_set<Oid> all;
};

bool generates_in_its_own_way(Oid table, Oid parent) {
  const std::string own = pg::generation_digest(table);
  return !own.empty() && own != pg::generation_digest(parent);
}

void add_denied_relations(const policy::Policy& policy, std::set<Oid>& relations) {
  for (const policy::ListedName& entry : policy.deny_relations) {
    for (const std::string& schema : {entry.schema->text, policy::ascii_lower(entry.schema->text)}) {
      for (const std::string& name : {entry.name.text, policy::ascii_lower(entry.name.text)}) {
        relations.insert(pg::relation_named(pg::transcode_from_utf8(schema), pg::transcode_from_utf8(name)));
      }
    }
  }
}

std::set<Oid> find_candidates(const policy::Policy& policy) {
  std::set<Oid> relations;
  const auto add = [&](const std::vector<Oid>& more) { relations.insert(more.begin(), more.end()); };
  add(policy::labelled_objects(RelationRelationId));
  for (const Oid schema : policy::labelled_objects(NamespaceRelationId)) add(pg::relations_in_schema(schema));
  add_denied_relations(policy, relations);
  add(pg::relations_with_several_parents());
  for (const Oid table : pg::relations_with_generated_columns()) {
    const std::vector<Oid> parents = pg::parents_of(table);
    if (!parents.empty() && generates_in_its_own_way(table, parents.front())) relations.insert(table);
  }
  return relations;
}

Notables find_notables(Facts& facts) {
  const pg::ScratchMemory scratch;
  facts.depend_on(key_of(Subject::relation));
  if (!facts.policy.deny_relations.empty()) facts.depend_on(key_of(Subject::schema));
  Notables notables;
  for (const Oid relation : find_candidates(facts.policy)) {
    for (std::vector<Oid> pending = pg::parents_of(relation); !pending.empty();) {
      pg::check_interrupts_and_stack();
      const Oid ancestor = pending.back();
      pending.pop_back();
      notables.all.insert(relation);
      if (!notables.below[ancestor].insert(relation).second) continue;
      for (const Oid parent : pg::parents_of(ancestor)) pending.push_back(parent);
    }
  }
  return notables;
}

// Whether a relation that has just changed is notable, was so, or may lead up from one that is.
bool may_change(const Notables& notables, const policy::Policy& policy, Oid relation) {
  if (notables.all.contains(relation) || notables.below.contains(relation)) return true;
  const pg::ScratchMemory scratch;
  const std::vector<Oid> parents = pg::parents_of(relation);
  const auto facts = parents.empty() ? std::nullopt : pg::relation_facts(relation);
  return facts && (parents.size() > 1 || !policy::relation_labels(relation).empty() || is_closed(policy, *facts) ||
                   generates_in_its_own_way(relation, parents.front()));
}

}  // namespace

std::vector<Oid> notable_descendants(Facts& facts, Oid table) {
  const auto* notables = facts.get<Notables>(kKey, [&] { return find_notables(facts); });
  if (notables == nullptr) throw std::logic_error("the search for partitions led back to itself");
  const auto found = notables->below.find(table);
  return found != notables->below.end() ? std::vector(found->second.begin(), found->second.end()) : std::vector<Oid>{};
}

void Facts::catch_up() {
  const std::vector<Oid> changed = apply_changes();
  const auto* notables = peek<Notables>(kKey);
  if (notables == nullptr) return;
  try {
    if (std::ranges::any_of(changed, [&](Oid relation) { return may_change(*notables, policy, relation); })) drop(kKey);
  } catch (...) {
    drop(kKey);
    throw;
  }
}

}  // namespace copilot_guard::analysis
