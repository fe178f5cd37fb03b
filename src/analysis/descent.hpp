// What restricts stored rows although no label of theirs says so: their ancestors, what a generated column was computed
// from, and what a materialized view read. A migration can cut each of these ties and leave the rows.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "analysis/lineage.hpp"

namespace copilot_guard::analysis {

// By column number; 0 is the relation as a whole. They hold for every role, as labels do.
using Restrictions = std::map<int, policy::Restriction>;

// From the labels of a table, its ancestors and their schemas. Those of its descendants concern other rows.
Restrictions restrictions_on_rows(Oid table);

// Whether it, an ancestor or one of their schemas has a label.
bool is_under_labels(Oid table);

// The table and those below it, parents first.
std::vector<Oid> with_descendants(Oid table);

struct Source {
  policy::Restriction restriction;
  Names restricted_by;
};
// By column number, as above.
std::map<int, Source> sources_of_stored_view(Oid materialized_view);

// Finds what holds values that were read from relations or functions, through any number of views.
// Nothing is looked at or found twice.
class StoredReaders {
 public:
  // Materialized views that have rows, and tables with a generated column that calls the function.
  std::vector<Oid> of(Oid catalog, Oid object);

 private:
  std::set<std::pair<Oid, Oid>> seen_;
};

}  // namespace copilot_guard::analysis
