// What stands behind each relation and column, through views, generated columns and inheritance.
#pragma once

#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "pg/catalog.hpp"
#include "rules/functions.hpp"
#include "rules/usage.hpp"

namespace copilot_guard::rules {

// Sorted and distinct. Each is schema.table or schema.table.column, without quotes.
using Names = std::vector<std::string>;

void merge_into(Names& names, const Names& more);

// Where a value comes from.
struct Origins {
  Names base_columns;
  Names derived_columns;  // of the views and materialized views on the way
  Names restricted_by;
  std::vector<Oid> functions;  // called when the value is read
};

struct ColumnLineage {
  std::string name;  // empty if dropped
  Origins origins;   // without the column itself
  bool released = false;

  bool restricted() const { return !released && !origins.restricted_by.empty(); }
};

struct RelationLineage {
  std::string name;
  std::string qualified_name;
  bool is_catalog = false;
  bool is_derived = false;  // a view or materialized view
  // Not empty if the relation may not be read at all.
  Names restricted_by;
  std::vector<ColumnLineage> columns;
  Names base_relations;
  // Of a view's own filters, joins, grouping and sorting. Its functions are called whichever columns are read.
  Origins row_choice;
  bool computes_near_restricted = false;  // a view that both computes outputs and reaches restricted data
  bool locks_rows = false;
  bool untraceable = false;

  // Calls `visit` for the column with this number, or for each one if it is 0. System columns have no lineage.
  template <typename Visit>
  void for_columns(AttrNumber number, Visit visit) const {
    const int count = static_cast<int>(columns.size());
    for (int index = number == 0 ? 0 : number - 1; index >= 0 && index < count; ++index) {
      if (!columns[index].name.empty()) visit(columns[index]);
      if (number != 0) return;
    }
  }
};

// Works out each relation once, so views that share subviews cost no more than their definitions are long.
class Lineage {
 public:
  Lineage(const policy::Policy& policy, FunctionRules& functions) : policy_(policy), functions_(functions) {}

  const RelationLineage& relation(Oid relation) {
    const auto known = relations_.find(relation);
    return known != relations_.end() ? known->second : learn(relation);
  }

  Origins origins_of(const std::vector<ColumnUse>& uses);

 private:
  const RelationLineage& learn(Oid relation);
  RelationLineage build(Oid relation);
  const RelationLineage& with_ancestors(Oid relation);
  bool is_closed(const pg::RelationFacts& facts) const;
  void trace_view(Oid view, bool materialized, RelationLineage& lineage);
  void trace_generated_column(Oid table, AttrNumber number, RelationLineage& lineage);
  void add_calls(const Usage& usage, bool in_catalog_view, Origins& origins);
  void freeze(Origins& origins);

  const policy::Policy& policy_;
  FunctionRules& functions_;
  std::unordered_map<Oid, RelationLineage> relations_;
  std::unordered_map<Oid, RelationLineage> with_ancestors_;
  std::unordered_set<Oid> in_progress_;
};

}  // namespace copilot_guard::rules
