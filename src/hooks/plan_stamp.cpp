#include "hooks/plan_stamp.hpp"

#include <algorithm>
#include <deque>

#include "pg/nodes.hpp"
#include "policy/session.hpp"

namespace copilot_guard::hooks {
namespace {

// The verdict sits in bits of jitFlags that the server copies with the plan and ignores, so it allocates nothing.
constexpr int kJudged = 1 << 8;
constexpr int kSetsPin = 1 << 9;
constexpr int kKindShift = 10;
constexpr int kKindMask = 3;
constexpr int kGenerationShift = 12;
constexpr int kGenerationMask = (1 << 19) - 1;

// Each violation is a dependency of the plan on a cache that does not exist.
constexpr int kViolationCache = -0x6775;

int current_generation() {
  return static_cast<int>(policy::session.generation & kGenerationMask);
}

// A stamp holds a violation's rule and its number here. An old one is forgotten, and only its rule is then known.
constexpr std::size_t kMostRemembered = 1024;
constexpr std::uint32_t kRuleBits = 5;
std::deque<rules::Violation> remembered;
std::uint32_t first_remembered = 0;

std::uint32_t code_for(const rules::Violation& violation) {
  auto position =
      static_cast<std::uint32_t>(std::find(remembered.begin(), remembered.end(), violation) - remembered.begin());
  const std::uint32_t number = first_remembered + position;
  if (position == remembered.size()) remembered.push_back(violation);
  if (remembered.size() > kMostRemembered) {
    remembered.pop_front();
    ++first_remembered;
  }
  return number << kRuleBits | static_cast<std::uint32_t>(violation.rule);
}

rules::Violation violation_for(std::uint32_t code) {
  const auto rule = static_cast<rules::Rule>(code & ((1U << kRuleBits) - 1));
  const std::uint32_t position = (code >> kRuleBits) - first_remembered;
  if (position < remembered.size() && remembered[position].rule == rule) return remembered[position];
  return {rule, "", "SQL inside a function of the query breaks this rule; rewrite the query without that function"};
}

}  // namespace

void write_stamp(PlannedStmt* plan, const rules::Verdict& verdict) {
  for (const rules::Violation& violation : verdict.violations) {
    const std::uint32_t code = code_for(violation);
    pg::call([&] {
      auto* item = static_cast<PlanInvalItem*>(palloc(sizeof(PlanInvalItem)));
      *item = {T_PlanInvalItem, kViolationCache, code};
      plan->invalItems = lappend(plan->invalItems, item);
    });
  }
  plan->jitFlags |= kJudged | (verdict.sets_pin ? kSetsPin : 0) | static_cast<int>(verdict.kind) << kKindShift |
                    current_generation() << kGenerationShift;
}

StampAge stamp_age(const PlannedStmt* plan) {
  if ((plan->jitFlags & kJudged) == 0) return StampAge::missing;
  return (plan->jitFlags >> kGenerationShift) == current_generation() ? StampAge::current : StampAge::old;
}

rules::Verdict read_stamp(const PlannedStmt* plan) {
  rules::Verdict verdict;
  verdict.kind = static_cast<rules::QueryKind>(plan->jitFlags >> kKindShift & kKindMask);
  verdict.sets_pin = (plan->jitFlags & kSetsPin) != 0;
  for (const auto* item : pg::each<PlanInvalItem>(plan->invalItems)) {
    if (item->cacheId == kViolationCache) verdict.violations.push_back(violation_for(item->hashValue));
  }
  return verdict;
}

}  // namespace copilot_guard::hooks
