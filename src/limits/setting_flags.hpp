// RESET ALL, SHOW ALL and pg_settings name no setting, so the rules cannot judge them. The server's own flags make
// them pass over the settings that the role may not change or read.
#pragma once

#include "policy/policy.hpp"

namespace copilot_guard::limits {

void keep_pins_from_reset_all(const policy::Policy& policy);
void keep_secrets_from_show_all(const policy::Policy& policy);

// Undoes both.
void restore_setting_flags();

}  // namespace copilot_guard::limits
