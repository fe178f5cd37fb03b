// Each installs its hooks in front of whatever was there, and passes every call on.
#pragma once

#include "policy/session.hpp"

extern "C" {
#include "access/xact.h"
#include "utils/inval.h"
}

namespace copilot_guard::hooks {

void install_error_hook();
void install_executor_hooks();
void install_function_hooks();
void install_label_provider();
void install_login_hook();
void install_parse_hook();
void install_planner_hook();
void install_session_hooks();
void install_utility_hook();

// Tells every backend of a change when the transaction commits, and leaves an event then.
void change_policy(std::string_view object, std::string_view change);

// Per backend, once it is guarded.
void watch_outgoing_messages();

// The server reads invalidations when a transaction starts or takes a new lock, which a later statement may not do.
inline void notice_policy_changes() {
  if (IsTransactionBlock() && IsTransactionState()) AcceptInvalidationMessages();
}

}  // namespace copilot_guard::hooks
