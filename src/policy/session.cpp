#include "policy/session.hpp"

#include <array>

#include "pg/catalog.hpp"
#include "pg/transcode.hpp"
#include "policy/labels.hpp"

extern "C" {
#include "access/xact.h"
#include "commands/dbcommands.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
}

namespace copilot_guard::policy {
namespace {

void (*change_listener)(const Guard* previous);

Guard make_guard(Oid role, std::shared_ptr<const Policy> policy) {
  const pg::ScratchMemory scratch;
  // Events are also made while an error is reported, when no catalog can be read.
  pg::load_conversions();
  const char* role_name = pg::call([&] { return GetUserNameFromId(role, true); });
  const char* database_name = pg::call([] { return get_database_name(MyDatabaseId); });
  return {.role = role,
          .by_login = role == GetAuthenticatedUserId(),
          .role_name = role_name != nullptr ? role_name : "",
          .database_name = database_name != nullptr ? database_name : "",
          .policy = std::move(policy),
          .canaries = Canaries::load()};
}

// A role that is dropped while it has sessions loses its label. Those sessions keep their guard.
bool guarded_role_was_dropped() {
  return session.guard && pg::call([] { return GetUserNameFromId(session.guard->role, true); }) == nullptr &&
         (session.guard->by_login || session.guard->role == GetOuterUserId());
}

GuardPtr find_guard() {
  Oid previous = InvalidOid;
  for (const Oid role : std::array{GetAuthenticatedUserId(), GetSessionUserId(), GetOuterUserId()}) {
    if (role == std::exchange(previous, role)) continue;
    if (auto policy = role_policy(role)) return std::make_shared<const Guard>(make_guard(role, std::move(policy)));
  }
  return guarded_role_was_dropped() ? session.guard : nullptr;
}

void replace_guard(GuardPtr guard) {
  if (guard == session.guard) return;
  const GuardPtr previous = std::exchange(session.guard, std::move(guard));
  ++session.generation;
  change_listener(previous.get());
}

}  // namespace

bool internal::in_row_trigger() {
  return DatumGetInt32(pg::call([] { return DirectFunctionCall1(pg_trigger_depth, 0); })) > 0;
}

void internal::reload_guard() {
  if (IsTransactionState()) {
    const std::uint64_t version = policy_version;
    replace_guard(find_guard());
    session.lapsed_guard = nullptr;
    session.version = version;
    session.outer_user = GetOuterUserId();
  } else if (session.guard && !session.guard->by_login && session.guard->role != GetOuterUserId() &&
             session.guard->role != GetSessionUserId()) {
    // Without a transaction no label can be read, but the role has plainly been left.
    if (IsAbortedTransactionBlockState()) session.lapsed_guard = session.guard;
    session.version = 0;
    replace_guard(nullptr);
  }
}

void on_guard_change(void (*listener)(const Guard* previous)) {
  change_listener = listener;
}

Guard guard_for(Oid role) {
  if (session.guard && session.guard->role == role) return *session.guard;
  return make_guard(role, role_policy_or_default(role));
}

}  // namespace copilot_guard::policy
