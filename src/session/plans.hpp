// A cached plan skips the planner, where the rules apply, and PL/pgSQL runs a simple one without the executor too.
// So each plan names its verdict, and the server is made to plan again when somebody else comes to use it.
#pragma once

#include "session/state.hpp"

extern "C" {
#include "nodes/plannodes.h"
}

namespace copilot_guard::session {

namespace internal {
// The number sits above the flags in jitFlags, which the server copies with the plan, so it allocates nothing.
constexpr unsigned kNumberShift = 8;

inline bool is_kept_at(std::size_t index, const Guard& guard, const rules::Verdict& verdict) {
  const auto& kept = current.plans.verdicts;
  return index < kept.size() && kept[index]->guard_serial == guard.serial && kept[index]->verdict == verdict;
}

std::size_t index_of_verdict(const Guard& guard, rules::Verdict& verdict);
}  // namespace internal

// The reference lasts until the transaction ends.
inline const rules::Verdict& keep_verdict(const Guard& guard, rules::Verdict&& verdict) {
  return current.plans.verdicts[internal::index_of_verdict(guard, verdict)]->verdict;
}

inline void name_verdict(PlannedStmt* plan, const Guard& guard, rules::Verdict&& verdict) {
  Plans& plans = current.plans;
  if (!internal::is_kept_at(plans.latest, guard, verdict)) plans.latest = internal::index_of_verdict(guard, verdict);
  plan->jitFlags |= static_cast<int>((plans.first_number + plans.latest) << internal::kNumberShift);
}

// Null if the plan was made without a guard, or its verdict is gone.
inline const Plans::Entry* verdict_named_by(const PlannedStmt* plan) {
  const Plans& plans = current.plans;
  const std::uint32_t index =
      (static_cast<std::uint32_t>(plan->jitFlags) >> internal::kNumberShift) - plans.first_number;
  return index < plans.verdicts.size() ? plans.verdicts[index].get() : nullptr;
}

inline bool has_many_verdicts() {
  return current.plans.verdicts.size() >= 256;
}

// Call it between transactions.
void forget_verdicts() noexcept;

// For a new plan in a backend whose plans are shared. `text` is what the planner was given.
void tie_to_user(PlannedStmt* plan, const char* text, bool is_guarded);

// For a plan with replaced columns, which must never serve the app.
void tie_to_replacements(PlannedStmt* plan, const rules::Verdict& verdict);

// For a plan that may hold a value which only an owner's function may see.
void tie_to_privileged_call(PlannedStmt* plan);
void end_privileged_call();

void adopt_plans(const Guard& guard);
void hand_back_plans();
void outdate_all_plans() noexcept;

// Whether a function's invalidation is only this file's signal to the plan cache.
bool is_revocation(std::uint32_t hash) noexcept;

}  // namespace copilot_guard::session
