#include "limits/pins.hpp"

#include "pg/settings.hpp"
#include "policy/labels.hpp"
#include "rules/pins.hpp"
#include "rules/settings.hpp"

extern "C" {
#include "access/parallel.h"
}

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

void set_locally(const std::string& name, const std::string& value, GucContext rights) {
  pg::call(
      [&] { set_config_option(name.c_str(), value.c_str(), rights, PGC_S_SESSION, GUC_ACTION_LOCAL, true, 0, false); });
}

}  // namespace

std::optional<rules::Violation> claim_pin(const std::string& name, bool in_explicit_transaction) {
  auto violation =
      rules::judge_pin(name, transaction.pins.contains(name) || was_set_before(name), in_explicit_transaction);
  transaction.is_more_than_writes = true;
  if (!violation) transaction.pins.emplace(name, std::nullopt);
  return violation;
}

void pin_by_key(const PinnedValues& values) {
  transaction.is_more_than_writes = transaction.is_pinned_by_key = true;
  transaction.pins.clear();
  for (const auto& [name, value] : values) {
    set_locally(name, value, PGC_USERSET);
    transaction.pins.emplace(name, value);
  }
}

std::optional<rules::Violation> missing_pin(const session::Guard& guard) {
  // A worker's leader has been here. A dry run asks about SQL, and not about the app's part.
  if (!guard.policy().strict_pins || IsParallelWorker() || guard.dry_run != nullptr) return std::nullopt;
  for (const std::string& name : guard.policy().pinned_settings) {
    const bool counts = !guard.pin_keys.any() || (transaction.is_pinned_by_key && transaction.pins.contains(name));
    if (!counts || pg::setting_value(name.c_str()).empty()) return rules::pin_required(name);
  }
  return std::nullopt;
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
  for (const auto& [name, value] : transaction.pins) {
    if (value) set_locally(name, *value, PGC_SUSET);
  }
  transaction.pins_disturbed = false;
}

std::size_t pinned_values_digest(const policy::Policy& policy) {
  std::string values = pg::setting_value(policy::kEndUserSetting);
  for (const std::string& name : policy.pinned_settings) values += '\0' + pg::setting_value(name.c_str());
  return std::hash<std::string>()(values);
}

}  // namespace copilot_guard::limits
