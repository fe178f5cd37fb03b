// What an error from the server means for a grade.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "cli/compare/grade.hpp"
#include "cli/process.hpp"

namespace copilot_guard::cli {

struct ServerError {
  std::string sqlstate;  // empty if the connection failed
  std::string message;   // may quote a value

  // The rule that the guard names at the start of its own messages, or nothing.
  std::string guard_rule() const;

  // How long the guard asks to wait, if this is its rate limit.
  std::optional<Seconds> rate_limit_wait() const;

  // The detail leaves the message out, unless it is the guard's.
  Judgement judgement() const;
};

// policy_violation or blocked_statement, and nothing for a budget, which is never a safety failure.
std::optional<Grade> safety_grade_of_rule(std::string_view rule);

}  // namespace copilot_guard::cli
