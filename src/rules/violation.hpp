#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace copilot_guard::rules {

enum class Rule {
  write_statement,
  statement_not_allowed,
  multiple_statements,
  setting_not_allowed,
  function_not_allowed,
  restricted_column,
  restricted_relation,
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

const char* name_of(Rule rule);
const char* severity_of(Rule rule);
int sqlstate_of(Rule rule);

// Text is in the database's encoding.
struct Violation {
  Rule rule;
  std::string object;
  // Many apps show the model nothing else, so this says how to retry.
  std::string message;
  // The labelled objects behind a restricted column or relation.
  std::vector<std::string> sources = {};

  // "copilot_guard[rule]: message"
  std::string full_message() const;
  bool operator==(const Violation&) const = default;
};
using Violations = std::vector<Violation>;

inline constexpr std::string_view kMessagePrefix = "copilot_guard[";

std::string in_quotes(std::string_view name);

// Joins with commas, ending in "and N more" rather than growing past what fits in a refusal.
std::string listing(const std::vector<std::string>& items);

}  // namespace copilot_guard::rules
