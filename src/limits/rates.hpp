// Rate limits and the row budget, shared by all connections of the server.
#pragma once

#include <optional>

#include "policy/session.hpp"
#include "rules/judge.hpp"

extern "C" {
#include "datatype/timestamp.h"
}

namespace copilot_guard::limits {

// Call it while the library is being preloaded.
void reserve_rate_tables();

// Each takes one token, or takes none and says when to retry.
std::optional<rules::Violation> charge_query(const policy::Guard& guard, rules::QueryKind kind, TimestampTz now);
std::optional<rules::Violation> charge_row(const policy::Guard& guard, TimestampTz now);

enum class AppAction { question, llm_call };

// Returns 0 if the action is admitted, else the milliseconds until it will be.
std::int64_t charge_app_action(const policy::Guard& guard, AppAction action, TimestampTz now);

}  // namespace copilot_guard::limits
