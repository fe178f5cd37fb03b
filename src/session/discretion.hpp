// While an owner's code handles restricted values, what it says could quote one. Its notices are dropped. Its errors
// lose their values where they leave it, before any function of the role's can catch them.
#pragma once

#include "session/state.hpp"

namespace copilot_guard::session {

// The SQLSTATE with which a dry run stops where the server would call a user's function.
inline constexpr int kDryRunStopsAtCall = ERRCODE_E_R_E_PROHIBITED_SQL_STATEMENT_ATTEMPTED;

inline bool messages_are_withheld(const Guard& guard) {
  return (statement.withholds_messages || calls.trusted > 0) && guard.intervenes();
}

// Raises the error in flight again, with its SQLSTATE and without anything that could be a value. Plain C: it is for
// the place of PG_RE_THROW.
[[noreturn]] void rethrow_without_values();

// As pg::call, for a step of the statement in progress that reads data.
void call_with_discretion(const Guard& guard, const rules::Verdict& verdict, const auto& step) {
  if (!verdict.needs(rules::kWithholdMessages) || !guard.intervenes()) return pg::call(step);
  statement.withholds_messages = true;
  try {
    pg::call(step);
  } catch (const pg::ServerError&) {
    pg::call(rethrow_without_values);
  }
}

}  // namespace copilot_guard::session
