#include "rules/lineage.hpp"

#include <algorithm>

#include "pg/catalog.hpp"
#include "pg/encoding.hpp"
#include "policy/changes.hpp"
#include "policy/labels.hpp"
#include "rules/built_ins.hpp"

extern "C" {
#include "catalog/pg_class.h"
}

namespace copilot_guard::rules {
namespace {

using policy::Label;

template <typename Element>
void sort_distinct(std::vector<Element>& elements) {
  std::sort(elements.begin(), elements.end());
  elements.erase(std::unique(elements.begin(), elements.end()), elements.end());
}

template <typename Element>
void append(std::vector<Element>& elements, const std::vector<Element>& more) {
  elements.insert(elements.end(), more.begin(), more.end());
}

void sort_distinct(Origins& origins) {
  sort_distinct(origins.base_columns);
  sort_distinct(origins.derived_columns);
  sort_distinct(origins.restricted_by);
  sort_distinct(origins.functions);
}

void add_column(Origins& origins, const RelationLineage& relation, const ColumnLineage& column) {
  Names& own_kind = relation.is_derived ? origins.derived_columns : origins.base_columns;
  own_kind.push_back(relation.qualified_name + "." + column.name);
  append(origins.base_columns, column.origins.base_columns);
  append(origins.derived_columns, column.origins.derived_columns);
  append(origins.functions, column.origins.functions);
  append(origins.restricted_by, relation.restricted_by);
  if (!column.released) append(origins.restricted_by, column.origins.restricted_by);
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

RelationLineage describe(Oid relation, const pg::RelationFacts& facts) {
  RelationLineage lineage;
  lineage.name = facts.name;
  lineage.qualified_name = facts.schema + "." + facts.name;
  lineage.is_catalog = pg::is_built_in(relation) || facts.schema == policy::kOwnSchema;
  lineage.is_derived = facts.kind == RELKIND_VIEW || facts.kind == RELKIND_MATVIEW;
  lineage.base_relations = {lineage.qualified_name};
  for (const pg::ColumnFacts& column : facts.columns) lineage.columns.push_back({column.name, {}});
  return lineage;
}

void inherit(RelationLineage& child, const RelationLineage& parent) {
  merge_into(child.restricted_by, parent.restricted_by);
  merge_into(child.base_relations, parent.base_relations);
  for_shared_columns(child, parent, [&](ColumnLineage& ours, const ColumnLineage& theirs) {
    // A release carries down, unless the child's column is restricted on its own account.
    if (theirs.released && ours.origins.restricted_by.empty()) ours.released = true;
    add_column(ours.origins, parent, theirs);
    sort_distinct(ours.origins);
  });
}

bool is_public_part_of_own_schema(const std::string& name) {
  return name == "labels" || name == "guarded_roles";
}

const RelationLineage& untraceable_relation() {
  static const RelationLineage unknown = [] {
    RelationLineage lineage;
    lineage.untraceable = true;
    return lineage;
  }();
  return unknown;
}

}  // namespace

void merge_into(Names& names, const Names& more) {
  append(names, more);
  sort_distinct(names);
}

const RelationLineage& Lineage::learn(Oid relation) {
  pg::check_interrupts_and_stack();
  // CREATE OR REPLACE can tie views into a loop.
  if (!in_progress_.insert(relation).second) return untraceable_relation();
  try {
    RelationLineage built = build(relation);
    in_progress_.erase(relation);
    return relations_.emplace(relation, std::move(built)).first->second;
  } catch (...) {
    in_progress_.erase(relation);
    throw;
  }
}

Origins Lineage::origins_of(const std::vector<ColumnUse>& uses) {
  std::vector<ColumnUse> distinct = uses;
  sort_distinct(distinct);
  Origins origins;
  for (const ColumnUse& use : distinct) {
    const RelationLineage& source = relation(use.relation);
    append(origins.restricted_by, source.restricted_by);
    source.for_columns(use.number, [&](const ColumnLineage& column) { add_column(origins, source, column); });
  }
  sort_distinct(origins);
  return origins;
}

// Reading a table reads its descendants too.
RelationLineage Lineage::build(Oid relation) {
  RelationLineage lineage = with_ancestors(relation);
  for (const Oid child : pg::children_of(relation)) {
    const RelationLineage& below = this->relation(child);
    merge_into(lineage.restricted_by, below.restricted_by);
    for_shared_columns(lineage, below, [](ColumnLineage& ours, const ColumnLineage& theirs) {
      if (!theirs.restricted()) return;
      if (ours.released) ours.origins.restricted_by.clear();
      ours.released = false;
      merge_into(ours.origins.restricted_by, theirs.origins.restricted_by);
    });
  }
  return lineage;
}

// A table's rows are also rows of its ancestors, but never of its siblings.
const RelationLineage& Lineage::with_ancestors(Oid relation) {
  if (const auto known = with_ancestors_.find(relation); known != with_ancestors_.end()) return known->second;
  pg::check_interrupts_and_stack();
  const pg::ScratchMemory scratch;
  policy::watch_relation(relation);
  const auto facts = pg::relation_facts(relation);
  if (!facts) return untraceable_relation();
  const std::map<int, Label> labels = policy::relation_labels(relation);
  const auto label_of = [&](int number) { return labels.contains(number) ? labels.at(number) : Label::none; };

  RelationLineage lineage = describe(relation, *facts);
  if (label_of(0) == Label::restricted || is_closed(*facts)) lineage.restricted_by = {lineage.qualified_name};
  if (lineage.is_derived) trace_view(relation, facts->kind == RELKIND_MATVIEW, lineage);
  const bool has_secrets = pg::is_built_in(relation) || facts->name == "pg_stat_statements";
  for (int number = 1; ColumnLineage & column : lineage.columns) {
    const Label label = label_of(number++);
    column.released = label == Label::allowed;
    if (label == Label::restricted || (has_secrets && built_in::is_secret_column(facts->name, column.name))) {
      merge_into(column.origins.restricted_by, {lineage.qualified_name + "." + column.name});
    }
  }
  for (const Oid parent : pg::parents_of(relation)) inherit(lineage, with_ancestors(parent));
  for (int number = 1; number <= static_cast<int>(facts->columns.size()); ++number) {
    if (facts->columns[number - 1].generated) trace_generated_column(relation, number, lineage);
  }
  return with_ancestors_.emplace(relation, std::move(lineage)).first->second;
}

bool Lineage::is_closed(const pg::RelationFacts& facts) const {
  return facts.kind == RELKIND_TOASTVALUE || policy::schema_label(facts.schema_oid) == Label::restricted ||
         (facts.schema == policy::kOwnSchema && !is_public_part_of_own_schema(facts.name)) ||
         policy_.denies_relation(pg::to_utf8(facts.schema), pg::to_utf8(facts.name));
}

void Lineage::trace_view(Oid view, bool materialized, RelationLineage& lineage) {
  const Query* definition = pg::view_definition(view);
  if (definition == nullptr) {
    lineage.untraceable = true;
    return;
  }
  const auto origins_in = [&](const Usage& usage) {
    Origins origins = origins_of(usage.columns);
    add_calls(usage, lineage.is_catalog || lineage.name == "pg_stat_statements", origins);
    return origins;
  };
  for (AttrNumber number = 1; ColumnLineage & column : lineage.columns) {
    const Usage usage = usage_of_output(definition, number++);
    column.origins = origins_in(usage);
    // Relations that a subquery in the output reads can decide its value without any column being named.
    for (const Oid source : usage.relations) {
      merge_into(column.origins.restricted_by, relation(source).restricted_by);
      append(column.origins.functions, relation(source).row_choice.functions);
    }
    if (materialized) freeze(column.origins);
  }

  const Usage whole = usage_of_statement(definition);
  lineage.row_choice = origins_in(usage_of_row_choice(definition));
  const Origins all_origins = origins_in(whole);
  lineage.computes_near_restricted = whole.computes && !all_origins.restricted_by.empty();
  lineage.locks_rows = whole.locks_rows;
  lineage.untraceable = whole.has_unknown_node || whole.writes;
  lineage.base_relations.clear();
  // The planner drops an unread output unless it is volatile.
  for (const Oid function : all_origins.functions) {
    if (functions_.profile(function).is_volatile) lineage.row_choice.functions.push_back(function);
  }
  for (const Oid source : whole.relations) {
    const RelationLineage& below = relation(source);
    append(lineage.base_relations, below.base_relations);
    append(lineage.row_choice.functions, below.row_choice.functions);
    append(lineage.row_choice.restricted_by, below.row_choice.restricted_by);
    append(lineage.row_choice.restricted_by, below.restricted_by);
    lineage.computes_near_restricted = lineage.computes_near_restricted || below.computes_near_restricted;
    lineage.locks_rows = lineage.locks_rows || below.locks_rows;
    lineage.untraceable = lineage.untraceable || below.untraceable;
  }
  sort_distinct(lineage.base_relations);
  sort_distinct(lineage.row_choice);
  if (materialized) {
    lineage.row_choice.functions.clear();
    lineage.locks_rows = false;
  }
}

void Lineage::trace_generated_column(Oid table, AttrNumber number, RelationLineage& lineage) {
  const Usage usage = usage_of_expression(pg::generation_expression(table, number), table);
  lineage.untraceable = lineage.untraceable || usage.has_unknown_node;
  Origins origins = lineage.columns[number - 1].origins;
  for (const ColumnUse& use : usage.columns) {
    lineage.for_columns(use.number, [&](const ColumnLineage& input) { add_column(origins, lineage, input); });
  }
  add_calls(usage, false, origins);
  freeze(origins);
  sort_distinct(origins);
  lineage.columns[number - 1].origins = std::move(origins);
}

// A catalog view has its secret columns listed by name. In any other view the whole result of such a function counts.
void Lineage::add_calls(const Usage& usage, bool in_catalog_view, Origins& origins) {
  for (const Call& call : usage.calls) {
    const FunctionProfile& function = functions_.profile(call.function);
    origins.functions.push_back(call.function);
    if (function.use_instead != nullptr && !in_catalog_view) origins.restricted_by.push_back(function.name);
  }
  sort_distinct(origins);
}

// Reading a stored value calls nothing, so no rule will ever see what its functions read.
void Lineage::freeze(Origins& origins) {
  for (const Oid function : std::exchange(origins.functions, {})) {
    if (functions_.may_read_tables(function)) merge_into(origins.restricted_by, {functions_.profile(function).name});
  }
}

}  // namespace copilot_guard::rules
