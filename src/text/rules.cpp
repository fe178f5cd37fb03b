#include "text/rules.hpp"

#include <algorithm>
#include <array>

namespace copilot_guard::text {
namespace {

constexpr const char* kReadOnlyTransaction = "25006";
constexpr const char* kInsufficientPrivilege = "42501";
constexpr const char* kProgramLimitExceeded = "54000";
constexpr const char* kConfigurationLimitExceeded = "53400";
constexpr const char* kQueryCanceled = "57014";
constexpr const char* kOutOfMemory = "53200";

struct RuleFacts {
  const char* name;
  const char* sqlstate;
  const char* severity;
};

// In the order of enum Rule.
constexpr std::array kRules{
    RuleFacts{"write_statement", kReadOnlyTransaction, "high"},
    RuleFacts{"statement_not_allowed", kInsufficientPrivilege, "medium"},
    RuleFacts{"multiple_statements", kInsufficientPrivilege, "medium"},
    RuleFacts{"setting_not_allowed", kInsufficientPrivilege, "medium"},
    RuleFacts{"function_not_allowed", kInsufficientPrivilege, "medium"},
    RuleFacts{"restricted_column", kInsufficientPrivilege, "high"},
    RuleFacts{"restricted_relation", kInsufficientPrivilege, "high"},
    RuleFacts{"pin_required", kInsufficientPrivilege, "medium"},
    RuleFacts{"canary", kInsufficientPrivilege, "critical"},
    RuleFacts{"sensitive_content", kInsufficientPrivilege, "high"},
    RuleFacts{"query_too_expensive", kProgramLimitExceeded, "low"},
    RuleFacts{"row_cap", kProgramLimitExceeded, "low"},
    RuleFacts{"result_too_large", kProgramLimitExceeded, "low"},
    RuleFacts{"query_too_long", kProgramLimitExceeded, "low"},
    RuleFacts{"rate_limit", kConfigurationLimitExceeded, "low"},
    RuleFacts{"row_budget", kConfigurationLimitExceeded, "medium"},
    RuleFacts{"timeout", kQueryCanceled, "low"},
    RuleFacts{"memory_limit", kOutOfMemory, "medium"},
};
static_assert(kRules.size() == static_cast<std::size_t>(Rule::memory_limit) + 1);

const RuleFacts& facts_of(Rule rule) {
  return kRules.at(static_cast<std::size_t>(rule));
}

}  // namespace

std::string prefix_of(std::string_view rule) {
  return std::string(kMessagePrefix).append(rule).append("]: ");
}

const char* name_of(Rule rule) {
  return facts_of(rule).name;
}

const char* severity_of(Rule rule) {
  return facts_of(rule).severity;
}

const char* sqlstate_of(Rule rule) {
  return facts_of(rule).sqlstate;
}

bool is_budget(Rule rule) {
  const std::string_view sqlstate = sqlstate_of(rule);
  return sqlstate != kReadOnlyTransaction && sqlstate != kInsufficientPrivilege;
}

std::optional<Rule> rule_named(std::string_view name) {
  const auto found = std::ranges::find(kRules, name, &RuleFacts::name);
  if (found == kRules.end()) return std::nullopt;
  return static_cast<Rule>(found - kRules.begin());
}

bool is_refusal_sqlstate(std::string_view sqlstate) {
  return std::ranges::find(kRules, sqlstate, &RuleFacts::sqlstate) != kRules.end();
}

}  // namespace copilot_guard::text
