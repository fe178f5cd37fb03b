// What the hooks remember about the string, statement and transaction in progress.
#pragma once

#include <string>
#include <vector>

#include "events/report.hpp"
#include "hooks/hooks.hpp"
#include "pg/override.hpp"
#include "policy/session.hpp"
#include "rules/judge.hpp"

namespace copilot_guard::hooks {

// The text of one client message.
struct StringState {
  const char* text = nullptr;
  TimestampTz arrived = 0;
  bool has_several_statements = false;
  int data_queries = 0;
};
inline StringState current_string;

struct BlockState {
  // The server does not tell BEGIN from the implicit block around a string of several statements.
  bool explicit_block = false;
  // A rollback could take the guard away again.
  bool role_taken_here = false;
  // It was taken in this transaction, rather than labelled during it.
  bool role_is_local = false;
  // Left in place, one of these could stand in for a statement of the app's, and run unguarded.
  std::vector<std::string> prepared_under_local_role;
  // Made under the guard, oldest first.
  std::vector<std::string> savepoints;
};
inline BlockState current_transaction;

// The arguments of the EXECUTE in progress call a user function.
inline bool execute_arguments_read_data = false;

// An unguarded query is about to call set_config, and so may take a guarded role.
inline bool query_calls_set_config = false;

inline bool in_explicit_transaction() {
  return current_transaction.explicit_block && IsTransactionBlock();
}

inline rules::QueryPlace current_place() {
  return {.top_level = !policy::session.nested(),
          .in_function_body = policy::session.guarded_call > 0,
          .role_is_local = current_transaction.role_is_local};
}

// SQL that starts while this lives is run by a function, not sent by the client.
class NestedScope {
 public:
  NestedScope() : depth_(policy::session.depth, policy::session.depth + 1) {}

 private:
  pg::Override<int> depth_;
};

// Call it when a hook first sees a statement that the client sent.
void begin_statement(const policy::Guard& guard);

// Reports each violation that applies here.
inline void report_all(const policy::Guard& guard, const rules::Violations& violations) {
  for (const rules::Violation& violation : violations) {
    if (policy::session.trusted_call == 0 || !rules::is_lifted_by_trust(violation)) events::report(guard, violation);
  }
}

// Refuses if the role was just taken in a way that a rollback would silently undo.
void check_role_was_taken_for_good(const policy::Guard& guard);

}  // namespace copilot_guard::hooks
