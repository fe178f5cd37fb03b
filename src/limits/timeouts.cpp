#include "limits/timeouts.hpp"

#include <algorithm>

#include "pg/settings.hpp"

namespace copilot_guard::limits {
namespace {

using session::current;

struct Timeout {
  const char* name;
  config_int* setting = nullptr;  // null if this version lacks it
  GucIntCheckHook next_check = nullptr;
};
std::array<Timeout, 4> timeouts{
    {{"statement_timeout"}, {"lock_timeout"}, {"idle_in_transaction_session_timeout"}, {"transaction_timeout"}}};

// 0 means never.
int sooner(int one, int other) {
  return one == 0 || other == 0 ? one + other : std::min(one, other);
}

int allowed(std::size_t index, int wanted) noexcept {
  const session::Guard* guard = current.guard.get();
  if (guard == nullptr || guard->mode != session::Mode::enforce) return wanted;
  // The end of SET LOCAL ROLE may not have been noticed yet.
  if (!guard->by_login && guard->role != GetOuterUserId()) return wanted;
  const auto& unbound = guard->policy().allow_settings;
  if (std::ranges::find(unbound, timeouts[index].name) != unbound.end()) return wanted;
  const int owners = current.timeouts_at_entry[index];
  return sooner(wanted, owners != 0 ? owners : timeouts[index].setting->reset_val);
}

template <std::size_t index>
bool check(int* value, void** extra, GucSource source) {
  if (source == PGC_S_SESSION) *value = allowed(index, *value);
  return timeouts[index].next_check == nullptr || timeouts[index].next_check(value, extra, source);
}

}  // namespace

void note_timeouts(const session::Guard& guard) {
  constexpr std::array checks{check<0>, check<1>, check<2>, check<3>};
  const bool is_first = timeouts[0].setting == nullptr;
  for (std::size_t index = 0; index < timeouts.size(); ++index) {
    Timeout& timeout = timeouts[index];
    if (is_first) timeout.setting = reinterpret_cast<config_int*>(pg::find_setting(timeout.name));
    if (timeout.setting == nullptr) continue;
    if (is_first) timeout.next_check = std::exchange(timeout.setting->check_hook, checks[index]);
    const bool set_by_app = !guard.by_login && timeout.setting->gen.source == PGC_S_SESSION;
    current.timeouts_at_entry[index] = set_by_app ? *timeout.setting->variable : 0;
  }
}

void restore_timeouts() {
  for (std::size_t index = 0; index < timeouts.size(); ++index) {
    if (current.timeouts_at_entry[index] == 0) continue;
    const int value = *timeouts[index].setting->variable;
    if (allowed(index, value) == value) continue;
    const std::string text = std::to_string(allowed(index, value));
    const GucAction action = session::transaction.role_is_local ? GUC_ACTION_LOCAL : GUC_ACTION_SET;
    pg::call([&] {
      set_config_option(timeouts[index].name, text.c_str(), PGC_USERSET, PGC_S_SESSION, action, true, 0, false);
    });
  }
}

}  // namespace copilot_guard::limits
