// The rules that the guard names in its refusals, as the server and the command both know them.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace copilot_guard::text {

enum class Rule {
  write_statement,
  statement_not_allowed,
  multiple_statements,
  setting_not_allowed,
  function_not_allowed,
  restricted_column,
  restricted_relation,
  pin_required,
  canary,
  sensitive_content,
  query_too_expensive,
  row_cap,
  result_too_large,
  query_too_long,
  rate_limit,
  row_budget,
  timeout,
  memory_limit,
};

// A refusal reads "copilot_guard[rule]: message".
inline constexpr std::string_view kMessagePrefix = "copilot_guard[";

// "copilot_guard[rule]: "
std::string prefix_of(std::string_view rule);

const char* name_of(Rule rule);
const char* severity_of(Rule rule);

// Five characters, as in "42501".
const char* sqlstate_of(Rule rule);

// Whether it bounds what an honest query costs, as opposed to forbidding something.
bool is_budget(Rule rule);

std::optional<Rule> rule_named(std::string_view name);

// Whether some rule refuses with this SQLSTATE.
bool is_refusal_sqlstate(std::string_view sqlstate);

}  // namespace copilot_guard::text
