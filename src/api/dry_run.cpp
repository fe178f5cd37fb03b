#include "api/dry_run.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "analysis/function_body.hpp"
#include "analysis/reach.hpp"
#include "analysis/statement_parts.hpp"
#include "api/as_role.hpp"
#include "limits/read_only.hpp"
#include "pg/datum.hpp"
#include "pg/encoding.hpp"
#include "pg/nodes.hpp"
#include "pg/override.hpp"
#include "rewrite/statements.hpp"
#include "rules/cost.hpp"
#include "rules/pins.hpp"
#include "rules/settings.hpp"
#include "session/decide.hpp"
#include "session/discretion.hpp"
#include "session/examine.hpp"
#include "session/guard.hpp"
#include "session/plans.hpp"

extern "C" {
#include "catalog/pg_type.h"
#include "commands/prepare.h"
#include "executor/executor.h"
#include "parser/parser.h"
#include "rewrite/rewriteHandler.h"
#include "tcop/tcopprot.h"
#include "utils/snapmgr.h"
}

namespace copilot_guard::api {
namespace {

using analysis::merge_into;
using rules::QueryKind;
using rules::QueryPlace;
using rules::Violation;

bool explains_by_running(const Node* statement) {
  const auto* explain = NODE_AS(ExplainStmt, statement);
  return explain != nullptr && analysis::explain_option(explain, "analyze", false);
}

bool is_gated(const Node* statement) {
  return IsA(statement, ExplainStmt) ? explains_by_running(statement) : !IsA(statement, PrepareStmt);
}

// Starting the executor for EXPLAIN checks the privileges, and shows the hooks every function of the plan.
const PlannedStmt* plan_without_running(const Query* analyzed, const char* sql) {
  return pg::call([&] {
    auto* query = static_cast<Query*>(copyObjectImpl(analyzed));
    AcquireRewriteLocks(query, true, false);
    PlannedStmt* plan =
        pg_plan_query(static_cast<Query*>(linitial(QueryRewrite(query))), sql, CURSOR_OPT_PARALLEL_OK, nullptr);
    QueryDesc* run =
        CreateQueryDesc(plan, sql, GetActiveSnapshot(), InvalidSnapshot, None_Receiver, nullptr, nullptr, 0);
    ExecutorStart(run, EXEC_FLAG_EXPLAIN_ONLY);
    ExecutorEnd(run);
    FreeQueryDesc(run);
    return plan;
  });
}

class Checker {
 public:
  Checker(const char* sql, const session::Guard& guard, DryRun& result)
      : sql_(sql), guard_(guard), facts_(guard.knowledge), result_(result) {}

  void check() {
    if (strlen(sql_) > rules::kMaxQueryBytes) return add(rules::query_too_long());
    const List* statements = NIL;
    if (!succeeds([&] { statements = pg::call([&] { return raw_parser(sql_, RAW_PARSE_DEFAULT); }); })) return;
    add(rules::judge_string(statements, 0, false));
    has_several_statements_ = list_length(statements) > 1;
    for (const auto* raw : pg::each<RawStmt>(statements)) {
      result_.statements.push_back(rules::kind_of(raw->stmt));
      succeeds([&] { check_statement(raw); });
    }
    for (const Candidate& candidate : candidates_) {
      // The planner reads statistics, which a refused query must not reveal.
      if (is_allowed_so_far()) estimate(candidate);
    }
    // Row security policies and domains call functions that are in no tree of the query.
    succeeds([&] {
      for (const auto& [function, by_policy, by_owner] : std::exchange(guard_.dry_run->calls, {})) {
        const pg::Override<int> in_policy(session::calls.policy_helper, by_policy ? 1 : 0);
        const pg::Override<int> for_owner(session::calls.owners_helper, by_owner ? 1 : 0);
        if (facts_.function(function).has_body) follow({function, nullptr}, {});
      }
    });
    if (!is_allowed_so_far() || withholds_estimate_) result_.estimated_rows.reset();
  }

 private:
  struct Candidate {
    const Node* statement;  // it is analysed again, as the locks of the first time are gone
    bool gated;
    bool explained;
  };

  bool is_allowed_so_far() const { return guard_.dry_run->violations.empty() && !result_.error; }

  // A real statement would end here. The dry run goes on, to list all that is wrong.
  void add(const auto& violations) {
    try {
      session::decide(guard_, violations);
    } catch (const session::Refusal&) {
      return;
    }
  }

  void judge_utility(const Node* statement, QueryPlace place) {
    // The answer is for the role's own connection.
    add(rules::judge_utility({guard_.policy(), guard_.actor.role, true, true, guard_.pin_keys.any()}, statement,
                             place));
  }

  void note_unknown(const std::string& note) { merge_into(result_.unknown, {note}); }

