#include "events/report.hpp"

#include <algorithm>

#include "events/record.hpp"
#include "pg/override.hpp"

extern "C" {
#include "utils/guc.h"
}

namespace copilot_guard::events {
namespace {

// A statement passes several hooks, and in observe mode more than one of them sees the same violation.
std::uint32_t observed_rules = 0;

bool warning_client = false;

void observe(const policy::Guard& guard, const rules::Violation& violation) {
  const std::uint32_t bit = 1U << static_cast<int>(violation.rule);
  if ((std::exchange(observed_rules, observed_rules | bit) & bit) != 0) return;
  record_violation(&guard, Action::observed, violation, current_statement());
}

pg::Error error_for(const rules::Violation& violation) {
  return {rules::sqlstate_of(violation.rule), violation.full_message()};
}

}  // namespace

void report(const policy::Guard& guard, const rules::Violation& violation) {
  if (guard.dry_run != nullptr) {
    guard.dry_run->violations.push_back(violation);
    throw error_for(violation);
  }
  if (!guard.policy->observe) refuse(&guard, violation);
  observe(guard, violation);
}

void refuse(const policy::Guard* guard, const rules::Violation& violation) {
  record_violation(guard, Action::refused, violation, current_statement());
  throw error_for(violation);
}

void warn(const policy::Guard& guard, Action action, int level, const rules::Violation& violation) {
  if (guard.policy->observe && action == Action::truncated) return observe(guard, violation);
  record_violation(&guard, action, violation, current_statement());
  if (guard.policy->observe) return;
  const std::string message = violation.full_message();
  // A cut result must not pass for a whole one because the client asked for quiet.
  const pg::Override<int> loud(client_min_messages, std::min(client_min_messages, WARNING));
  const pg::Override<bool> warning(warning_client, true);
  pg::call([&] {
    ereport(level, errcode(level == WARNING ? ERRCODE_WARNING : ERRCODE_SUCCESSFUL_COMPLETION),
            errmsg_internal("%s", message.c_str()));
  });
}

void record_violation(const policy::Guard* guard, Action action, const rules::Violation& violation,
                      const char* statement) {
  const char* severity = action == Action::noticed ? "info" : rules::severity_of(violation.rule);
  record(guard, {action, rules::name_of(violation.rule), severity, violation.object, statement});
}

bool is_warning_client() {
  return warning_client;
}

void forget_observed_rules() {
  observed_rules = 0;
}

}  // namespace copilot_guard::events
