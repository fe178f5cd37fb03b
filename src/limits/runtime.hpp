// max_runtime_ms.
//
// No hook runs before parse analysis, which can wait for a lock or run for minutes. So one timer stays armed for the
// whole session and looks at when the current message arrived. That also makes a statement cost no timer call.
#pragma once

#include "limits/clock.hpp"

namespace copilot_guard::limits {

// Starts, changes or, with no guard, stops the timer. `entering` says that the guard begins now.
void watch_runtime(const session::Guard* guard, bool entering);

// Time that the current message's result used in earlier messages, as with a cursor.
void carry_runtime(std::int64_t microseconds);

// The time that counts against the limit now, in microseconds. `message` is the server's stamp on the current one.
std::int64_t runtime_used(TimestampTz message, Instant now);

// Whether the limit has been passed since this was last asked.
inline bool take_runtime_expiry() {
  std::atomic<bool>& expired = session::current.deadline.expired;
  return expired.load(std::memory_order_relaxed) && expired.exchange(false);
}

rules::Violation timeout_violation(const policy::Policy& policy);

}  // namespace copilot_guard::limits