  bool succeeds(const auto& step, bool may_lack_privilege = false) {
    const ErrorData* error = pg::attempt(step);
    if (error == nullptr) return true;
    const std::string message(pg::clip(error->message, 1000));
    if (message.starts_with(text::kMessagePrefix) && !guard_.dry_run->violations.empty()) return false;
    if (error->sqlerrcode == session::kDryRunStopsAtCall) {
      note_unknown(message);
    } else if (error->sqlerrcode == ERRCODE_INSUFFICIENT_PRIVILEGE && may_lack_privilege) {
      result_.missing_privilege = message;
    } else if (!result_.error) {
      result_.error = {unpack_sql_state(error->sqlerrcode), message};
    }
    return false;
  }

  void check_statement(const RawStmt* raw) {
    const Node* statement = raw->stmt;
    judge_utility(statement, {});
    if (const auto* control = NODE_AS(TransactionStmt, statement)) {
      began_ = began_ || control->kind == TRANS_STMT_BEGIN || control->kind == TRANS_STMT_START;
    } else if (const auto* set = NODE_AS(VariableSetStmt, statement); set != nullptr && set->name != nullptr) {
      const std::string name = policy::ascii_lower(set->name);
      if (set->is_local && rules::is_pinned_setting(guard_.policy(), name)) claim_pin(name);
      if (name == "search_path") search_path_changed_ = true;
    }

    QueryKind kind = QueryKind::bookkeeping;
    if (const Query* arguments = analysis::execute_arguments(statement, sql_))
      kind = examine(arguments, {.top_level = false}).kind;
    if (const Query* query = query_of(statement)) {
      if (search_path_changed_) note_unknown("names were resolved without the text's own SET search_path");
      const rules::Verdict verdict = examine(query, {.may_replace = true});
      kind = std::max(kind, verdict.kind);
      if (verdict.needs(rules::kClaimPins) && is_gated(statement)) {
        for (const std::string& name : rules::pins_set_by(guard_.policy(), query->targetList)) claim_pin(name);
      }
      if (const auto* prepare = NODE_AS(PrepareStmt, statement)) {
        prepared_[prepare->name] = statement;
        return;
      }
      if (verdict.needs(rules::kPinByKey) && (!IsA(statement, SelectStmt) || has_several_statements_))
        add(rules::pin_is_not_alone());
      // The hooks would see a pin set from inside this function, and refuse it.
      if (!verdict.needs(rules::kClaimPins | rules::kPinByKey))
        candidates_.push_back(
            {statement, is_gated(statement) && kind != QueryKind::catalog, explains_by_running(statement)});
    }
    if (kind == QueryKind::data && ++data_queries_ > 1) add(rules::second_data_query());
  }

  void claim_pin(const std::string& name) { add(rules::judge_pin(name, !pins_.insert(name).second, began_)); }

  // The query that a statement runs or prepares, if it has one.
  const Query* query_of(const Node* statement) {
    const Node* inner = analysis::innermost_statement(statement);
    if (const auto* execute = NODE_AS(ExecuteStmt, inner)) {
      if (prepared_.contains(execute->name)) return query_of(prepared_.at(execute->name));
      const RawStmt* raw =
          pg::call([&] { return FetchPreparedStatement(execute->name, true); })->plansource->raw_parse_tree;
      return raw != nullptr ? query_of(raw->stmt) : nullptr;
    }
    if (analysis::copy_to_client(inner) != nullptr) {
      PlannedStmt copy{};
      copy.type = T_PlannedStmt;
      copy.utilityStmt = const_cast<Node*>(inner);
      const Node* query = NODE_AS(CopyStmt, rewrite::as_copy_of_query(&copy)->utilityStmt)->query;
      if (query == nullptr)
        throw pg::Error(ERRCODE_WRONG_OBJECT_TYPE, "cannot copy from this relation; use COPY (SELECT ...) TO STDOUT");
      return query_of(query);
    }
    if (const auto* create = NODE_AS(CreateTableAsStmt, inner)) return query_of(create->query);
    if (!IsA(inner, SelectStmt) && !pg::is_data_change(inner)) return nullptr;
    const auto* prepare = NODE_AS(PrepareStmt, statement);
    const Query* query = pg::analyze(inner, sql_, prepare != nullptr ? prepare->argtypes : NIL);
    const auto* into = NODE_AS(CreateTableAsStmt, query->utilityStmt);
    return into != nullptr ? NODE_AS(Query, into->query) : query;
  }

  rules::Verdict examine(const Query* query, QueryPlace place) {
    rules::Verdict verdict = session::judge(guard_, query, place);
    add(verdict.violations);
    for (const auto& column :
         verdict.replacements ? verdict.replacements->columns : std::vector<rules::Replacements::Column>{}) {
      result_.masked.emplace(column.name, column.treatment);
    }

    const analysis::Usage usage = analysis::usage_of_statement(query);
    analysis::Origins origins = analysis::origins_of(facts_, usage.columns);
    merge_into(result_.columns, origins.base_columns);
    merge_into(result_.derived_columns, origins.derived_columns);
    for (const Oid named : std::set(usage.relations.begin(), usage.relations.end())) {
      const analysis::RelationLineage& relation = facts_.relation(named);
      merge_into(result_.named_relations, {relation.qualified_name});
      merge_into(result_.relations, relation.base_relations);
      origins.functions.insert(origins.functions.end(), relation.row_choice.functions.begin(),
                               relation.row_choice.functions.end());
    }
    for (const analysis::Call& call : usage.calls) follow(call, place);
    const pg::Override<int> for_views(session::calls.owners_helper, 1);
    for (const Oid function : origins.functions) follow({function, nullptr}, place);
    return verdict;
  }

