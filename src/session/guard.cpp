#include "session/guard.hpp"

#include <algorithm>

#include "events/activity.hpp"
#include "pg/catalog.hpp"
#include "pg/transcode.hpp"
#include "policy/labels.hpp"

extern "C" {
#include "commands/dbcommands.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
}

namespace copilot_guard::session {
namespace {

constexpr std::size_t kMostKnownRoles = 1024;

void (*change_listener)(const Guard* previous);

std::shared_ptr<analysis::Knowledge> knowledge_under(const std::string& label) {
  std::vector<Roles::Policy>& policies = current.roles.policies;
  std::erase_if(policies, [](const Roles::Policy& known) { return known.knowledge.expired(); });
  for (const Roles::Policy& known : policies) {
    if (known.label == label) return known.knowledge.lock();
  }
  auto knowledge = std::make_shared<analysis::Knowledge>(policy::stored_policy(label));
  policies.push_back({label, knowledge});
  return knowledge;
}

Guard bare_guard(Oid role, const std::string& label) {
  Guard guard;
  guard.role = role;
  guard.knowledge = knowledge_under(label);
  guard.mode = guard.policy().observe ? Mode::observe : Mode::enforce;
  if (const policy::Limit& megabytes = guard.policy().max_temp_mb) {
    guard.temp_file_kilobytes = static_cast<int>(std::min<std::int64_t>(*megabytes * 1024, PG_INT32_MAX));
  }
  guard.serial = ++current.roles.guards_made;
  return guard;
}

GuardPtr make_guard(Oid role, const std::string& label) {
  const pg::ScratchMemory scratch;
  // Events are also made while an error is reported, when no catalog can be read.
  pg::load_conversions();
  Guard guard = bare_guard(role, label);
  const char* role_name = pg::call([&] { return GetUserNameFromId(role, true); });
  const char* database_name = pg::call([] { return get_database_name(MyDatabaseId); });
  guard.by_login = role == GetAuthenticatedUserId();
  guard.actor = {role_name != nullptr ? role_name : "", database_name != nullptr ? database_name : "",
                 &events::totals_of(role)};
  guard.pin_keys = policy::PinKeys(role);
  guard.canaries = policy::Canaries::under(guard.policy(), current.roles.canaries);
  return std::make_shared<const Guard>(std::move(guard));
}

// A copy, as reading the catalogs can empty the table of roles. What such a change overtook is not kept.
Roles::Role look_up(Oid oid, bool needs_guard) {
  Roles& roles = current.roles;
  const std::uint64_t changes = current.role_changes;
  const auto known = roles.by_oid.find(oid);
  if (known != roles.by_oid.end() && (known->second.guard || !needs_guard)) return known->second;
  Roles::Role role{pg::call([&] { return GetSysCacheHashValue1(AUTHOID, oid); }), false, nullptr};
  const std::optional<std::string> label = policy::role_label(oid);
  role.is_guarded = label.has_value();
  if (label || needs_guard) role.guard = make_guard(oid, label.value_or("{}"));
  if (changes != current.role_changes) return role;
  if (role.guard) roles.canaries = role.guard->canaries;
  if (roles.by_oid.size() >= kMostKnownRoles) roles.by_oid.clear();
  return roles.by_oid[oid] = role;
}

// A role that is dropped while it has sessions loses its label. Those sessions keep their guard.
bool guarded_role_was_dropped() {
  const Guard* guard = current.guard.get();
  return guard != nullptr && (guard->by_login || guard->role == GetOuterUserId()) &&
         pg::call([&] { return GetUserNameFromId(guard->role, true); }) == nullptr;
}

GuardPtr find_guard() {
  Oid previous = InvalidOid;
  for (const Oid oid : std::array{GetAuthenticatedUserId(), GetSessionUserId(), GetOuterUserId()}) {
    if (oid == std::exchange(previous, oid)) continue;
    if (Roles::Role role = look_up(oid, false); role.is_guarded) return std::move(role.guard);
  }
  return guarded_role_was_dropped() ? current.guard : nullptr;
}

void replace_guard(GuardPtr guard) {
  if (guard == current.guard) return;
  const Guard* previous = current.guard.get();
  std::vector<GuardPtr>& kept = exchange.replaced_guards;
  if (previous != nullptr && std::ranges::find(kept, current.guard) == kept.end()) kept.push_back(current.guard);
  current.guard = std::move(guard);
  change_listener(previous);
}

}  // namespace

bool internal::in_row_trigger() {
  return DatumGetInt32(pg::call([] { return DirectFunctionCall1(pg_trigger_depth, 0); })) > 0;
}

void internal::reload_guard() {
  const Guard* guard = current.guard.get();
  if (IsTransactionState()) {
    const std::uint64_t changes = current.role_changes;
    replace_guard(find_guard());
    current.lapsed_guard = nullptr;
    current.guard_is_current = changes == current.role_changes;
    current.outer_user = GetOuterUserId();
  } else if (guard != nullptr && !guard->by_login && guard->role != GetOuterUserId() &&
             guard->role != GetSessionUserId()) {
    // Without a transaction no label can be read, but the role has plainly been left.
    if (IsAbortedTransactionBlockState()) current.lapsed_guard = current.guard;
    current.guard_is_current = false;
    replace_guard(nullptr);
  }
}

void on_guard_change(void (*listener)(const Guard* previous)) {
  change_listener = listener;
}

GuardPtr guard_for(Oid role) {
  return current.guard && current.guard->role == role ? current.guard : look_up(role, true).guard;
}

GuardPtr guard_at_login(Oid role, events::Actor actor) {
  const std::optional<std::string> label = policy::role_label(role);
  if (!label) return nullptr;
  Guard guard = bare_guard(role, *label);
  guard.actor = std::move(actor);
  guard.actor.totals = &events::totals_of(role);
  return std::make_shared<const Guard>(std::move(guard));
}

const events::Actor* active_actor() {
  return active_guard() != nullptr ? &current.guard->actor : nullptr;
}

}  // namespace copilot_guard::session
