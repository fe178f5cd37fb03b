#include "session/examine.hpp"

#include <algorithm>

#include "analysis/row_security.hpp"
#include "pg/nodes.hpp"
#include "pg/override.hpp"
#include "rewrite/catalog_filters.hpp"
#include "rewrite/replacements.hpp"
#include "rewrite/unread_outputs.hpp"
#include "rules/queries.hpp"
#include "session/decide.hpp"

extern "C" {
#include "access/parallel.h"
}

namespace copilot_guard::session {
namespace {

using rules::Verdict;

[[gnu::noinline]] void note_reading(analysis::Facts& facts, const analysis::Usage& usage, Verdict& verdict) {
  verdict.reading = current.readings.of(facts, usage);
  verdict.conditions |= rules::kRecordRead;
  if (verdict.reading->calls_reader) verdict.conditions |= rules::kFindOwnersHelpers;
}

void hide_what_is_restricted(const Guard& guard, Query* query, const Verdict& verdict) {
  if (verdict.needs(rules::kReplaceColumns) && guard.intervenes()) {
    analysis::Facts facts(guard.knowledge);
    rewrite::replace_columns(facts, query, verdict.replacements.get());
  }
  if (verdict.needs(rules::kBlankUnreadOutputs) && guard.intervenes()) rewrite::blank_unread_view_outputs(query);
  if (verdict.needs(rules::kFilterCatalogs)) rewrite::filter_catalogs(query);
}

void inline_table_functions(const Guard& guard, Query* query, Verdict& verdict, rewrite::TableFunctionInliner& inliner,
                            rules::Violations* held_back) {
  analysis::Facts facts(guard.knowledge);
  bool is_for_policy = false;
  const auto accept = [&](Query* body) {
    const Verdict inner = judge(guard, body, {.top_level = false, .in_function_body = true});
    if (held_back != nullptr) held_back->insert(held_back->end(), inner.violations.begin(), inner.violations.end());
    if (!inner.violations.empty()) return false;
    hide_what_is_restricted(guard, body, inner);
    verdict.conditions |= inner.conditions;
    if (inner.reading && !is_for_policy) {
      const bool by_view =
          std::ranges::binary_search(analysis::owners_helpers_of(facts, query), statement.being_inlined);
      verdict.reading = analysis::joined(*verdict.reading, *inner.reading, !by_view);
    }
    return true;
  };
  pg::walk_tree(query, [&](Node* node, bool in_policy) {
    const FuncExpr* call = rewrite::TableFunctionInliner::lone_call(node);
    if (call == nullptr || !call->funcretset) return true;
    const analysis::FunctionProfile& function = facts.function(call->funcid);
    if (!function.is_plain_sql || function.trusted || function.objection != analysis::Objection::none) return true;
    const pg::Override<Oid> permitted(statement.being_inlined, call->funcid);
    is_for_policy = in_policy;
    inliner.try_inlining(query, reinterpret_cast<RangeTblEntry*>(node), accept);
    return true;
  });
}

bool is_called_by_statement() {
  return statement.depth > 0 && statement.calls_before == calls.count;
}

}  // namespace

EVERY_STATEMENT Verdict judge(const Guard& guard, const Query* query, rules::QueryPlace place) {
  analysis::Facts facts(guard.knowledge);
  // Out of the session's hands meanwhile, since reading a catalog can lead back here.
  std::unique_ptr<analysis::Usage> usage = std::move(current.spare_usage);
  if (!usage) usage = std::make_unique<analysis::Usage>();
  analysis::trace_statement(query, *usage);
  Verdict verdict = rules::judge_query(facts, query, *usage, place, guard.actor.role);
  if (facts.policy.record_reads) [[unlikely]]
    note_reading(facts, *usage, verdict);
  current.spare_usage = std::move(usage);
  return verdict;
}

void prepare_for_planning(const Guard& guard, Query* rewritten, Verdict& verdict,
                          rewrite::TableFunctionInliner& inliner, rules::Violations* held_back) {
  hide_what_is_restricted(guard, rewritten, verdict);
  // A policy may have a table function too.
  if (verdict.needs(rules::kJudgeTableFunctions | rules::kLookAtRowSecurity)) {
    inline_table_functions(guard, rewritten, verdict, inliner, held_back);
  }
  analysis::Facts facts(guard.knowledge);
  if (verdict.needs(rules::kFindOwnersHelpers)) verdict.owners_helpers = analysis::owners_helpers_of(facts, rewritten);
  if (!verdict.needs(rules::kLookAtRowSecurity)) return;
  analysis::RowSecurity row_security = analysis::row_security_of(facts, rewritten);
  if (row_security.applies) verdict.conditions |= rules::kWithholdEstimates;
  if (row_security.handles_restricted) verdict.conditions |= rules::kWithholdMessages;
  verdict.policy_helpers = std::move(row_security.helpers);
}

void judge_foreign_table(const Guard& guard, Oid table, Verdict& verdict) {
  verdict.conditions |= rules::kKeepRemoteReadOnly;
  // A wrapper's error can quote the whole of a row that it was asked for a part of.
  if (analysis::Facts(guard.knowledge).relation(table).has_anything_restricted())
    verdict.conditions |= rules::kWithholdMessages;
}

Verdict judge_copy(const Guard& guard, const Query* rewritten) {
  Verdict verdict = judge(guard, rewritten, place());
  // Inlining evaluates arguments, which a refused query must not get to.
  if (!verdict.needs(kBeforePlanning) || std::ranges::any_of(verdict.violations, holds_here)) return verdict;
  const Inside inside(&verdict);
  inside.begin_planning();
  rewrite::TableFunctionInliner inliner(nullptr);
  auto* copy = static_cast<Query*>(pg::call([&] { return copyObjectImpl(rewritten); }));
  prepare_for_planning(guard, copy, verdict, inliner, &verdict.violations);
  return verdict;
}

bool is_called_by_policy(Oid function, const analysis::FunctionProfile& profile) {
  if (!is_called_by_statement()) return false;
  // A worker gets no verdict, but its leader has prepared every call of the plan and would have refused this one.
  if (statement.verdict == nullptr) return IsParallelWorker() && profile.objects_to_declaration();
  return std::ranges::binary_search(statement.verdict->policy_helpers, function);
}

bool is_called_by_owner(Oid function) {
  return is_called_by_statement() && statement.verdict != nullptr &&
         std::ranges::binary_search(statement.verdict->owners_helpers, function);
}

}  // namespace copilot_guard::session
