#pragma once

#include <span>
#include <string>

#include "pg/boundary.hpp"

extern "C" {
#include "utils/guc.h"
#include "utils/guc_tables.h"
}

namespace copilot_guard::pg {

// The server's record of each setting. The span is valid until the current memory context ends or a setting is defined.
std::span<config_generic*> all_settings();

// Null if the setting does not exist.
config_generic* find_setting(const char* name);

// Empty if the setting does not exist. No privilege is checked.
std::string setting_value(const char* name);

// Makes a misspelt setting under the prefix an error.
void reserve_setting_prefix(const char* prefix);

}  // namespace copilot_guard::pg
