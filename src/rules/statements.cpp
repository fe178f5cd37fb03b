#include "rules/statements.hpp"

#include <array>

#include "analysis/statement_parts.hpp"
#include "pg/nodes.hpp"
#include "rules/pins.hpp"
#include "rules/settings.hpp"

extern "C" {
#include "access/xact.h"
#include "nodes/makefuncs.h"
#include "storage/lockdefs.h"
#include "tcop/utility.h"
}

namespace copilot_guard::rules {
namespace {

using analysis::innermost_statement;

// The server allows these only on the outermost SELECT. Deeper row locks are found in the analysed tree.
bool select_writes(const SelectStmt* select) {
  for (; select != nullptr; select = select->larg) {
    if (select->intoClause != nullptr || select->lockingClause != NIL) return true;
    for (const auto* cte : pg::each<CommonTableExpr>(select->withClause != nullptr ? select->withClause->ctes : NIL)) {
      if (pg::is_data_change(cte->ctequery)) return true;
    }
  }
  return false;
}

bool is_two_phase(const TransactionStmt* statement) {
  return statement->kind == TRANS_STMT_PREPARE || statement->kind == TRANS_STMT_COMMIT_PREPARED ||
         statement->kind == TRANS_STMT_ROLLBACK_PREPARED;
}

// It is the lock that any SELECT takes, and pg_dump needs it to keep tables from being dropped.
bool is_lock_of_a_dump(const LockStmt* lock) {
  return lock->mode == AccessShareLock && XactReadOnly && IsolationUsesXactSnapshot();
}

StatementKind kind_of_innermost(const Node* statement) {
  if (const auto* query = NODE_AS(Query, statement)) {
    const bool reads = query->commandType == CMD_SELECT && !query->hasModifyingCTE && query->rowMarks == NIL;
    return reads ? StatementKind::query : StatementKind::write;
  }
  switch (nodeTag(statement)) {
    case T_SelectStmt:
      return select_writes(NODE_AS(SelectStmt, statement)) ? StatementKind::write : StatementKind::query;
    case T_ExecuteStmt:
      return StatementKind::execute;
    case T_FetchStmt:
      return StatementKind::cursor;
    case T_TransactionStmt:
      return is_two_phase(NODE_AS(TransactionStmt, statement)) ? StatementKind::other : StatementKind::bookkeeping;
    case T_ClosePortalStmt:
    case T_DeallocateStmt:
    case T_DiscardStmt:
    case T_UnlistenStmt:
    case T_VariableSetStmt:
    case T_VariableShowStmt:
      return StatementKind::bookkeeping;
    case T_CopyStmt:
      return analysis::copy_to_client(statement) != nullptr ? StatementKind::copy : StatementKind::other;
    case T_LockStmt:
      return is_lock_of_a_dump(NODE_AS(LockStmt, statement)) ? StatementKind::bookkeeping : StatementKind::other;
    default:
      // The server's own view of which statements modify data or definitions.
      const LogStmtLevel level = pg::call([&] { return GetCommandLogLevel(const_cast<Node*>(statement)); });
      return level == LOGSTMT_MOD || level == LOGSTMT_DDL ? StatementKind::write : StatementKind::other;
  }
}

std::string command_name(const Node* statement) {
  const auto* query = NODE_AS(Query, statement);
  if (IsA(statement, SelectStmt) || (query != nullptr && query->commandType == CMD_SELECT)) {
    return "a SELECT that writes or locks rows";
  }
  return pg::call([&] { return GetCommandTagName(CreateCommandTag(const_cast<Node*>(statement))); });
}

Violation leaving_the_role(const char* setting) {
  return {Rule::setting_not_allowed, setting, "this session cannot change its role; send the query without that"};
}

std::string first_argument(const VariableSetStmt* set) {
  const auto* constant = set->args != NIL ? NODE_AS(A_Const, linitial(set->args)) : nullptr;
  return constant != nullptr && IsA(&constant->val, String) ? strVal(&constant->val) : "";
}

// Pools send these to get back to the login role, which is harmless where that is the guarded role.
std::optional<Violation> judge_role_change(const GuardedRole& role, const VariableSetStmt* set, bool is_role) {
  const bool resets = set->kind == VAR_RESET || set->kind == VAR_SET_DEFAULT;
  const std::string target = first_argument(set);
  const bool at_login_role = role.is_login_role && role.is_current_role;
  if (at_login_role && (resets || target == role.name || (is_role && target == "none"))) return std::nullopt;
  if (role.is_login_role && resets && !is_role) return std::nullopt;
  // Saying it again is harmless too, unless it would turn SET LOCAL ROLE into a lasting change.
  if (is_role && target == role.name && role.is_current_role && (set->is_local || !IsTransactionBlock())) {
    return std::nullopt;
  }
  return leaving_the_role(is_role ? "role" : "session_authorization");
}

std::optional<Violation> judge_set(const GuardedRole& role, const VariableSetStmt* set, QueryPlace place) {
  if (set->kind == VAR_RESET_ALL) {
    if (place.top_level) return std::nullopt;
    return Violation{Rule::setting_not_allowed, "all", "a function of the query runs RESET ALL; do not call it"};
  }
  const std::string name = policy::ascii_lower(set->name);
  if (set->kind == VAR_SET_MULTI && (name == "transaction" || name == "session characteristics")) return std::nullopt;
  if (name == "role" || name == "session_authorization") return judge_role_change(role, set, name == "role");
  return judge_setting_change(role.policy, name, place.top_level && set->is_local && set->kind == VAR_SET_VALUE);
}

bool leaves_guarded_transaction(const Node* statement, bool guard_has_lapsed) {
  const auto* control = NODE_AS(TransactionStmt, statement);
  return control != nullptr && (control->kind == TRANS_STMT_COMMIT || control->kind == TRANS_STMT_ROLLBACK ||
                                (guard_has_lapsed && control->kind == TRANS_STMT_ROLLBACK_TO));
}

}  // namespace

const char* name_of(StatementKind kind) {
  static constexpr std::array names{"query",       "explain", "cursor", "prepare", "execute",
                                    "bookkeeping", "copy",    "write",  "other"};
  return names.at(static_cast<std::size_t>(kind));
}

StatementKind kind_of(const Node* statement) {
  const StatementKind inner = kind_of_innermost(innermost_statement(statement));
  if (inner == StatementKind::write || inner == StatementKind::other) return inner;
  if (IsA(statement, ExplainStmt)) return StatementKind::explain;
  if (IsA(statement, DeclareCursorStmt)) return StatementKind::cursor;
  if (IsA(statement, CopyStmt)) return StatementKind::copy;
  return IsA(statement, PrepareStmt) ? StatementKind::prepare : inner;
}

std::optional<Violation> judge_kind(const Node* statement) {
  const StatementKind kind = kind_of(statement);
  if (kind != StatementKind::write && kind != StatementKind::other) return std::nullopt;
  const std::string name = command_name(innermost_statement(statement));
  if (kind == StatementKind::write) return write_violation(name);
  return Violation{Rule::statement_not_allowed, name, name + " is not allowed; send a single SELECT query"};
}

std::optional<Violation> judge_utility(const GuardedRole& role, const Node* statement, QueryPlace place) {
  if (const auto* set = NODE_AS(VariableSetStmt, statement)) return judge_set(role, set, place);
  if (const auto* show = NODE_AS(VariableShowStmt, statement); show != nullptr && !place.in_function_body) {
    return judge_setting_read(role.policy, policy::ascii_lower(show->name));
  }
  if (const auto* discard = NODE_AS(DiscardStmt, statement)) {
    if (discard->target == DISCARD_ALL && !role.is_login_role) return leaving_the_role("role");
  }
  auto violation = judge_kind(statement);
  const auto* prepare = NODE_AS(PrepareStmt, statement);
  return !violation && prepare != nullptr && role.has_pin_key ? judge_prepare_beside_key(prepare) : violation;
}

Violations judge_string(const List* statements, int start, bool guard_has_lapsed) {
  Violations violations;
  bool ended = false;
  for (const auto* raw : pg::each<RawStmt>(statements)) {
    if (raw->stmt_len != 0 && raw->stmt_location + raw->stmt_len <= start) continue;
    pg::check_interrupts_and_stack();
    if (auto violation = judge_kind(raw->stmt)) violations.push_back(std::move(*violation));
    if (ended) {
      violations.push_back({Rule::multiple_statements, "",
                            "a statement follows the end of the transaction; send a single SELECT query, "
                            "without COMMIT or ROLLBACK"});
    }
    ended = leaves_guarded_transaction(raw->stmt, guard_has_lapsed);
  }
  return violations;
}

Violation write_violation(const std::string& what) {
  return {Rule::write_statement, what,
          what + " is not allowed, because this role only reads; send a SELECT query that changes and locks nothing"};
}

Violation query_too_long() {
  return {Rule::query_too_long, "", "the query text is longer than 1 MiB; send a shorter query"};
}

Violation explain_under_row_security() {
  return {Rule::statement_not_allowed, "EXPLAIN",
          "EXPLAIN would count the rows that row security hides; use EXPLAIN (COSTS OFF) without ANALYZE"};
}

Violation replaced_prepared_statement(const std::string& name) {
  return {Rule::statement_not_allowed, name,
          "statement " + in_quotes(name) +
              " was made by PREPARE and could stand in for one of the app's; run it with EXECUTE"};
}

Violation second_data_query() {
  return {Rule::multiple_statements, "", "the text holds more than one query; send one SELECT query at a time"};
}

}  // namespace copilot_guard::rules
