#include "events/activity.hpp"
#include "events/record.hpp"
#include "events/store/store.hpp"
#include "hooks/hooks.hpp"
#include "limits/rates.hpp"
#include "pg/settings.hpp"
#include "policy/labels.hpp"
#include "policy/pin_keys.hpp"
#include "policy/token_key.hpp"

namespace copilot_guard::hooks {
namespace {

void install() {
  events::install_store();
  events::reserve_totals();
  events::define_end_user_setting();
  policy::define_pin_key_setting();
  pg::reserve_setting_prefix(policy::kProvider);
  limits::reserve_rate_tables();
  policy::load_token_key();
  install_label_provider();
  install_transaction_hooks();
  install_login_hook();
  install_parse_hook();
  install_planner_hook();
  install_executor_hooks();
  install_utility_hook();
  install_function_hooks();
  install_error_hook();
}

}  // namespace
}  // namespace copilot_guard::hooks

extern "C" {
PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init();  // NOLINT(bugprone-reserved-identifier): the server chose the name
}

void _PG_init() {  // NOLINT(bugprone-reserved-identifier)
  if (!process_shared_preload_libraries_in_progress) {
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("copilot_guard must be listed in shared_preload_libraries"),
            errhint("Add it in postgresql.conf and restart the server. Guarded roles cannot log in until then."));
  }
  copilot_guard::pg::enter(copilot_guard::hooks::install);
}
