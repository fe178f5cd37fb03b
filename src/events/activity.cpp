#include "events/activity.hpp"

#include "pg/shared_memory.hpp"
#include "text/rules.hpp"

extern "C" {
#include "utils/timestamp.h"
}

namespace copilot_guard::events {
namespace {

struct SharedTotals {
  TimestampTz began;
  Totals others;
  std::array<Totals, 4096> roles;
};
SharedTotals* shared_totals;

void attach_totals(void* block, bool fresh) {
  shared_totals = static_cast<SharedTotals*>(block);
  if (fresh) shared_totals->began = GetCurrentTimestamp();
}

}  // namespace

void reserve_totals() {
  pg::reserve_shared_memory("copilot_guard activity", sizeof(SharedTotals), attach_totals);
}

Totals& totals_of(Oid role) {
  auto& places = shared_totals->roles;
  for (std::size_t step = 0; step < places.size(); ++step) {
    Totals& place = places[(role + step) % places.size()];
    Oid holder = place.role;
    if (holder == InvalidOid && place.role.compare_exchange_strong(holder, role)) return place;
    if (holder == role) return place;
  }
  return other_totals();
}

Totals& other_totals() {
  return shared_totals->others;
}

std::span<const Totals> all_totals() {
  return shared_totals->roles;
}

TimestampTz totals_began() {
  return shared_totals->began;
}

void count_event(const Event& event, bool was_queued) noexcept {
  Totals& totals = event.totals != nullptr ? *event.totals : other_totals();
  if (!was_queued) ++totals.lost_events;
  if (event.action == Action::truncated) ++totals.truncated;
  const std::optional<text::Rule> rule = text::rule_named(event.rule);
  if (rule && event.action == Action::refused) ++totals.refused.at(static_cast<std::size_t>(*rule));
  if (rule && event.action == Action::observed) ++totals.observed.at(static_cast<std::size_t>(*rule));
}

}  // namespace copilot_guard::events
