// max_runtime_ms.
//
// No hook runs before parse analysis, which can wait for a lock or run for minutes. So one timer stays armed for the
// whole session and looks at when the current message arrived. That also makes a statement cost no timer call.
#pragma once

#include "policy/session.hpp"

extern "C" {
#include "datatype/timestamp.h"
}

namespace copilot_guard::limits {

// Starts, changes or, with no policy, stops the timer. `entering` says that the guard begins now.
void watch_runtime(const policy::Policy* policy, bool entering);

// The server stops every timer after an error.
void keep_watching_runtime();

// Time that the current message's result used in earlier messages, as with a cursor.
void carry_runtime(std::int64_t microseconds);

// The time that counts against the limit now, in microseconds.
std::int64_t runtime_used(TimestampTz now);

// Whether the limit has been passed since this was last asked.
bool take_runtime_expiry();

rules::Violation timeout_violation(const policy::Policy& policy);

}  // namespace copilot_guard::limits
