#include "session/plans.hpp"

#include "pg/override.hpp"

extern "C" {
#include "commands/prepare.h"
#include "tcop/tcopprot.h"
#include "utils/inval.h"
#include "utils/plancache.h"
#include "utils/portal.h"
#include "utils/relcache.h"
#include "utils/syscache.h"
}

namespace copilot_guard::session {
namespace {

constexpr std::uint32_t kNumbers = 1U << (31 - internal::kNumberShift);

// Plans of one kind depend on a function that does not exist, so that they can be invalidated together. A real
// function with the same hash would only cause some planning.
enum Revocable : std::uint32_t { kUnguarded = 1, kGuarded = 2, kPrivileged = 4 };
constexpr std::uint32_t kRevocationHash = 0x67756100;

void depend_on_function(PlannedStmt* plan, std::uint32_t hash) {
  pg::call([&] {
    PlanInvalItem* item = makeNode(PlanInvalItem);
    item->cacheId = PROCOID;
    item->hashValue = hash;
    plan->invalItems = lappend(plan->invalItems, item);
  });
}

void make_revocable(PlannedStmt* plan, Revocable kind) {
  depend_on_function(plan, kRevocationHash | kind);
  current.plans.revocable |= kind;
}

void revoke(Revocable kind) {
  if ((current.plans.revocable & kind) == 0) return;
  const pg::Override<bool> revoking(current.plans.is_revoking, true);
  pg::call([&] { CallSyscacheCallbacks(PROCOID, kRevocationHash | kind); });
  current.plans.revocable &= ~kind;
}

}  // namespace

std::size_t internal::index_of_verdict(const Guard& guard, rules::Verdict& verdict) {
  Plans& plans = current.plans;
  for (std::size_t index = plans.verdicts.size(); index-- > 0;) {
    if (is_kept_at(index, guard, verdict)) return index;
  }
  if (plans.first_number + plans.verdicts.size() >= kNumbers) throw std::length_error("too many kinds of verdict");
  plans.verdicts.push_back(std::make_unique<const Plans::Entry>(Plans::Entry{guard.serial, std::move(verdict)}));
  return plans.verdicts.size() - 1;
}

void forget_verdicts() noexcept {
  Plans& plans = current.plans;
  plans.first_number += plans.verdicts.size();
  // No plan with an early number is left, as each round outdates them all.
  if (plans.first_number > kNumbers / 2) plans.first_number = 1;
  plans.verdicts.clear();
  outdate_all_plans();
}

void tie_to_user(PlannedStmt* plan, const char* text, bool is_guarded) {
  // Inside a function the current user may be an owner, and a dependence on it would slow PL/pgSQL down.
  if (text == debug_query_string) {
    plan->dependsOnRole = true;
  } else {
    make_revocable(plan, is_guarded ? kGuarded : kUnguarded);
  }
}

void tie_to_replacements(PlannedStmt* plan, const rules::Verdict& verdict) {
  plan->dependsOnRole = true;
  if (!verdict.replacements) return;
  for (const Oid function : verdict.replacements->mask_calls) depend_on_function(plan, pg::function_hash(function));
}

void tie_to_privileged_call(PlannedStmt* plan) {
  make_revocable(plan, kPrivileged);
}

void end_privileged_call() {
  revoke(kPrivileged);
  for (const std::string& name : std::exchange(calls.prepared_under_trust, {})) {
    pg::call([&] { DropPreparedStatement(name.c_str(), false); });
  }
  for (const std::string& name : std::exchange(calls.stores_filled_under_trust, {})) {
    // One that is still in use belongs to a call that is failing, and goes with its transaction.
    Portal cursor = GetPortalByName(name.c_str());
    if (cursor != nullptr && !cursor->portalPinned && cursor->status != PORTAL_ACTIVE)
      pg::call([&] { PortalDrop(cursor, false); });
  }
}

void adopt_plans(const Guard& guard) {
  Plans& plans = current.plans;
  plans.are_shared = !guard.by_login;
  // A role's guard is made anew after ALTER ROLE, and must not meet the verdicts of the old one.
  const std::uint64_t last_serial = std::exchange(plans.last_serial_of[guard.role], guard.serial);
  const bool is_renewed = last_serial != 0 && last_serial != guard.serial;
  if (std::exchange(plans.need_reset, false) || is_renewed) {
    ResetPlanCache();
    plans.revocable = 0;
  }
  revoke(kUnguarded);
  if (std::exchange(plans.last_guard_serial, guard.serial) != guard.serial) revoke(kGuarded);
}

void hand_back_plans() {
  // Else the app's ON CONFLICT would not recognise its own index.
  if (std::exchange(current.plans.relation_cache_differs, false)) pg::call([] { RelationCacheInvalidate(false); });
}

void outdate_all_plans() noexcept {
  if (current.guard) ResetPlanCache();
  current.plans.need_reset = true;
}

bool is_revocation(std::uint32_t hash) noexcept {
  return current.plans.is_revoking && (hash & ~0xffU) == kRevocationHash;
}

}  // namespace copilot_guard::session
