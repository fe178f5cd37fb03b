#include "hooks/plan_stamp.hpp"

#include <algorithm>
#include <deque>

#include "pg/nodes.hpp"
#include "policy/session.hpp"

namespace copilot_guard::hooks {
namespace {

// The stamp is a plan dependency on a cache that does not exist, which the server copies with the plan and ignores.
constexpr int kVerdictCache = -0x6775;
constexpr int kViolationCache = kVerdictCache - 1;

constexpr std::uint32_t kKindMask = 3;
constexpr std::uint32_t kSetsPin = 4;
constexpr std::uint32_t kGenerationShift = 3;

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

void add_item(PlannedStmt* plan, int cache, std::uint32_t value) {
  pg::call([&] {
    auto* item = static_cast<PlanInvalItem*>(palloc(sizeof(PlanInvalItem)));
    *item = {T_PlanInvalItem, cache, value};
    plan->invalItems = lappend(plan->invalItems, item);
  });
}

}  // namespace

void write_stamp(PlannedStmt* plan, const rules::Verdict& verdict) {
  for (const rules::Violation& violation : verdict.violations) add_item(plan, kViolationCache, code_for(violation));
  add_item(plan, kVerdictCache,
           policy::session.generation << kGenerationShift | (verdict.sets_pin ? kSetsPin : 0) |
               static_cast<std::uint32_t>(verdict.kind));
}

std::optional<Stamp> read_stamp(const PlannedStmt* plan) {
  Stamp stamp;
  for (const auto* item : pg::each<PlanInvalItem>(plan->invalItems)) {
    if (item->cacheId == kViolationCache) stamp.verdict.violations.push_back(violation_for(item->hashValue));
    if (item->cacheId != kVerdictCache) continue;
    stamp.verdict.kind = static_cast<rules::QueryKind>(item->hashValue & kKindMask);
    stamp.verdict.sets_pin = (item->hashValue & kSetsPin) != 0;
    stamp.current = (item->hashValue ^ policy::session.generation << kGenerationShift) >> kGenerationShift == 0;
    return stamp;
  }
  return std::nullopt;
}

}  // namespace copilot_guard::hooks
