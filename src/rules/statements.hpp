// Which kinds of statement may run. These rules read no catalog, so they also work in a failed transaction.
#pragma once

#include <optional>

#include "pg/boundary.hpp"
#include "policy/policy.hpp"
#include "rules/verdict.hpp"

namespace copilot_guard::rules {

inline constexpr std::size_t kMaxQueryBytes = 1024 * 1024;

enum class StatementKind { query, explain, cursor, prepare, execute, bookkeeping, copy, write, other };

const char* name_of(StatementKind kind);

// These take a raw or an analysed statement. A wrapper such as EXPLAIN is judged by what it wraps.
StatementKind kind_of(const Node* statement);
std::optional<Violation> judge_kind(const Node* statement);

struct GuardedRole {
  const policy::Policy& policy;
  const std::string& name;
  bool is_login_role;
  bool is_current_role;
  bool has_pin_key;
};

// The kind of a utility statement, and the settings that it would read or change.
std::optional<Violation> judge_utility(const GuardedRole& role, const Node* statement, QueryPlace place);

// Judges the RawStmts of one string, from the one at byte `start` on, before any of them runs. `guard_has_lapsed` says
// that an error has already undone SET LOCAL ROLE, so that any rollback leaves the guard.
Violations judge_string(const List* statements, int start, bool guard_has_lapsed);

Violation write_violation(const std::string& what);
Violation query_too_long();
Violation second_data_query();
Violation explain_under_row_security();
Violation replaced_prepared_statement(const std::string& name);

}  // namespace copilot_guard::rules
