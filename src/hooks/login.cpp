// A replication connection copies data without any SQL, so a guarded role may not open one.
#include "events/report.hpp"
#include "hooks/hooks.hpp"
#include "policy/labels.hpp"

extern "C" {
#include "libpq/auth.h"
#include "replication/walsender.h"
#include "utils/acl.h"
}

namespace copilot_guard::hooks {
namespace {

ClientAuthentication_hook_type previous_hook;

void judge_replication_login(const Port* port) {
  policy::Guard guard;
  guard.role = pg::call([&] { return get_role_oid(port->user_name, true); });
  guard.role_name = port->user_name;
  guard.database_name = port->database_name;
  guard.policy = policy::role_policy(guard.role);
  if (!guard.policy) return;
  events::report(guard, rules::Violation{rules::Rule::statement_not_allowed, "replication",
                                         "a guarded role cannot open a replication connection; connect normally"});
}

void on_authentication(Port* port, int status) {
  if (previous_hook != nullptr) previous_hook(port, status);
  if (status == STATUS_OK && am_walsender) pg::enter([&] { judge_replication_login(port); });
}

}  // namespace

void install_login_hook() {
  previous_hook = std::exchange(ClientAuthentication_hook, on_authentication);
}

}  // namespace copilot_guard::hooks
