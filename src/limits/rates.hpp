// Rate limits and the row budget, shared by all connections of the server.
#pragma once

#include <optional>

#include "limits/clock.hpp"

namespace copilot_guard::limits {

// Call it while the library is being preloaded.
void reserve_rate_tables();

// Each takes one token, or takes none and says when to retry.
void charge_query(const session::Guard& guard, rules::QueryKind kind, Instant now);
std::optional<rules::Violation> charge_row(const session::Guard& guard, Instant now);

enum class AppAction { question, llm_call };

// Returns 0 if the action is admitted, else the milliseconds until it will be.
std::int64_t charge_app_action(const session::Guard& guard, AppAction action, Instant now);

}  // namespace copilot_guard::limits
