#include "analysis/descent.hpp"

#include "analysis/facts.hpp"
#include "pg/dependents.hpp"
#include "policy/label_index.hpp"
#include "policy/labels.hpp"

extern "C" {
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_proc.h"
#include "utils/lsyscache.h"
}

namespace copilot_guard::analysis {
namespace {

// Only labels count under it. It tells their classes apart with `pseudonym`, and their masks with `mask`.
std::shared_ptr<Knowledge> knowledge_of_labels(policy::Treatment treatment) {
  policy::Policy policy;
  policy.on_restricted = treatment;
  return std::make_shared<Knowledge>(std::move(policy));
}

struct StoredValue {
  std::optional<policy::Restriction> restriction;
  bool released = false;

  void add(const policy::DataLabel& label) {
    released = released || label.word == policy::Label::allowed;
    if (label.word == policy::Label::restricted) policy::tighten(restriction, label.restriction);
  }
  void inherit(const StoredValue& above) {
    released = released || (above.released && !restriction);
    if (above.is_restricted()) policy::tighten(restriction, above.restriction.value_or(policy::Restriction{}));
  }
  bool is_restricted() const { return restriction && !released; }
};

// By column name; the empty one is the table.
using StoredValues = std::map<std::string, StoredValue>;

bool calls_reach_restricted(const Usage& usage) {
  if (std::ranges::all_of(usage.calls, pg::is_built_in, &Call::function)) return false;
  const auto knowledge = knowledge_of_labels(policy::Treatment::refuse);
  Facts facts(knowledge);
  Origins origins;
  add_calls(facts, usage, false, origins);
  freeze(facts, origins);
  return !origins.restricted_by.empty();
}

bool is_computed_from_restricted(Oid table, AttrNumber number, const pg::RelationFacts& stated, StoredValues& values) {
  const Usage usage = usage_of_expression(pg::generation_expression(table, number), table);
  return calls_reach_restricted(usage) || std::ranges::any_of(usage.columns, [&](const ColumnUse& use) {
           return use.number > 0 && values[stated.columns.at(use.number - 1).name].is_restricted();
         });
}

StoredValues stored_values(Oid table, const pg::RelationFacts& stated) {
  pg::check_interrupts_and_stack();
  StoredValues values;
  values[""].add(policy::schema_label(stated.schema_oid));
  for (const auto& [number, label] : policy::relation_labels(table))
    values[number > 0 ? stated.columns.at(number - 1).name : ""].add(label);
  for (const Oid parent : pg::parents_of(table)) {
    const auto above = pg::relation_facts(parent);
    if (!above) continue;
    for (const auto& [name, value] : stored_values(parent, *above)) values[name].inherit(value);
  }
  for (AttrNumber number = 1; const pg::ColumnFacts& column : stated.columns) {
    // A class's token or mask stands for its own values, not for what was computed from them.
    if (column.generated && is_computed_from_restricted(table, number, stated, values))
      policy::tighten(values[column.name].restriction, {});
    ++number;
  }
  return values;
}

}  // namespace

Restrictions restrictions_on_rows(Oid table) {
  const pg::ScratchMemory scratch;
  const auto stated = pg::relation_facts(table);
  if (!stated) return {};
  StoredValues values = stored_values(table, *stated);
  Restrictions restrictions;
  const auto add = [&](int number, const StoredValue& value) {
    if (value.restriction && !value.released) restrictions[number] = *value.restriction;
  };
  add(0, values[""]);
  for (int number = 1; const pg::ColumnFacts& column : stated->columns) {
    if (!column.name.empty()) add(number, values[column.name]);
    ++number;
  }
  return restrictions;
}

bool is_under_labels(Oid table) {
  for (std::vector<Oid> pending{table}; !pending.empty();) {
    const Oid next = pending.back();
    pending.pop_back();
    const Oid schema = pg::call([&] { return get_rel_namespace(next); });
    if (policy::has_labels(RelationRelationId, next) || policy::has_labels(NamespaceRelationId, schema)) return true;
    for (const Oid parent : pg::parents_of(next)) pending.push_back(parent);
  }
  return false;
}

std::vector<Oid> with_descendants(Oid table) {
  const List* all = pg::call([&] { return find_all_inheritors(table, NoLock, nullptr); });
  std::vector<Oid> tables(list_length(all));
  for (int index = 0; Oid & one : tables) one = list_nth_oid(all, index++);
  return tables;
}

std::map<int, Source> sources_of_stored_view(Oid materialized_view) {
  std::map<int, Source> sources;
  for (const policy::Treatment probe : {policy::Treatment::pseudonym, policy::Treatment::mask}) {
    const auto knowledge = knowledge_of_labels(probe);
    Facts facts(knowledge);
    const RelationLineage& lineage = facts.relation(materialized_view);
    if (!lineage.multiplied_by.empty()) sources[0].restricted_by = lineage.multiplied_by;
    for (int number = 0; const ColumnLineage& column : lineage.columns) {
      ++number;
      if (!column.restricted()) continue;
      Source& source = sources[number];
      source.restricted_by = column.origins.restricted_by;
      const policy::Restriction& found = column.origins.treated.restriction;
      if (probe == policy::Treatment::pseudonym) {
        source.restriction.class_name = found.class_name;
      } else if (!source.restriction.class_name.empty()) {
        source.restriction = {source.restriction.class_name, found.mask, found.mask_is_free};
      }
    }
    if (sources.empty()) break;
  }
  return sources;
}

std::vector<Oid> StoredReaders::of(Oid catalog, Oid object) {
  std::vector<Oid> stored;
  std::vector<std::pair<Oid, Oid>> pending;
  const auto reach = [&](Oid next_catalog, Oid next) {
    if (seen_.emplace(next_catalog, next).second) pending.emplace_back(next_catalog, next);
  };
  reach(catalog, object);
  while (!pending.empty()) {
    pg::check_interrupts_and_stack();
    const auto [read_catalog, read] = pending.back();
    pending.pop_back();
    const pg::Dependents dependents = pg::dependents_of(read_catalog, read);
    for (const Oid function : dependents.functions) reach(ProcedureRelationId, function);
    for (const Oid relation : dependents.relations) {
      if (pg::stores_rows(relation) && seen_.emplace(InvalidOid, relation).second) stored.push_back(relation);
      reach(RelationRelationId, relation);
    }
    // Reading a table reads its descendants too.
    if (read_catalog == RelationRelationId && pg::may_have_parents(read)) {
      for (const Oid parent : pg::parents_of(read)) reach(RelationRelationId, parent);
    }
  }
  return stored;
}

}  // namespace copilot_guard::analysis
