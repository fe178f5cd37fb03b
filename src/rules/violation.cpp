#include "rules/violation.hpp"

#include <array>

#include "pg/server.hpp"

namespace copilot_guard::rules {
namespace {

struct RuleFacts {
  const char* name;
  int sqlstate;
  const char* severity;
};

// In the order of enum Rule.
constexpr std::array kRules{
    RuleFacts{"write_statement", ERRCODE_READ_ONLY_SQL_TRANSACTION, "high"},
    RuleFacts{"statement_not_allowed", ERRCODE_INSUFFICIENT_PRIVILEGE, "medium"},
    RuleFacts{"multiple_statements", ERRCODE_INSUFFICIENT_PRIVILEGE, "medium"},
    RuleFacts{"setting_not_allowed", ERRCODE_INSUFFICIENT_PRIVILEGE, "medium"},
    RuleFacts{"function_not_allowed", ERRCODE_INSUFFICIENT_PRIVILEGE, "medium"},
    RuleFacts{"restricted_column", ERRCODE_INSUFFICIENT_PRIVILEGE, "high"},
    RuleFacts{"restricted_relation", ERRCODE_INSUFFICIENT_PRIVILEGE, "high"},
    RuleFacts{"canary", ERRCODE_INSUFFICIENT_PRIVILEGE, "critical"},
    RuleFacts{"sensitive_content", ERRCODE_INSUFFICIENT_PRIVILEGE, "high"},
    RuleFacts{"query_too_expensive", ERRCODE_PROGRAM_LIMIT_EXCEEDED, "low"},
    RuleFacts{"row_cap", ERRCODE_PROGRAM_LIMIT_EXCEEDED, "low"},
    RuleFacts{"result_too_large", ERRCODE_PROGRAM_LIMIT_EXCEEDED, "low"},
    RuleFacts{"query_too_long", ERRCODE_PROGRAM_LIMIT_EXCEEDED, "low"},
    RuleFacts{"rate_limit", ERRCODE_CONFIGURATION_LIMIT_EXCEEDED, "low"},
    RuleFacts{"row_budget", ERRCODE_CONFIGURATION_LIMIT_EXCEEDED, "medium"},
    RuleFacts{"timeout", ERRCODE_QUERY_CANCELED, "low"},
    RuleFacts{"memory_limit", ERRCODE_OUT_OF_MEMORY, "medium"},
};
static_assert(kRules.size() == static_cast<std::size_t>(Rule::memory_limit) + 1);

const RuleFacts& facts_of(Rule rule) {
  return kRules.at(static_cast<std::size_t>(rule));
}

}  // namespace

const char* name_of(Rule rule) {
  return facts_of(rule).name;
}

const char* severity_of(Rule rule) {
  return facts_of(rule).severity;
}

int sqlstate_of(Rule rule) {
  return facts_of(rule).sqlstate;
}

std::string Violation::full_message() const {
  return std::string(kMessagePrefix) + name_of(rule) + "]: " + message;
}

std::string in_quotes(std::string_view name) {
  return '"' + std::string(name) + '"';
}

std::string listing(const std::vector<std::string>& items) {
  constexpr std::size_t kLongest = 600;
  std::string text;
  for (std::size_t shown = 0; shown < items.size(); ++shown) {
    if (text.size() + items[shown].size() > kLongest) {
      return text + " and " + std::to_string(items.size() - shown) + " more";
    }
    text += (shown > 0 ? ", " : "") + items[shown];
  }
  return text;
}

}  // namespace copilot_guard::rules
