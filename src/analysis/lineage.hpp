// What stands behind each relation and column, through views, generated columns and inheritance.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "analysis/usage.hpp"
#include "pg/catalog.hpp"
#include "policy/policy.hpp"

namespace copilot_guard::analysis {

class Facts;

// Sorted and distinct. Each is schema.table or schema.table.column, without quotes.
using Names = std::vector<std::string>;

void merge_into(Names& names, const Names& more);

// What a role gets of a value, from all the restrictions that reach it.
struct Treated {
  policy::Treatment treatment = policy::Treatment::open;
  policy::Restriction restriction = {};  // only what the treatment uses: a pseudonym's class, or a mask

  // Any refusal refuses, identical treatments hold, and any other mix hides.
  void add(const Treated& other);
  // A token or mask stands for the value itself, not for what is computed from it.
  void compute();
  bool operator==(const Treated&) const = default;
};
inline const Treated kRefused{policy::Treatment::refuse};

// Where a value comes from.
struct Origins {
  Names base_columns;
  Names derived_columns;  // of the views and materialized views on the way
  Names equal_columns;    // base columns that a view on the way has matched it with
  Names restricted_by;
  Treated treated;             // open exactly when restricted_by is empty
  std::vector<Oid> functions;  // called when the value is read
  // Restricted data is handled when the value is read, although an owner has released the result.
  bool handles_restricted = false;

  bool reaches_restricted() const { return handles_restricted || !restricted_by.empty(); }
  void add_restriction(const Names& by, const Treated& how);
  void sort_distinct();
};

struct ColumnLineage {
  std::string name;  // empty if dropped
  Origins origins;   // without the column itself
  bool released = false;

  // For a reason that no release covers.
  void add_restriction(const Names& by, const Treated& how);
  bool restricted() const { return !released && !origins.restricted_by.empty(); }
  policy::Treatment treatment() const {
    return restricted() ? std::max(origins.treated.treatment, policy::Treatment::refuse) : policy::Treatment::open;
  }
};

// What holds whichever columns are read. A view has the traits of all that it reads.
struct Traits {
  bool computes_near_restricted = false;  // a view that both computes outputs and reaches restricted data
  bool filters_on_restricted = false;     // but not for a subquery in an output, which may go unread
  bool has_replacements = false;
  bool has_row_security = false;
  bool locks_rows = false;
  bool untraceable = false;

  void add(const Traits& more);
  bool operator==(const Traits&) const = default;
};

struct RelationLineage {
  std::string name;
  std::string qualified_name;
  bool is_catalog = false;
  bool is_derived = false;  // a view or materialized view
  // Not empty if the relation may not be read at all.
  Names restricted_by;
  // Not empty if a view has a row for each element of a restricted value, which bars reading it too.
  Names multiplied_by;
  std::vector<ColumnLineage> columns;
  Names base_relations;
  // Of a view's own filters, joins, grouping and sorting. Its functions are called whichever columns are read.
  Origins row_choice;
  Traits traits;
  // A table with no traits and no restriction as a whole, which most queries read.
  bool is_plain = false;

  bool is_closed() const { return !restricted_by.empty() || !multiplied_by.empty(); }
  bool has_anything_restricted() const;

  // Calls `visit` for the column with this number, or for each one if it is 0. System columns have no lineage.
  template <typename Visit>
  void for_columns(AttrNumber number, Visit visit) const {
    if (number > 0 && number <= std::ssize(columns)) return visit(columns[number - 1]);
    if (number != 0) return;
    for (const ColumnLineage& column : columns) {
      if (!column.name.empty()) visit(column);
    }
  }
};

RelationLineage trace_relation(Facts& facts, Oid relation);
const RelationLineage& untraceable_relation();

Origins origins_of(Facts& facts, const std::vector<ColumnUse>& uses);

// Restricted as a whole, for another reason than a label of its own.
bool is_closed(const policy::Policy& policy, const pg::RelationFacts& relation);

// A catalog view has its secret columns listed by name. In any other view the whole result of such a function counts.
void add_calls(Facts& facts, const Usage& usage, bool in_catalog_view, Origins& origins);

// Reading a stored value calls nothing, so no rule will ever see what its functions read.
void freeze(Facts& facts, Origins& origins);

}  // namespace copilot_guard::analysis
