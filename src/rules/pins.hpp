// Strict pins, and the call of pin() that a role with a key takes them from.
#pragma once

#include <optional>
#include <string>

#include "pg/boundary.hpp"
#include "policy/policy.hpp"
#include "rules/violation.hpp"

namespace copilot_guard::rules {

Violation pin_required(const std::string& setting);

// Inside other SQL, the model could pass its own values along with a key that the app has prepared, or read the key.
Violation pin_is_not_alone();

struct PinCall {
  bool has_right_key;
  bool is_first;
  bool in_explicit_transaction;
};
std::optional<Violation> judge_pin_call(const PinCall& call);
std::optional<Violation> judge_pinned_name(const policy::Policy& policy, const std::string& setting);

// For a role with a key. SQL and the protocol share their names, so the app could bind the key to this statement.
std::optional<Violation> judge_prepare_beside_key(const PrepareStmt* prepare);

}  // namespace copilot_guard::rules
