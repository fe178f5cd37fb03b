// Keeps the record of each data query while it runs, and counts the role's time.
#pragma once

#include <sys/time.h>

#include "limits/result.hpp"

extern "C" {
#include "executor/execdesc.h"
}

namespace copilot_guard::limits {

// For a client's data query that has been started. No record is left unless it comes to run.
void open_read(const session::Guard& guard, const rules::Verdict& verdict, const QueryDesc* query);

// Before each run of a plan. What a function's plan reads goes into the record of the client's query.
void begin_run(const session::Guard& guard, const QueryDesc* query, ScanDirection direction);
// After a run of the client's own query that did not fail. `ledger` is the plan's own, or null.
void end_run(const QueryDesc* query, const Ledger* ledger, std::int64_t microseconds, std::uint64_t rows_asked_for);

// A held cursor is fetched without a run.
void note_fetch(const Ledger& cursor);

// For an error on its way to the client, with the SQLSTATE that the client will get.
void note_error(const session::Guard& guard, const ErrorData& error) noexcept;

void finish_read(Ledger& ledger) noexcept;

// Adds to the role's totals the time of the client's message that is not in them yet, and returns it.
inline std::int64_t count_time(const session::Guard& guard) {
  TimestampTz& counted_until = session::reads.time_counted_until;
  const TimestampTz from = std::max(GetCurrentStatementStartTimestamp(), counted_until);
  timeval now;
  gettimeofday(&now, nullptr);
  counted_until = now.tv_sec * USECS_PER_SEC + now.tv_usec - events::kServerEpoch;
  const std::int64_t spent = std::max<std::int64_t>(counted_until - from, 0);
  guard.actor.totals->microseconds += spent;
  return spent;
}

}  // namespace copilot_guard::limits
