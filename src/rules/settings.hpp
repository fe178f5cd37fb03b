// SET, RESET, SHOW, set_config and current_setting.
#pragma once

#include <optional>
#include <string>

#include "pg/boundary.hpp"
#include "policy/policy.hpp"
#include "rules/violation.hpp"

namespace copilot_guard::rules {

// Names are in lower case throughout.
bool is_pinned_setting(const policy::Policy& policy, const std::string& name);

// `may_pin` says that this is SET LOCAL, or its equal, at the top level. Whether the pin is free is not judged here.
std::optional<Violation> judge_setting_change(const policy::Policy& policy, const std::string& name, bool may_pin);

std::optional<Violation> judge_pin(const std::string& name, bool already_pinned, bool in_explicit_transaction);

// The pinned settings among the targets of a lone SELECT set_config(...), as a query or as a plan.
std::vector<std::string> pins_set_by(const policy::Policy& policy, const List* targets);

std::optional<Violation> judge_setting_read(const policy::Policy& policy, const std::string& name);

// The setting that a call of set_config or current_setting names, if that is a constant, or a column that the query
// equates to one, as pg_dump has it.
std::optional<std::string> setting_named_by(const Node* call, const Query* query = nullptr);

// Whether the value given to set_config is a constant or a parameter.
bool sets_plain_value(const Node* call);

bool is_local_set_config(const Node* call);

}  // namespace copilot_guard::rules
