#include "events/activity.hpp"

#include "pg/boundary.hpp"
#include "pg/shared_memory.hpp"
#include "text/rules.hpp"

extern "C" {
#include "utils/syscache.h"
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

void move_counts(Totals& from, Totals& to) {
  for (const auto count : {&Totals::queries, &Totals::rows, &Totals::bytes, &Totals::microseconds, &Totals::truncated,
                           &Totals::lost_events, &Totals::lost_reads}) {
    to.*count += (from.*count).exchange(0);
  }
  for (std::size_t rule = 0; rule < from.refused.size(); ++rule) {
    to.refused[rule] += from.refused[rule].exchange(0);
    to.observed[rule] += from.observed[rule].exchange(0);
  }
}

Totals& place_near(Oid role, std::size_t step) {
  return shared_totals->roles[(role + step) % shared_totals->roles.size()];
}

Totals& place_of_dropped_role(Oid role) {
  // Each try is a look-up in the catalog, and a session without a place makes them all.
  constexpr std::size_t kMostTries = 64;
  for (std::size_t step = 0; step < kMostTries; ++step) {
    Totals& place = place_near(role, step);
    Oid holder = place.role;
    if (pg::call([&] { return SearchSysCacheExists1(AUTHOID, ObjectIdGetDatum(holder)); })) continue;
    if (!place.role.compare_exchange_strong(holder, role)) continue;
    move_counts(place, other_totals());
    return place;
  }
  return other_totals();
}

}  // namespace

void reserve_totals() {
  pg::reserve_shared_memory("copilot_guard activity", sizeof(SharedTotals), attach_totals);
}

Totals& totals_of(Oid role) {
  for (std::size_t step = 0; step < shared_totals->roles.size(); ++step) {
    Totals& place = place_near(role, step);
    Oid holder = place.role;
    if (holder == InvalidOid && place.role.compare_exchange_strong(holder, role)) return place;
    if (holder == role) return place;
  }
  return place_of_dropped_role(role);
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
