#include "rules/queries.hpp"

#include <algorithm>

#include "pg/nodes.hpp"
#include "rules/columns.hpp"
#include "rules/functions.hpp"
#include "rules/pins.hpp"
#include "rules/settings.hpp"
#include "rules/statements.hpp"

extern "C" {
#include "utils/fmgroids.h"
}

namespace copilot_guard::rules {
namespace {

using analysis::Call;
using analysis::ColumnLineage;
using analysis::FunctionProfile;
using analysis::Objection;
using analysis::RelationLineage;
using Role = FunctionProfile::Role;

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

bool is_only_a_select_list(const Query* query) {
  return query->rtable == NIL && query->jointree->quals == nullptr && query->havingQual == nullptr && !query->hasAggs &&
         query->groupClause == NIL && query->distinctClause == NIL && query->sortClause == NIL &&
         query->limitCount == nullptr && query->limitOffset == nullptr && yields_one_row_from_nothing(query);
}

bool is_lone_call(const Query* query, const void* call) {
  return is_only_a_select_list(query) && list_length(query->targetList) == 1 &&
         pg::numbered<TargetEntry>(query->targetList, 1)->expr == call;
}

// SELECT set_config(..., true), once or several times over, and nothing else.
bool is_lone_local_set_config(const Query* query, const Node* call) {
  if (!is_only_a_select_list(query)) return false;
  bool found = false;
  for (const auto* target : pg::each<TargetEntry>(query->targetList)) {
    const auto* expression = reinterpret_cast<const Node*>(target->expr);
    if (!is_local_set_config(expression)) return false;
    found = found || expression == call;
  }
  return found;
}

bool holds_the_same(const Violations& known, const Violation& violation) {
  return std::ranges::any_of(
      known, [&](const Violation& one) { return one.rule == violation.rule && one.object == violation.object; });
}

// `lineage_of` is Facts::relation or Facts::source.
template <auto lineage_of>
class Judge {
 public:
  Judge(analysis::Facts& facts, const Query* query, QueryPlace place, Verdict& verdict)
      : facts_(facts), query_(query), place_(place), verdict_(verdict) {}

  void judge(const analysis::Usage& usage, const std::string& role) {
    if (usage.writes || usage.locks_rows || usage.has_unknown_node) judge_shape(usage);
    for (const Call& call : usage.calls) {
      if (!facts_.is_ordinary_built_in(call.function)) judge_call(call, facts_.function(call.function));
    }
    const RelationLineage* relation = nullptr;
    Oid relation_oid = InvalidOid;
    for (const Oid named : usage.relations) judge_relation(*(relation = &(facts_.*lineage_of)(relation_oid = named)));
    for (const analysis::ColumnUse& use : usage.columns) {
      if (relation == nullptr || use.relation != relation_oid)
        relation = &(facts_.*lineage_of)(relation_oid = use.relation);
      relation->for_columns(use.number, [&](const ColumnLineage& column) {
        if (!relation->is_plain || column.origins.reaches_restricted()) judge_column(use.relation, *relation, column);
      });
    }
    if (!restricted_.empty())
      judge_columns(facts_, query_, std::move(restricted_), place_.may_replace ? &role : nullptr, verdict_);
    if (verdict_.kind == QueryKind::bookkeeping && !yields_one_row_from_nothing(query_))
      verdict_.kind = QueryKind::computed;
    if (facts_.policy.strict_pins && verdict_.kind == QueryKind::data) verdict_.conditions |= kRequirePins;
  }

 private:
  void add(std::optional<Violation> violation) {
    if (violation && !holds_the_same(verdict_.violations, *violation))
      verdict_.violations.push_back(std::move(*violation));
  }

  void raise_kind(QueryKind kind) { verdict_.kind = std::max(verdict_.kind, kind); }