  void follow(const analysis::Call& call, QueryPlace place) {
    pg::check_interrupts_and_stack();
    const analysis::FunctionProfile& function = facts_.function(call.function);
    if (function.is_user_function && defaults_followed_.insert(call.function).second) {
      for (const analysis::Call& inner :
           analysis::usage_of_expression(pg::argument_defaults(call.function), InvalidOid).calls)
        follow(inner, place);
    }
    session::Calls& calls = session::calls;
    const pg::Override<int> trust(calls.trusted, session::gets_trust(function, false) ? 1 : calls.trusted);
    const auto unknown = [&](const std::string& reason) { note_unknown("function " + function.name + ": " + reason); };
    if (function.has_body && function.is_user_function) {
      if (!followed_.emplace(call.function, calls.trusted, calls.policy_helper, calls.owners_helper).second) return;
      const auto on_statement = [&](const Query* query) { examine_nested(query, true); };
      const ErrorData* error = pg::attempt([&] {
        analysis::read_function_body(call.function, call.node, {on_statement, unknown});
      });
      if (error != nullptr) unknown(error->message);
    } else if (analysis::tables_read_by(facts_, call.function).any()) {
      unknown("it reads tables that the query does not name");
      examine_sql_arguments(NODE_AS(FuncExpr, call.node), place);
    }
  }

  void examine_nested(const Query* query, bool in_function_body) {
    const QueryPlace place{.top_level = false, .in_function_body = in_function_body};
    if (query->utilityStmt == nullptr) {
      examine(query, place);
      return;
    }
    judge_utility(query->utilityStmt, place);
    if (const auto* inner = NODE_AS(Query, analysis::innermost_statement(query->utilityStmt))) examine(inner, place);
  }

  // Functions like crosstab take their query as text. An argument that is no query just fails to parse.
  void examine_sql_arguments(const FuncExpr* call, QueryPlace place) {
    for (const auto* argument : pg::each<Node>(call != nullptr ? call->args : NIL)) {
      const auto* constant = NODE_AS(Const, argument);
      if (constant == nullptr || constant->constisnull || constant->consttype != TEXTOID) continue;
      pg::attempt([&] {
        const char* text = pg::text_of(constant->constvalue);
        for (const auto* raw : pg::each<RawStmt>(pg::call([&] { return raw_parser(text, RAW_PARSE_DEFAULT); }))) {
          examine_nested(pg::analyze(raw->stmt, text), place.in_function_body);
        }
      });
    }
  }

  void estimate(const Candidate& candidate) {
    succeeds(
        [&] {
          const pg::Override<std::uint8_t> prelude(session::statement.prelude,
                                                   candidate.explained ? session::Statement::kExplainTellsRows : 0);
          const PlannedStmt* plan = plan_without_running(query_of(candidate.statement), sql_);
          const bool withheld = session::verdict_named_by(plan)->verdict.needs(rules::kWithholdEstimates);
          withholds_estimate_ = withholds_estimate_ || withheld;
          const analysis::Estimate estimate = analysis::estimate_plan(plan, nullptr);
          result_.estimated_rows = std::max(estimate.rows, result_.estimated_rows.value_or(0));
          if (candidate.gated) add(rules::judge_cost(guard_.policy(), plan, estimate, !withheld).refusal);
        },
        true);
  }

  const char* const sql_;
  const session::Guard& guard_;
  analysis::Facts facts_;
  DryRun& result_;

  std::vector<Candidate> candidates_;
  std::map<std::string, const Node*> prepared_;
  std::set<std::string> pins_;
  std::set<std::tuple<Oid, int, int, int>> followed_;
  std::set<Oid> defaults_followed_;
  int data_queries_ = 0;
  bool has_several_statements_ = false;
  bool began_ = false;
  bool search_path_changed_ = false;
  bool withholds_estimate_ = false;
};

}  // namespace

DryRun dry_run(const char* sql, Oid role) {
  const pg::ScratchMemory scratch;
  const AsRole as_role(role);
  session::DryRunLog log;
  // A role in observe mode is judged as if it were enforced.
  auto guard = std::make_shared<session::Guard>(*session::guard_for(role));
  guard->mode = session::Mode::dry_run;
  guard->dry_run = &log;

  DryRun result;
  {
    const pg::Override<session::GuardPtr> guarded(session::current.guard, guard);
    const pg::Override<session::Calls> no_calls(session::calls, {});
    const session::Inside inside(nullptr);
    session::statement.stands_for_client = true;
    const limits::ReadOnlyScope read_only(*guard);
    Checker(sql, *guard, result).check();
  }
  if (!session::current.guard) session::hand_back_plans();
  result.violations = std::move(log.violations);
  return result;
}

}  // namespace copilot_guard::api
