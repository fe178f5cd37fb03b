#include "rules/judge.hpp"

#include <algorithm>

#include "pg/nodes.hpp"
#include "rules/settings.hpp"
#include "rules/statements.hpp"

namespace copilot_guard::rules {
namespace {

using Role = FunctionProfile::Role;

bool has_violation(const Verdict& verdict, Rule rule, const std::string& object) {
  return std::any_of(verdict.violations.begin(), verdict.violations.end(),
                     [&](const Violation& known) { return known.rule == rule && known.object == object; });
}

void add(Verdict& verdict, std::optional<Violation> violation) {
  if (violation && !has_violation(verdict, violation->rule, violation->object)) {
    verdict.violations.push_back(std::move(*violation));
  }
}

void raise_kind(Verdict& verdict, QueryKind kind) {
  verdict.kind = std::max(verdict.kind, kind);
}

bool yields_one_row_from_nothing(const Query* query) {
  if (query->hasSubLinks || query->hasTargetSRFs || query->cteList != NIL) return false;
  for (const auto* entry : pg::each<RangeTblEntry>(query->rtable)) {
    if (entry->rtekind != RTE_FUNCTION) return false;
    for (const auto* function : pg::each<RangeTblFunction>(entry->functions)) {
      const auto* call = NODE_AS(FuncExpr, function->funcexpr);
      if (call != nullptr && call->funcretset) return false;
    }
  }
  return true;
}

// SELECT set_config(..., true), once or several times over, and nothing else.
bool is_lone_local_set_config(const Query* query, const Node* call) {
  if (query->rtable != NIL || query->jointree->quals != nullptr || query->havingQual != nullptr || query->hasAggs ||
      query->groupClause != NIL || query->distinctClause != NIL || query->sortClause != NIL ||
      query->limitCount != nullptr || query->limitOffset != nullptr || !yields_one_row_from_nothing(query)) {
    return false;
  }
  bool found = false;
  for (const auto* target : pg::each<TargetEntry>(query->targetList)) {
    const auto* expression = reinterpret_cast<const Node*>(target->expr);
    if (!is_local_set_config(expression)) return false;
    found = found || expression == call;
  }
  return found;
}

std::string advice_on(const RelationLineage& relation) {
  std::vector<std::string> usable;
  relation.for_columns(0, [&](const ColumnLineage& column) {
    if (!column.restricted()) usable.push_back(pg::quoted_identifier(column.name));
  });
  return usable.empty() ? "answer without this relation" : "select only " + listing(usable);
}

}  // namespace

bool is_lifted_by_trust(const Violation& violation) {
  return violation.rule == Rule::restricted_column || violation.rule == Rule::restricted_relation;
}

Judge::Judge(std::shared_ptr<const policy::Policy> policy)
    : policy_(std::move(policy)), functions_(*policy_), lineage_(*policy_, functions_) {}

std::unique_ptr<Judge> Judge::latest_;

Judge& Judge::renew(const std::shared_ptr<const policy::Policy>& policy) {
  latest_ = std::make_unique<Judge>(policy);
  return *latest_;
}

Verdict Judge::judge(const Query* query, const Usage& usage, QueryPlace place) {
  Verdict verdict;
  if (usage.writes || usage.locks_rows) {
    add(verdict, judge_kind(reinterpret_cast<const Node*>(query)).value_or(write_violation("a row lock")));
  }
  if (usage.has_unknown_node) {
    add(verdict, Violation{Rule::statement_not_allowed, "",
                           "the query uses a construct that the guard does not know; rewrite it as a plainer SELECT"});
  }
  for (const Call& call : usage.calls) judge_call(query, call, place, verdict);
  for (const Oid relation : usage.relations) judge_relation(lineage_.relation(relation), verdict);
  for (const ColumnUse& use : usage.columns) {
    const RelationLineage& relation = lineage_.relation(use.relation);
    relation.for_columns(use.number, [&](const ColumnLineage& column) {
      if (!column.origins.functions.empty()) judge_calls_of_view(relation, column.origins, verdict);
      if (column.restricted()) refuse_column(relation, column, verdict);
    });
  }
  if (verdict.kind == QueryKind::bookkeeping && !yields_one_row_from_nothing(query)) verdict.kind = QueryKind::computed;
  return verdict;
}

void Judge::judge_call(const Query* query, const Call& call, QueryPlace place, Verdict& verdict) {
  const FunctionProfile& function = functions_.profile(call.function);
  if (function.refusal) add(verdict, function.refusal);
  if (function.is_user_function) raise_kind(verdict, QueryKind::data);
  if (function.use_instead != nullptr && !function.refusal) {
    add(verdict, Violation{Rule::restricted_column,
                           function.name,
                           "an output of " + in_quotes(function.name) +
                               " is restricted; select the other columns from " + function.use_instead,
                           {function.name}});
  }
  if (function.role == Role::describes_catalog) return raise_kind(verdict, QueryKind::catalog);
  if (function.role == Role::ordinary || (function.role == Role::reads_setting && place.in_function_body)) return;

  const std::optional<std::string> name = setting_named_by(call.node);
  if (!name) {
    add(verdict, Violation{Rule::setting_not_allowed, function.name,
                           "the name of a setting must be a constant; write it as a string literal"});
  } else if (function.role == Role::reads_setting) {
    add(verdict, judge_setting_read(*policy_, *name));
  } else {
    const bool may_pin = place.top_level && is_lone_local_set_config(query, call.node);
    add(verdict, judge_setting_change(*policy_, *name, may_pin));
    // asyncpg switches jit off and on again around its own catalog query.
    if (place.role_is_local && !place.in_function_body && !is_local_set_config(call.node) && *name != "jit") {
      add(verdict, Violation{Rule::setting_not_allowed, *name,
                             "this change would outlast the role; pass true as the last argument of set_config"});
    }
    // Settings are echoed to the client and the log, past every limit on results.
    if (!place.in_function_body && !yields_one_row_from_nothing(query) && !sets_plain_value(call.node)) {
      add(verdict, Violation{Rule::setting_not_allowed, *name,
                             "a setting cannot take its value from rows; give set_config a constant"});
    }
    verdict.sets_pin = verdict.sets_pin || (may_pin && is_pinned_setting(*policy_, *name));
  }
}

void Judge::judge_calls_of_view(const RelationLineage& view, const Origins& origins, Verdict& verdict) {
  for (const Oid called : origins.functions) {
    const FunctionProfile& function = functions_.profile(called);
    if (!function.refusal && function.role != Role::writes_setting) continue;
    add(verdict, Violation{Rule::function_not_allowed, function.refusal ? function.refusal->object : function.name,
                           "view " + in_quotes(view.name) + " calls " + in_quotes(function.name) +
                               ", which is not allowed; select other columns, or answer without this view"});
  }
}

void Judge::judge_relation(const RelationLineage& relation, Verdict& verdict) {
  raise_kind(verdict, relation.is_catalog ? QueryKind::catalog : QueryKind::data);
  if (relation.computes_near_restricted) verdict.needs_view_outputs_blanked = true;
  if (relation.locks_rows) add(verdict, write_violation("the row lock in view " + in_quotes(relation.name)));
  if (relation.untraceable) {
    add(verdict,
        Violation{Rule::statement_not_allowed, relation.qualified_name,
                  "the guard cannot trace what relation " + in_quotes(relation.name) + " reads; answer without it"});
  }
  if (!relation.restricted_by.empty()) {
    add(verdict, Violation{Rule::restricted_relation, relation.qualified_name,
                           "relation " + in_quotes(relation.name) + " is restricted; answer from other tables",
                           relation.restricted_by});
  }
  if (!relation.row_choice.functions.empty()) judge_calls_of_view(relation, relation.row_choice, verdict);
}

void Judge::refuse_column(const RelationLineage& relation, const ColumnLineage& column, Verdict& verdict) {
  if (!relation.restricted_by.empty()) return;
  pg::check_interrupts_and_stack();
  const std::string object = relation.qualified_name + "." + column.name;
  if (has_violation(verdict, Rule::restricted_column, object)) return;
  verdict.violations.push_back({Rule::restricted_column, object,
                                "column " + in_quotes(column.name) + " of " + in_quotes(relation.name) +
                                    " is restricted; " + advice_on(relation),
                                column.origins.restricted_by});
}

}  // namespace copilot_guard::rules
