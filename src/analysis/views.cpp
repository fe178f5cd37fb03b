#include "analysis/views.hpp"

#include <algorithm>
#include <set>

#include "analysis/equalities.hpp"
#include "analysis/facts.hpp"

namespace copilot_guard::analysis {
namespace {

// The columns that a view's conditions make equal, at any remove, and what each set gives away.
class EqualSets {
 public:
  EqualSets(Facts& facts, const Query* definition) : facts_(facts) {
    for (const std::vector<ColumnUse>& group : equated_columns(definition)) {
      const Origins origins = origins_of(facts, group);
      Set joined{members_of(group), origins.base_columns, origins.restricted_by, origins.treated};
      merge_into(joined.names, origins.equal_columns);
      std::erase_if(sets_, [&](const Set& known) {
        if (!overlap(known.members, joined.members)) return false;
        joined.members.insert(known.members.begin(), known.members.end());
        merge_into(joined.names, known.names);
        merge_into(joined.restricted_by, known.restricted_by);
        joined.treated.add(known.treated);
        return true;
      });
      sets_.push_back(std::move(joined));
    }
  }

  void add_what_is_equal(const std::vector<ColumnUse>& uses, Origins& origins) const {
    if (sets_.empty()) return;
    const Members members = members_of(uses);
    for (const Set& set : sets_) {
      if (!overlap(set.members, members)) continue;
      merge_into(origins.equal_columns, set.names);
      origins.add_restriction(set.restricted_by, set.treated);
    }
  }

 private:
  // A base column, as one entry of the range table reads it. So two outputs of a view beneath that show the same
  // value are one member, and two readings of one table are not.
  using Members = std::set<std::pair<const RangeTblEntry*, std::string>>;

  struct Set {
    Members members;
    Names names;
    Names restricted_by;
    Treated treated;
  };

  Members members_of(const std::vector<ColumnUse>& uses) const {
    Members members;
    for (const ColumnUse& use : uses) {
      const RelationLineage& relation = facts_.source(use.relation);
      relation.for_columns(use.number, [&](const ColumnLineage& column) {
        members.emplace(use.entry, relation.qualified_name + "." + column.name);
        for (const Names* names : {&column.origins.base_columns, &column.origins.equal_columns}) {
          for (const std::string& name : *names) members.emplace(use.entry, name);
        }
      });
    }
    return members;
  }

  static bool overlap(const Members& many, const Members& few) {
    return std::ranges::any_of(few, [&](const auto& member) { return many.contains(member); });
  }

  Facts& facts_;
  std::vector<Set> sets_;
};

class ViewTracer {
 public:
  ViewTracer(Facts& facts, const Query* definition, RelationLineage& lineage)
      : facts_(facts), definition_(definition), lineage_(lineage) {}

  void trace_outputs() {
    const EqualSets equal_sets(facts_, definition_);
    for (AttrNumber number = 1; ColumnLineage & column : lineage_.columns) {
      const Usage usage = usage_of_output(definition_, number++);
      column.origins = origins_with_subqueries(usage);
      column.origins.handles_restricted = column.origins.reaches_restricted();
      equal_sets.add_what_is_equal(usage.columns, column.origins);
      if (usage.transforms) column.origins.treated.compute();
      column.origins.sort_distinct();
    }
  }

  void trace_rows() {
    std::vector<AttrNumber> released;
    for (AttrNumber number = 1; const ColumnLineage& column : lineage_.columns) {
      if (column.released) released.push_back(number);
      ++number;
    }
    const RowChoice choice = row_choice_of(definition_, released);
    Origins& rows = lineage_.row_choice;
    rows = origins_in(choice.clauses);
    const bool filters_on_restricted = origins_with_subqueries(choice.clauses).reaches_restricted();
    // A function with one secret output has rows of its own, and so has a catalog's list of secrets.
    Usage multipliers = choice.multipliers;
    multipliers.calls.clear();
    if (!lineage_.is_catalog) lineage_.multiplied_by = origins_with_subqueries(multipliers).restricted_by;
    for (const Oid source : choice.clauses.relations)
      merge_into(lineage_.multiplied_by, facts_.source(source).multiplied_by);

    const Usage whole = usage_of_statement(definition_);
    const Origins all = origins_in(whole);
    Traits& traits = lineage_.traits;
    traits.computes_near_restricted = whole.computes && all.reaches_restricted();
    traits.locks_rows = whole.locks_rows;
    traits.untraceable = whole.has_unknown_node || whole.writes;
    // The planner drops an unread output unless it is volatile.
    for (const Oid function : all.functions) {
      if (facts_.function(function).is_volatile) rows.functions.push_back(function);
    }
    lineage_.base_relations.clear();
    for (const Oid source : whole.relations) {
      const RelationLineage& below = facts_.source(source);
      merge_into(lineage_.base_relations, below.base_relations);
      rows.functions.insert(rows.functions.end(), below.row_choice.functions.begin(), below.row_choice.functions.end());
      merge_into(rows.restricted_by, below.row_choice.restricted_by);
      merge_into(rows.restricted_by, below.restricted_by);
      traits.add(below.traits);
    }
    rows.sort_distinct();
    traits.filters_on_restricted = filters_on_restricted || (choice.has_set_outputs && all.reaches_restricted());
  }

 private:
  Origins origins_in(const Usage& usage) {
    Origins origins = origins_of(facts_, usage.columns);
    add_calls(facts_, usage, lineage_.is_catalog || lineage_.name == "pg_stat_statements", origins);
    return origins;
  }

  // Relations that a subquery in an output reads can decide its value without any column being named.
  Origins origins_with_subqueries(const Usage& usage) {
    Origins origins = origins_in(usage);
    for (const Oid source : usage.relations) {
      const RelationLineage& below = facts_.source(source);
      origins.add_restriction(below.restricted_by, kRefused);
      origins.add_restriction(below.multiplied_by, kRefused);
      origins.handles_restricted = origins.handles_restricted || below.traits.filters_on_restricted;
      origins.functions.insert(origins.functions.end(), below.row_choice.functions.begin(),
                               below.row_choice.functions.end());
    }
    origins.sort_distinct();
    return origins;
  }

  Facts& facts_;
  const Query* const definition_;
  RelationLineage& lineage_;
};

}  // namespace

void trace_view(Facts& facts, Oid view, bool materialized, RelationLineage& lineage) {
  const Query* definition = pg::view_definition(view);
  if (definition == nullptr) {
    lineage.traits.untraceable = true;
    return;
  }
  ViewTracer tracer(facts, definition, lineage);
  tracer.trace_outputs();
  tracer.trace_rows();
  if (!materialized) return;
  for (ColumnLineage& column : lineage.columns) freeze(facts, column.origins);
  lineage.row_choice.functions.clear();
  lineage.traits = {.untraceable = lineage.traits.untraceable};
}

}  // namespace copilot_guard::analysis
