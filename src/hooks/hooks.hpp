// Each installs its hooks in front of whatever was there, and passes every call on.
#pragma once

namespace copilot_guard::hooks {

void install_error_hook();
void install_executor_hooks();
void install_function_hooks();
void install_label_provider();
void install_login_hook();
void install_parse_hook();
void install_planner_hook();
void install_transaction_hooks();
void install_utility_hook();

// Per backend, once it is guarded.
void watch_outgoing_messages();

// The server calls the error hook only for what it logs, so a guarded session must count errors as logged.
void keep_errors_visible();

}  // namespace copilot_guard::hooks
