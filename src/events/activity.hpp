// Running totals for each role, in shared memory.
#pragma once

#include <array>
#include <atomic>
#include <span>

#include "events/event.hpp"
#include "pg/server.hpp"

extern "C" {
#include "datatype/timestamp.h"
}

namespace copilot_guard::events {

struct Totals {
  using Count = std::atomic<std::int64_t>;
  using ByRule = std::array<Count, 32>;

  std::atomic<Oid> role;  // invalid while the place is free
  Count queries, rows, bytes, microseconds;
  Count truncated, lost_events, lost_reads;
  ByRule refused, observed;
};

// Call it while the library is being preloaded.
void reserve_totals();

// Once all places are taken, a role gets that of a dropped one, or else shares other_totals(). It needs a transaction.
// Two sessions that race for it may give a role two places.
Totals& totals_of(Oid role);
// Also for the events of sessions without a guard.
Totals& other_totals();
std::span<const Totals> all_totals();
TimestampTz totals_began();

void count_event(const Event& event, bool was_queued) noexcept;

}  // namespace copilot_guard::events
