// The way of a query from its tree to a verdict. The planner hook, the dry run and a second look all come here.
#pragma once

#include "pg/nodes.hpp"
#include "rewrite/table_functions.hpp"
#include "session/state.hpp"

extern "C" {
#include "catalog/pg_class.h"
}

namespace copilot_guard::session {

// Applies the rules to the query as it is written.
rules::Verdict judge(const Guard& guard, const Query* query, rules::QueryPlace place);

inline constexpr unsigned kBeforePlanning = rules::kReplaceColumns | rules::kBlankUnreadOutputs |
                                            rules::kFilterCatalogs | rules::kJudgeTableFunctions |
                                            rules::kLookAtRowSecurity | rules::kFindOwnersHelpers;

// Makes the edits that the verdict asks for, and adds to it what they bring to light. A table function whose body
// breaks a rule stays a call, to be refused if it comes to run; `held_back` gets those violations, unless it is null.
void prepare_for_planning(const Guard& guard, Query* rewritten, rules::Verdict& verdict,
                          rewrite::TableFunctionInliner& inliner, rules::Violations* held_back = nullptr);

// Adds what only the plan shows: which foreign tables and partitions it reads.
void judge_foreign_table(const Guard& guard, Oid table, rules::Verdict& verdict);
inline void judge_foreign_tables(const Guard& guard, const PlannedStmt* plan, rules::Verdict& verdict) {
  for (const auto* entry : pg::each<RangeTblEntry>(plan->rtable)) {
    if (entry->relkind == RELKIND_FOREIGN_TABLE) judge_foreign_table(guard, entry->relid, verdict);
  }
}

// Both steps on a copy of a rewritten query, for one that is planned already or is yet to be.
rules::Verdict judge_copy(const Guard& guard, const Query* rewritten);

// Whether a row security policy of the statement in progress is what calls the function now.
bool is_called_by_policy(Oid function, const analysis::FunctionProfile& profile);

// The same for a policy or a view, if the role has a `readable` or `record_reads`.
bool is_called_by_owner(Oid function);

// What a policy's SECURITY DEFINER helper returns reaches only the policy, as if that had read it in a subquery.
inline bool gets_trust(const analysis::FunctionProfile& function, bool called_by_policy) {
  return function.trusted || (function.security_definer && (called_by_policy || calls.policy_helper > 0));
}

}  // namespace copilot_guard::session
