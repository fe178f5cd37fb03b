#include "api/dry_run.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "api/as_role.hpp"
#include "limits/read_only.hpp"
#include "pg/datum.hpp"
#include "pg/encoding.hpp"
#include "pg/nodes.hpp"
#include "rules/cost.hpp"
#include "rules/execute.hpp"
#include "rules/function_body.hpp"
#include "rules/settings.hpp"

extern "C" {
#include "catalog/pg_type.h"
#include "commands/defrem.h"
#include "commands/prepare.h"
#include "executor/executor.h"
#include "parser/parser.h"
#include "rewrite/rewriteHandler.h"
#include "tcop/tcopprot.h"
#include "utils/snapmgr.h"
}

namespace copilot_guard::api {
namespace {

using rules::Judge;
using rules::QueryKind;
using rules::QueryPlace;
using rules::Violation;

bool is_gated(const Node* statement) {
  const auto* explain = NODE_AS(ExplainStmt, statement);
  if (explain == nullptr) return !IsA(statement, PrepareStmt);
  bool analyzes = false;
  for (auto* option : pg::each<DefElem>(explain->options)) {
    if (strcmp(option->defname, "analyze") == 0) analyzes = pg::call([&] { return defGetBoolean(option); });
  }
  return analyzes;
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
  Checker(const char* sql, const policy::Guard& guard, DryRun& result) : sql_(sql), guard_(guard), result_(result) {}

  void check() {
    if (strlen(sql_) > rules::kMaxQueryBytes) return add(rules::query_too_long());
    const List* statements = NIL;
    if (!succeeds([&] { statements = pg::call([&] { return raw_parser(sql_, RAW_PARSE_DEFAULT); }); })) return;
    for (const Violation& violation : rules::judge_string(statements, 0, false)) add(violation);
    for (const auto* raw : pg::each<RawStmt>(statements)) {
      result_.statements.push_back(rules::kind_of(raw->stmt));
      succeeds([&] { check_statement(raw); });
    }
    for (const Candidate& candidate : candidates_) {
      // The planner reads statistics, which a refused query must not reveal.
      if (result_.violations.empty() && !result_.error) estimate(candidate);
    }
    // Row security policies and domains call functions that are in no tree of the query.
    succeeds([&] {
      for (const Oid function : std::exchange(guard_.dry_run->functions, {})) {
        if (Judge::of(guard_.policy).functions().profile(function).has_body) follow({function, nullptr}, {});
      }
    });
    if (!result_.violations.empty() || result_.error) result_.estimated_rows.reset();
  }

 private:
  struct Candidate {
    const Query* query;
    bool gated;
  };

  void add(const std::optional<Violation>& violation) {
    if (!violation || (trusted_ && rules::is_lifted_by_trust(*violation))) return;
    const auto& known = result_.violations;
    if (std::find(known.begin(), known.end(), *violation) == known.end()) result_.violations.push_back(*violation);
  }

  void note_unknown(const std::string& note) { rules::merge_into(result_.unknown, {note}); }

  bool succeeds(const auto& step, bool may_lack_privilege = false) {
    const ErrorData* error = pg::attempt(step);
    if (error == nullptr) return true;
    const std::string message(pg::clip(error->message, 1000));
    if (!guard_.dry_run->violations.empty()) {
      for (const Violation& violation : std::exchange(guard_.dry_run->violations, {})) add(violation);
    } else if (error->sqlerrcode == policy::kDryRunStopsAtCall) {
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
    add(rules::judge_utility(guard_, statement, {}));
    if (const auto* control = NODE_AS(TransactionStmt, statement)) {
      began_ = began_ || control->kind == TRANS_STMT_BEGIN || control->kind == TRANS_STMT_START;
    } else if (const auto* set = NODE_AS(VariableSetStmt, statement); set != nullptr && set->name != nullptr) {
      const std::string name = policy::ascii_lower(set->name);
      if (set->is_local && rules::is_pinned_setting(*guard_.policy, name)) claim_pin(name);
      if (name == "search_path") search_path_changed_ = true;
    }

    QueryKind kind = QueryKind::bookkeeping;
    if (const Query* arguments = rules::execute_arguments(statement, sql_))
      kind = examine(arguments, {.top_level = false}).kind;
    if (const Query* query = query_of(statement)) {
      if (search_path_changed_) note_unknown("names were resolved without the text's own SET search_path");
      const rules::Verdict verdict = examine(query, {});
      kind = std::max(kind, verdict.kind);
      if (verdict.sets_pin && is_gated(statement)) {
        for (const std::string& name : rules::pins_set_by(*guard_.policy, query->targetList)) claim_pin(name);
      }
      if (const auto* prepare = NODE_AS(PrepareStmt, statement)) {
        prepared_[prepare->name] = query;
        return;
      }
      // The hooks would see a pin set from inside this function, and refuse it.
      if (!verdict.sets_pin) candidates_.push_back({query, is_gated(statement) && kind != QueryKind::catalog});
    }
    if (kind == QueryKind::data && ++data_queries_ > 1) add(rules::second_data_query());
  }

  void claim_pin(const std::string& name) { add(rules::judge_pin(name, !pins_.insert(name).second, began_)); }

  // The query that a statement runs or prepares, if it has one.
  const Query* query_of(const Node* statement) {
    const Node* inner = rules::innermost_statement(statement);
    if (const auto* execute = NODE_AS(ExecuteStmt, inner)) {
      if (prepared_.contains(execute->name)) return prepared_.at(execute->name);
      const RawStmt* raw =
          pg::call([&] { return FetchPreparedStatement(execute->name, true); })->plansource->raw_parse_tree;
      return raw != nullptr ? query_of(raw->stmt) : nullptr;
    }
    if (const auto* create = NODE_AS(CreateTableAsStmt, inner)) return query_of(create->query);
    if (!IsA(inner, SelectStmt) && !pg::is_data_change(inner)) return nullptr;
    const auto* prepare = NODE_AS(PrepareStmt, statement);
    const Query* query = pg::analyze(inner, sql_, prepare != nullptr ? prepare->argtypes : NIL);
    const auto* into = NODE_AS(CreateTableAsStmt, query->utilityStmt);
    return into != nullptr ? NODE_AS(Query, into->query) : query;
  }

  rules::Verdict examine(const Query* query, QueryPlace place) {
    const rules::Usage usage = rules::usage_of_statement(query);
    Judge& judge = Judge::of(guard_.policy);
    rules::Verdict verdict = judge.judge(query, usage, place);
    for (const Violation& violation : verdict.violations) add(violation);

    rules::Origins origins = judge.lineage().origins_of(usage.columns);
    rules::merge_into(result_.columns, origins.base_columns);
    rules::merge_into(result_.derived_columns, origins.derived_columns);
    for (const Oid named : std::set(usage.relations.begin(), usage.relations.end())) {
      const rules::RelationLineage& relation = judge.lineage().relation(named);
      rules::merge_into(result_.named_relations, {relation.qualified_name});
      rules::merge_into(result_.relations, relation.base_relations);
      origins.functions.insert(origins.functions.end(), relation.row_choice.functions.begin(),
                               relation.row_choice.functions.end());
    }
    for (const rules::Call& call : usage.calls) follow(call, place);
    for (const Oid function : origins.functions) follow({function, nullptr}, place);
    return verdict;
  }

  void follow(const rules::Call& call, QueryPlace place) {
    pg::check_interrupts_and_stack();
    rules::FunctionRules& functions = Judge::of(guard_.policy).functions();
    const rules::FunctionProfile function = functions.profile(call.function);
    if (function.is_user_function && defaults_followed_.insert(call.function).second) {
      for (const rules::Call& inner :
           rules::usage_of_expression(pg::argument_defaults(call.function), InvalidOid).calls)
        follow(inner, place);
    }
    const pg::Override<bool> trust(trusted_, trusted_ || function.trusted);
    const auto unknown = [&](const std::string& reason) { note_unknown("function " + function.name + ": " + reason); };
    if (function.has_body && function.is_user_function) {
      if (!followed_.emplace(call.function, trusted_).second) return;
      const auto on_statement = [&](const Query* query) { examine_nested(query, true); };
      const ErrorData* error = pg::attempt([&] {
        rules::read_function_body(call.function, call.node, {on_statement, unknown});
      });
      if (error != nullptr) unknown(error->message);
    } else if (functions.may_read_tables(call.function)) {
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
    add(rules::judge_utility(guard_, query->utilityStmt, place));
    if (const auto* inner = NODE_AS(Query, rules::innermost_statement(query->utilityStmt))) examine(inner, place);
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
          const PlannedStmt* plan = plan_without_running(candidate.query, sql_);
          const rules::Estimate estimate = rules::estimate_plan(plan, nullptr);
          result_.estimated_rows = std::max(estimate.rows, result_.estimated_rows.value_or(0));
          if (candidate.gated) add(rules::judge_cost(*guard_.policy, plan, estimate).refusal);
        },
        true);
  }

  const char* const sql_;
  const policy::Guard& guard_;
  DryRun& result_;

  std::vector<Candidate> candidates_;
  std::map<std::string, const Query*> prepared_;
  std::set<std::string> pins_;
  std::set<std::pair<Oid, bool>> followed_;
  std::set<Oid> defaults_followed_;
  int data_queries_ = 0;
  bool began_ = false;
  bool search_path_changed_ = false;
  bool trusted_ = false;
};

}  // namespace

DryRun dry_run(const char* sql, Oid role) {
  const pg::ScratchMemory scratch;
  const AsRole as_role(role);
  policy::SeenByHooks seen;
  auto guard = std::make_shared<policy::Guard>(policy::guard_for(role));
  guard->dry_run = &seen;
  // The answer is for the role's own connection, as it would be enforced.
  guard->by_login = true;
  if (guard->policy->observe) {
    auto enforcing = std::make_shared<policy::Policy>(*guard->policy);
    enforcing->observe = false;
    guard->policy = enforcing;
  }

  policy::Session& session = policy::session;
  const pg::Override<policy::GuardPtr> guarded(session.guard, guard);
  const pg::Override<int> nested(session.depth, session.depth + 1);
  const limits::ReadOnlyScope read_only(*guard);
  DryRun result;
  Checker(sql, *guard, result).check();
  return result;
}

}  // namespace copilot_guard::api
