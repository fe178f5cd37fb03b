#include "limits/pins.hpp"

#include "pg/settings.hpp"
#include "policy/labels.hpp"
#include "rules/settings.hpp"

namespace copilot_guard::limits {
namespace {

using session::transaction;

// At start-up, or by the app before it took the guarded role.
bool was_set_before(const std::string& name) {
  const config_generic* setting = pg::find_setting(name.c_str());
  if (setting == nullptr) return false;
  return setting->reset_source == PGC_S_CLIENT || (setting->stack != nullptr && setting->stack->state == GUC_LOCAL) ||
         (setting->source == PGC_S_SESSION && !pg::setting_value(name.c_str()).empty());
}

}  // namespace

std::optional<rules::Violation> claim_pin(const std::string& name, bool in_explicit_transaction) {
  auto violation =
      rules::judge_pin(name, transaction.pins.contains(name) || was_set_before(name), in_explicit_transaction);
  transaction.is_more_than_writes = true;
  if (!violation) transaction.pins.emplace(name, std::nullopt);
  return violation;
}

void remember_pinned_values() {
  for (auto& [name, value] : transaction.pins) {
    if (!value) value = pg::setting_value(name.c_str());
  }
}

void note_subtransaction_abort() {
  transaction.pins_disturbed = !transaction.pins.empty();
}

void restore_pinned_values() {
  if (!transaction.pins_disturbed) return;
  for (const auto& pin : transaction.pins) {
    if (!pin.second) continue;
    pg::call([&] {
      set_config_option(pin.first.c_str(), pin.second->c_str(), PGC_SUSET, PGC_S_SESSION, GUC_ACTION_LOCAL, true, 0,
                        false);
    });
  }
  transaction.pins_disturbed = false;
}

std::size_t pinned_values_digest(const policy::Policy& policy) {
  std::string values = pg::setting_value(policy::kEndUserSetting);
  for (const std::string& name : policy.pinned_settings) values += '\0' + pg::setting_value(name.c_str());
  return std::hash<std::string>()(values);
}

}  // namespace copilot_guard::limits
