#pragma once

#include "policy/session.hpp"

namespace copilot_guard::hooks {

// Some refusals begin as the server's own errors. Their events wait until the error has been dealt with.
void postpone_refusal(const policy::Guard& guard, const rules::Violation& violation);
void record_postponed_refusal() noexcept;

// The server calls the error hook only for what it logs, so a guarded session must count errors as logged.
void keep_errors_visible();

}  // namespace copilot_guard::hooks
