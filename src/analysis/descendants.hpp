// Which partitions and children can restrict more than their parents do. They are found from the labels, which are
// few, so that the others cost nothing.
#pragma once

#include <vector>

#include "analysis/facts.hpp"

namespace copilot_guard::analysis {

// Those below the table, at any depth, that have a label, lie in a restricted schema, are denied by name, have a
// second parent, or generate a column in a way of their own.
std::vector<Oid> notable_descendants(Facts& facts, Oid table);

}  // namespace copilot_guard::analysis