  [[gnu::cold]] void judge_shape(const analysis::Usage& usage) {
    if (usage.writes || usage.locks_rows) {
      add(judge_kind(reinterpret_cast<const Node*>(query_)).value_or(write_violation("a row lock")));
    }
    if (usage.has_unknown_node) {
      add(Violation{Rule::statement_not_allowed, "",
                    "the query uses a construct that the guard does not know; rewrite it as a plainer SELECT"});
    }
  }

  std::optional<Violation> refusal_of(Oid called, const FunctionProfile& function) {
    if (function.is_plain_sql && function.returns_set) verdict_.conditions |= kJudgeTableFunctions;
    if (called == F_PG_SEQUENCE_LAST_VALUE && function.objection == Objection::side_effects && can_filter_catalogs()) {
      return std::nullopt;
    }
    if (function.role != Role::replaces_column) return judge_function(function);
    return Violation{Rule::function_not_allowed, function.name,
                     "function " + in_quotes(function.culprit) + " is for the guard alone; select the column itself"};
  }

  // The filters are functions of the extension, which this database may lack.
  bool can_filter_catalogs() {
    if (OidIsValid(analysis::own_function(analysis::kCheckStatisticsFunction)))
      verdict_.conditions |= kFilterCatalogs | kBlankUnreadOutputs;
    return verdict_.needs(kFilterCatalogs);
  }

  [[gnu::noinline]] void judge_call(const Call& call, const FunctionProfile& function) {
    add(refusal_of(call.function, function));
    if (function.is_user_function) raise_kind(QueryKind::data);
    if (function.use_instead != nullptr && function.objection == Objection::none) {
      add(Violation{Rule::restricted_column,
                    function.name,
                    "an output of " + in_quotes(function.name) + " is restricted; select the other columns from " +
                        function.use_instead,
                    {function.name}});
    }
    if (function.role == Role::pins) {
      if (!place_.top_level || !is_lone_call(query_, call.node)) return add(pin_is_not_alone());
      verdict_.conditions |= kPinByKey;
    }
    if (function.role == Role::describes_catalog) raise_kind(QueryKind::catalog);
    if (function.role == Role::writes_setting || (function.role == Role::reads_setting && !place_.in_function_body)) {
      judge_setting_call(call.node, function);
    }
  }

  void judge_setting_call(const Node* call, const FunctionProfile& function) {
    const std::optional<std::string> name = setting_named_by(call, query_);
    if (!name) {
      return add(Violation{Rule::setting_not_allowed, function.name,
                           "the name of a setting must be a constant; write it as a string literal"});
    }
    if (function.role == Role::reads_setting) return add(judge_setting_read(facts_.policy, *name));
    const bool may_pin = place_.top_level && is_lone_local_set_config(query_, call);
    add(judge_setting_change(facts_.policy, *name, may_pin));
    // asyncpg switches jit off and on again around its own catalog query.
    if (place_.role_is_local && !place_.in_function_body && !is_local_set_config(call) && *name != "jit") {
      add(Violation{Rule::setting_not_allowed, *name,
                    "this change would outlast the role; pass true as the last argument of set_config"});
    }
    // Settings are echoed to the client and the log, past every limit on results.
    if (!place_.in_function_body && !yields_one_row_from_nothing(query_) && !sets_plain_value(call)) {
      add(Violation{Rule::setting_not_allowed, *name,
                    "a setting cannot take its value from rows; give set_config a constant"});
    }
    if (may_pin && is_pinned_setting(facts_.policy, *name)) verdict_.conditions |= kClaimPins;
  }

  void judge_calls_of_view(const RelationLineage& view, const analysis::Origins& origins) {
    for (const Oid called : origins.functions) {
      if (facts_.is_ordinary_built_in(called)) continue;
      const FunctionProfile& function = facts_.function(called);
      const std::optional<Violation> refusal = refusal_of(called, function);
      if (!refusal && function.role != Role::writes_setting) continue;
      add(Violation{Rule::function_not_allowed,
                    refusal ? refusal->object : function.name,
                    "view " + in_quotes(view.name) + " calls " + in_quotes(function.name) +
                        ", which is not allowed; select other columns, or answer without this view",
                    {},
                    refusal && refusal->spares_policies});
    }
  }

