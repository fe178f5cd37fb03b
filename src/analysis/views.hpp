// The lineage of a view or materialized view, from its definition.
#pragma once

#include "analysis/lineage.hpp"

namespace copilot_guard::analysis {

// Fills in `lineage`, which already has the view's name and columns, and says which of them are released.
void trace_view(Facts& facts, Oid view, bool materialized, RelationLineage& lineage);

}  // namespace copilot_guard::analysis
