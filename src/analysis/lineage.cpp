#include "analysis/lineage.hpp"

#include <algorithm>
#include <set>

#include "analysis/built_ins.hpp"
#include "analysis/descendants.hpp"
#include "analysis/facts.hpp"
#include "analysis/reach.hpp"
#include "analysis/views.hpp"
#include "pg/encoding.hpp"
#include "policy/labels.hpp"

extern "C" {
#include "catalog/pg_class.h"
}

namespace copilot_guard::analysis {
namespace {

using policy::Label;
using policy::Treatment;

Treated treatment_of(const policy::Policy& policy, const policy::DataLabel& label) {
  if (label.word != Label::restricted) return {};
  const policy::Restriction& stated = label.restriction;
  const Treatment treatment = policy.treatment_of(stated.class_name);
  if (treatment == Treatment::pseudonym) return {treatment, {stated.class_name, "", false}};
  return treatment == Treatment::mask ? Treated{treatment, {"", stated.mask, stated.mask_is_free}} : Treated{treatment};
}

bool binds(const policy::Policy& policy, const policy::DataLabel& label) {
  return treatment_of(policy, label).treatment != Treatment::open;
}

template <typename Element>
void make_distinct(std::vector<Element>& elements) {
  std::sort(elements.begin(), elements.end());
  elements.erase(std::unique(elements.begin(), elements.end()), elements.end());
}

template <typename Element>
void append(std::vector<Element>& elements, const std::vector<Element>& more) {
  elements.insert(elements.end(), more.begin(), more.end());
}

void add_column(Origins& origins, const RelationLineage& relation, const ColumnLineage& column) {
  const Origins& more = column.origins;
  append(origins.base_columns, more.base_columns);
  append(origins.derived_columns, more.derived_columns);
  append(origins.equal_columns, more.equal_columns);
  append(origins.functions, more.functions);
  origins.handles_restricted = origins.handles_restricted || more.handles_restricted;
  if (!column.released) origins.add_restriction(more.restricted_by, more.treated);
  origins.add_restriction(relation.restricted_by, kRefused);
  Names& own_kind = relation.is_derived ? origins.derived_columns : origins.base_columns;
  own_kind.push_back(relation.qualified_name + "." + column.name);
}

// Parents and children hold the same column under the same name, but not always the same number.
template <typename Visit>
void for_shared_columns(RelationLineage& relation, const RelationLineage& relative, Visit visit) {
  std::unordered_map<std::string_view, const ColumnLineage*> theirs;
  relative.for_columns(0, [&](const ColumnLineage& column) { theirs.emplace(column.name, &column); });
  for (ColumnLineage& column : relation.columns) {
    if (const auto same = theirs.find(column.name); same != theirs.end()) visit(column, *same->second);
  }
}

RelationLineage describe(Oid relation, const pg::RelationFacts& stated) {
  RelationLineage lineage;
  lineage.name = stated.name;
  lineage.qualified_name = stated.schema + "." + stated.name;
  lineage.is_catalog = pg::is_built_in(relation) || stated.schema == policy::kOwnSchema;
  lineage.is_derived = stated.kind == RELKIND_VIEW || stated.kind == RELKIND_MATVIEW;
  lineage.base_relations = {lineage.qualified_name};
  lineage.traits.has_row_security = stated.has_row_security;
  for (const pg::ColumnFacts& column : stated.columns) lineage.columns.push_back({column.name, {}});
  return lineage;
}

void inherit(RelationLineage& child, const RelationLineage& parent) {
  merge_into(child.restricted_by, parent.restricted_by);
  merge_into(child.base_relations, parent.base_relations);
  for_shared_columns(child, parent, [&](ColumnLineage& ours, const ColumnLineage& theirs) {
    // A release carries down, unless the child's column is restricted on its own account.
    if (theirs.released && ours.origins.restricted_by.empty()) ours.released = true;
    add_column(ours.origins, parent, theirs);
    ours.origins.sort_distinct();
  });
}

void trace_generated_column(Facts& facts, Oid table, AttrNumber number, bool computed_on_read,
                            RelationLineage& lineage) {
  const Usage usage = usage_of_expression(pg::generation_expression(table, number), table);
  lineage.traits.untraceable = lineage.traits.untraceable || usage.has_unknown_node;
  Origins origins = lineage.columns[number - 1].origins;
  const Treated own = std::exchange(origins.treated, {});
  for (const ColumnUse& use : usage.columns) {
    lineage.for_columns(use.number, [&](const ColumnLineage& input) { add_column(origins, lineage, input); });
  }
  origins.treated.compute();
  origins.treated.add(own);
  add_calls(facts, usage, false, origins);
  freeze(facts, origins);
  origins.handles_restricted = computed_on_read && !origins.restricted_by.empty();
  lineage.columns[number - 1].origins = std::move(origins);
}

struct OwnLineage {
  RelationLineage lineage;
  bool may_have_children = false;
};

const OwnLineage* with_ancestors(Facts& facts, Oid relation);

// A table's rows are also rows of its ancestors, but never of its siblings.
OwnLineage trace_with_ancestors(Facts& facts, Oid relation) {
  const pg::ScratchMemory scratch;
  facts.depend_on(key_of(Subject::relation, relation));
  const auto stated = pg::relation_facts(relation);
  if (!stated) return {untraceable_relation()};
  facts.depend_on(key_of(Subject::schema, pg::schema_hash(stated->schema_oid)));
  const std::map<int, policy::DataLabel> labels = policy::relation_labels(relation);
  const auto label_of = [&](int number) { return labels.contains(number) ? labels.at(number) : policy::DataLabel{}; };

  RelationLineage lineage = describe(relation, *stated);
  if (binds(facts.policy, label_of(0)) || is_closed(facts.policy, *stated)) {
    lineage.restricted_by = {lineage.qualified_name};
  }
  for (int number = 1; ColumnLineage & column : lineage.columns)
    column.released = label_of(number++).word == Label::allowed;
  if (lineage.is_derived) trace_view(facts, relation, stated->kind == RELKIND_MATVIEW, lineage);
  const bool has_secrets = pg::is_built_in(relation) || stated->name == "pg_stat_statements";
  for (int number = 1; ColumnLineage & column : lineage.columns) {
    const bool is_secret = has_secrets && built_in::is_secret_column(stated->name, column.name);
    const Treated own = is_secret ? kRefused : treatment_of(facts.policy, label_of(number));
    if (own.treatment != Treatment::open)
      column.origins.add_restriction({lineage.qualified_name + "." + column.name}, own);
    make_distinct(column.origins.restricted_by);
    ++number;
  }
  for (const Oid parent : pg::parents_of(relation)) {
    const OwnLineage* above = with_ancestors(facts, parent);
    if (above == nullptr || above->lineage.name.empty()) return {untraceable_relation()};
    inherit(lineage, above->lineage);
  }
  for (AttrNumber number = 1; const pg::ColumnFacts& column : stated->columns) {
    if (column.generated) trace_generated_column(facts, relation, number, column.computed_on_read, lineage);
    ++number;
  }
  return {std::move(lineage), stated->may_have_children};
}

const OwnLineage* with_ancestors(Facts& facts, Oid relation) {
  return facts.get<OwnLineage>(key_of(Subject::lineage_with_ancestors, relation),
                               [&] { return trace_with_ancestors(facts, relation); });
}

}  // namespace

void merge_into(Names& names, const Names& more) {
  if (more.empty()) return;
  append(names, more);
  make_distinct(names);
}

void Treated::add(const Treated& other) {
  if (other.treatment == Treatment::open || other == *this) return;
  const bool refuses = treatment == Treatment::refuse || other.treatment == Treatment::refuse;
  *this = treatment == Treatment::open ? other : Treated{refuses ? Treatment::refuse : Treatment::hide};
}

void Treated::compute() {
  if (treatment > Treatment::hide) *this = {Treatment::hide};
}

void Origins::add_restriction(const Names& by, const Treated& how) {
  if (by.empty()) return;
  append(restricted_by, by);
  treated.add(how.treatment == Treatment::open ? kRefused : how);
}

void Origins::sort_distinct() {
  for (Names* names : {&base_columns, &derived_columns, &equal_columns, &restricted_by}) make_distinct(*names);
  make_distinct(functions);
}

void ColumnLineage::add_restriction(const Names& by, const Treated& how) {
  if (std::exchange(released, false)) {
    origins.restricted_by.clear();
    origins.treated = {};
  }
  origins.add_restriction(by, how);
}

void Traits::add(const Traits& more) {
  computes_near_restricted = computes_near_restricted || more.computes_near_restricted;
  has_replacements = has_replacements || more.has_replacements;
  has_row_security = has_row_security || more.has_row_security;
  locks_rows = locks_rows || more.locks_rows;
  untraceable = untraceable || more.untraceable;
}

bool RelationLineage::has_anything_restricted() const {
  return traits.untraceable || is_closed() || std::ranges::any_of(columns, &ColumnLineage::restricted);
}

// Reading a table reads its descendants too.
RelationLineage trace_relation(Facts& facts, Oid relation) {
  const OwnLineage* own = with_ancestors(facts, relation);
  if (own == nullptr) return untraceable_relation();
  RelationLineage lineage = own->lineage;
  for (const Oid descendant : own->may_have_children ? notable_descendants(facts, relation) : std::vector<Oid>{}) {
    const OwnLineage* below = with_ancestors(facts, descendant);
    if (below == nullptr) return untraceable_relation();
    merge_into(lineage.restricted_by, below->lineage.restricted_by);
    for_shared_columns(lineage, below->lineage, [](ColumnLineage& ours, const ColumnLineage& theirs) {
      if (theirs.restricted()) ours.add_restriction(theirs.origins.restricted_by, theirs.origins.treated);
    });
  }
  for (ColumnLineage& column : lineage.columns) make_distinct(column.origins.restricted_by);
  lineage.traits.has_replacements =
      lineage.traits.has_replacements || std::ranges::any_of(lineage.columns, [](const ColumnLineage& column) {
        return column.treatment() > Treatment::refuse;
      });
  lineage.is_plain = !lineage.is_derived && lineage.restricted_by.empty() && lineage.traits == Traits{};
  return lineage;
}

const RelationLineage& untraceable_relation() {
  static const RelationLineage unknown = [] {
    RelationLineage lineage;
    lineage.traits.untraceable = true;
    return lineage;
  }();
  return unknown;
}

Origins origins_of(Facts& facts, const std::vector<ColumnUse>& uses) {
  std::set<std::pair<Oid, AttrNumber>> seen;
  Origins origins;
  for (const ColumnUse& use : uses) {
    if (!seen.emplace(use.relation, use.number).second) continue;
    const RelationLineage& source = facts.source(use.relation);
    origins.add_restriction(source.restricted_by, kRefused);
    source.for_columns(use.number, [&](const ColumnLineage& column) { add_column(origins, source, column); });
  }
  origins.sort_distinct();
  return origins;
}

bool is_closed(const policy::Policy& policy, const pg::RelationFacts& relation) {
  const bool is_ours = relation.schema == policy::kOwnSchema;
  return relation.kind == RELKIND_TOASTVALUE || binds(policy, policy::schema_label(relation.schema_oid)) ||
         (is_ours && relation.name != "labels" && relation.name != "guarded_roles") ||
         (!policy.deny_relations.empty() &&
          policy.denies_relation(pg::to_utf8(relation.schema), pg::to_utf8(relation.name)));
}

void add_calls(Facts& facts, const Usage& usage, bool in_catalog_view, Origins& origins) {
  for (const Call& call : usage.calls) {
    const FunctionProfile& function = facts.function(call.function);
    origins.functions.push_back(call.function);
    if (function.use_instead != nullptr && !in_catalog_view) origins.add_restriction({function.name}, kRefused);
  }
  origins.sort_distinct();
}

void freeze(Facts& facts, Origins& origins) {
  origins.handles_restricted = false;
  for (const Oid stored_call : std::exchange(origins.functions, {})) {
    Treated worst;
    std::set<Oid> seen;
    // A view among the tables may call further functions.
    for (std::vector<Oid> pending{stored_call}; !pending.empty() && worst != kRefused;) {
      const Oid function = pending.back();
      pending.pop_back();
      if (!seen.insert(function).second) continue;
      const TablesRead tables = tables_read_by(facts, function);
      if (tables.unnamed) worst.add({facts.policy.on_restricted});
      for (const Oid table : tables.relations) {
        const RelationLineage& source = facts.source(table);
        if (source.is_closed() || source.traits.untraceable) worst = kRefused;
        append(pending, source.row_choice.functions);
        for (const ColumnLineage& column : source.columns) {
          worst.add({column.treatment()});
          append(pending, column.origins.functions);
        }
      }
    }
    worst.compute();
    if (worst.treatment != Treatment::open) origins.add_restriction({facts.function(stored_call).name}, worst);
  }
  origins.sort_distinct();
}

}  // namespace copilot_guard::analysis