  void judge_relation(const RelationLineage& relation) {
    raise_kind(relation.is_catalog ? QueryKind::catalog : QueryKind::data);
    if (!relation.is_plain) judge_traits(relation);
  }

  [[gnu::noinline]] void judge_traits(const RelationLineage& relation) {
    const analysis::Traits& traits = relation.traits;
    if (traits.computes_near_restricted) verdict_.conditions |= kBlankUnreadOutputs;
    if (traits.filters_on_restricted) verdict_.conditions |= kWithholdMessages;
    if (traits.has_replacements && place_.may_replace) verdict_.conditions |= kReplaceColumns;
    if (traits.has_row_security) verdict_.conditions |= kLookAtRowSecurity;
    if (facts_.policy.readable && !relation.is_catalog) verdict_.conditions |= kFindOwnersHelpers;
    if (traits.locks_rows) add(write_violation("the row lock in view " + in_quotes(relation.name)));
    if (traits.untraceable) {
      add(Violation{Rule::statement_not_allowed, relation.qualified_name,
                    "the guard cannot trace what relation " + in_quotes(relation.name) + " reads; answer without it"});
    }
    if (!relation.restricted_by.empty()) {
      add(Violation{Rule::restricted_relation, relation.qualified_name,
                    "relation " + in_quotes(relation.name) + " is restricted; answer from other tables",
                    relation.restricted_by});
    } else if (!relation.multiplied_by.empty()) {
      add(Violation{Rule::restricted_relation, relation.qualified_name,
                    "relation " + in_quotes(relation.name) +
                        " has a row for each element of a restricted value; answer from other tables",
                    relation.multiplied_by});
    }
    judge_calls_of_view(relation, relation.row_choice);
  }

  [[gnu::noinline]] void judge_column(Oid oid, const RelationLineage& relation, const ColumnLineage& column) {
    judge_calls_of_view(relation, column.origins);
    // A hidden output of a view is not computed.
    if (column.origins.handles_restricted && column.treatment() != policy::Treatment::hide &&
        (column.released || !column.restricted() || !column.origins.functions.empty())) {
      verdict_.conditions |= kWithholdMessages;
    }
    if (column.restricted() && relation.restricted_by.empty() &&
        !(relation.qualified_name == "pg_catalog.pg_stats" && can_filter_catalogs())) {
      restricted_.push_back({oid, &relation, &column});
    }
  }

  analysis::Facts& facts_;
  const Query* const query_;
  const QueryPlace place_;
  Verdict& verdict_;
  std::vector<RestrictedColumn> restricted_;
};

// A function keeps one plan for all its callers, so the verdict must also say what holds for a view or a policy.
[[gnu::cold, gnu::noinline]] void spare_owners_helpers(analysis::Facts& facts, const Query* query,
                                                       const analysis::Usage& usage, QueryPlace place,
                                                       const std::string& role, Verdict& verdict) {
  Verdict for_owners;
  Judge<&analysis::Facts::source>(facts, query, place, for_owners).judge(usage, role);
  verdict.conditions |= for_owners.conditions;
  for (Violation& violation : verdict.violations)
    violation.spares_owners_helpers = !holds_the_same(for_owners.violations, violation);
  for (const Violation& violation : for_owners.violations) {
    if (!holds_the_same(verdict.violations, violation)) verdict.violations.push_back(violation);
  }
}

}  // namespace

EVERY_STATEMENT Verdict judge_query(analysis::Facts& facts, const Query* query, const analysis::Usage& usage,
                                    QueryPlace place, const std::string& role) {
  Verdict verdict;
  Judge<&analysis::Facts::relation>(facts, query, place, verdict).judge(usage, role);
  if (place.in_function_body && facts.policy.readable && !verdict.violations.empty())
    spare_owners_helpers(facts, query, usage, place, role, verdict);
  return verdict;
}

}  // namespace copilot_guard::rules
