#include "pg/settings.hpp"

namespace copilot_guard::pg {

std::span<config_generic*> all_settings() {
  int count = 0;
#if PG_VERSION_NUM >= 160000
  config_generic** settings = call([&] { return get_guc_variables(&count); });
#else
  config_generic** settings = get_guc_variables();
  count = GetNumConfigOptions();
#endif
  return {settings, static_cast<std::size_t>(count)};
}

config_generic* find_setting(const char* name) {
#if PG_VERSION_NUM >= 160000
  return call([&] { return find_option(name, false, true, ERROR); });
#else
  for (config_generic* setting : all_settings()) {
    if (pg_strcasecmp(setting->name, name) == 0) return setting;
  }
  return nullptr;
#endif
}

std::string setting_value(const char* name) {
  const char* value = call([&] { return GetConfigOption(name, true, false); });
  return value != nullptr ? value : "";
}

void reserve_setting_prefix(const char* prefix) {
#if PG_VERSION_NUM >= 150000
  call([&] { MarkGUCPrefixReserved(prefix); });
#else
  call([&] { EmitWarningsOnPlaceholders(prefix); });
#endif
}

}  // namespace copilot_guard::pg
