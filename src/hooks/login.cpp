// A replication connection copies data without any SQL, so a guarded role may not open one.
#include "hooks/hooks.hpp"
#include "session/decide.hpp"
#include "session/guard.hpp"

extern "C" {
#include "libpq/auth.h"
#include "replication/walsender.h"
#include "utils/acl.h"
}

namespace copilot_guard::hooks {
namespace {

ClientAuthentication_hook_type previous_login_hook;

void judge_replication_login(const Port* port) {
  const Oid role = pg::call([&] { return get_role_oid(port->user_name, true); });
  const session::GuardPtr guard = session::guard_at_login(role, {port->user_name, port->database_name});
  if (!guard) return;
  session::decide(*guard, rules::Violation{rules::Rule::statement_not_allowed, "replication",
                                           "a guarded role cannot open a replication connection; connect normally"});
}

void on_authentication(Port* port, int status) {
  if (previous_login_hook != nullptr) previous_login_hook(port, status);
  if (status == STATUS_OK && am_walsender) pg::enter([&] { judge_replication_login(port); });
}

}  // namespace

void install_login_hook() {
  previous_login_hook = std::exchange(ClientAuthentication_hook, on_authentication);
}

}  // namespace copilot_guard::hooks
