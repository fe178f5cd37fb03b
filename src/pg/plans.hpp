// Reading the server's plan trees.
#pragma once

#include <cstdint>
#include <optional>

#include "pg/nodes.hpp"

extern "C" {
#include "nodes/plannodes.h"
}

namespace copilot_guard::pg {

template <typename Visit>
void for_each_child(const Plan* plan, const Visit& visit) {
  const List* others = NIL;
  if (const auto* append = NODE_AS(Append, plan)) others = append->appendplans;
  if (const auto* append = NODE_AS(MergeAppend, plan)) others = append->mergeplans;
  if (const auto* custom = NODE_AS(CustomScan, plan)) others = custom->custom_plans;
  if (const auto* subquery = NODE_AS(SubqueryScan, plan)) visit(subquery->subplan);
  if (plan->lefttree != nullptr) visit(plan->lefttree);
  if (plan->righttree != nullptr) visit(plan->righttree);
  for (const auto* child : each<Plan>(others)) visit(child);
}

inline bool has_children(const Plan* plan) {
  return plan->lefttree != nullptr || IsA(plan, Append) || IsA(plan, MergeAppend) || IsA(plan, CustomScan) ||
         IsA(plan, SubqueryScan);
}

inline bool is_join(const Plan* plan) {
  return IsA(plan, NestLoop) || IsA(plan, HashJoin) || IsA(plan, MergeJoin);
}

// What a leaf of the plan scans, or null for any other node.
const RangeTblEntry* scanned_entry(const PlannedStmt* statement, const Plan* plan);

// From PostgreSQL 15, a window node takes over an outer filter such as row_number() <= 3.
bool is_filtering_window(const Plan* plan);

// Empty if the table has never been analysed.
std::optional<double> estimated_table_rows(Oid table);

// From the statistics. Empty if there are none.
std::optional<double> distinct_values(Oid table, AttrNumber column);

// The role whose user mapping a foreign scan uses.
Oid user_of(const PlannedStmt* statement, const ForeignScan* scan);

// By the activity counters, which lag, and which are 0 on a standby and after a crash.
std::int64_t counted_table_rows(Oid table);

}  // namespace copilot_guard::pg
