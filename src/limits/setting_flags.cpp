#include "limits/setting_flags.hpp"

#include "pg/catalog.hpp"
#include "pg/settings.hpp"
#include "policy/labels.hpp"
#include "rules/settings.hpp"
#include "session/state.hpp"

namespace copilot_guard::limits {
namespace {

// By name, because loading a library replaces the record of a setting that was only a placeholder.
auto& added_flags = session::current.added_setting_flags;

void add_flag(config_generic* setting, int flag) {
  if (setting == nullptr || (setting->flags & flag) != 0) return;
  added_flags.emplace_back(setting->name, flag);
  setting->flags |= flag;
}

}  // namespace

void keep_pins_from_reset_all(const policy::Policy& policy) {
  add_flag(pg::find_setting(policy::kEndUserSetting), GUC_NO_RESET_ALL);
  for (const std::string& name : policy.pinned_settings) add_flag(pg::find_setting(name.c_str()), GUC_NO_RESET_ALL);
}

void keep_secrets_from_show_all(const policy::Policy& policy) {
  const pg::ScratchMemory scratch;
  for (config_generic* setting : pg::all_settings()) {
    if (rules::judge_setting_read(policy, policy::ascii_lower(setting->name))) add_flag(setting, GUC_NO_SHOW_ALL);
  }
}

void restore_setting_flags() {
  for (const auto& [name, flag] : std::exchange(added_flags, {})) {
    if (config_generic* setting = pg::find_setting(name.c_str())) setting->flags &= ~flag;
  }
}

}  // namespace copilot_guard::limits
