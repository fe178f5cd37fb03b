// The SQL functions that read the event store.
#include <algorithm>

#include "api/events_plan.hpp"
#include "events/store/reader.hpp"
#include "events/store/state.hpp"
#include "events/store/verify.hpp"
#include "pg/boundary.hpp"
#include "pg/encoding.hpp"
#include "pg/result_rows.hpp"

extern "C" {
#include "utils/timestamp.h"
}

namespace copilot_guard::api {
namespace {

using events::shared_store;
using events::store_settings;

// The store counts time from 1970, and the server from 2000.
constexpr std::int64_t kServerEpoch = (POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * USECS_PER_DAY;

pg::Field field_of(const events::StoredEvent& event, std::size_t member) {
  if (member == events::kTimeMember) {
    const std::optional<std::int64_t> time = event.time();
    return time ? pg::bigint_field(*time - kServerEpoch) : std::nullopt;
  }
  if (member != events::kSeqMember && member != events::kPidMember && member != events::kLostMember) {
    return pg::utf8_field(event.text(member));
  }
  const std::optional<std::int64_t> number = event.number(member);
  if (!number) return std::nullopt;
  return member == events::kPidMember ? Int32GetDatum(static_cast<int32>(*number)) : pg::bigint_field(*number);
}

events::Span span_asked_for(FunctionCallInfo fcinfo) {
  const auto bound = [&](int argument, std::int64_t unbounded) -> std::int64_t {
    if (argument >= PG_NARGS() || PG_ARGISNULL(argument)) return unbounded;
    const TimestampTz time = PG_GETARG_TIMESTAMPTZ(argument);
    return time == DT_NOBEGIN ? time : std::min(time, DT_NOEND - kServerEpoch) + kServerEpoch;
  };
  const events::Span all;
  return {std::max(bound(kSinceArgument, all.first), bound(kEarliestArgument, all.first)),
          bound(kLatestArgument, all.last)};
}

void read_events(FunctionCallInfo fcinfo) {
  pg::ResultRows rows(fcinfo);
  const std::int32_t used = PG_NARGS() > kColumnsArgument ? PG_GETARG_INT32(kColumnsArgument) : kEveryColumn;
  const std::size_t unreadable = events::read_events(span_asked_for(fcinfo), [&](const events::StoredEvent& event) {
    rows.add([&] {
      pg::Row row(events::kMembers.size());
      for (std::size_t member = 0; member < row.size(); ++member) {
        if ((used & (1 << member)) != 0) row[member] = field_of(event, member);
      }
      return row;
    });
  });
  if (unreadable == 0) return;
  pg::call([&] {
    ereport(WARNING, errcode(ERRCODE_DATA_CORRUPTED),
            errmsg("lines of the event store that are not JSON were skipped: %zu", unreadable),
            errhint("copilot_guard.verify_events() says where."));
  });
}

// The worker's word is best. If it has not got to the files, the anchor and the files speak for themselves.
events::Ends known_ends() {
  if (auto ends = shared_store->bulletin.ends()) return *ends;
  if (auto anchor = events::read_anchor(store_settings.directory)) return anchor->ends;
  const std::vector<events::EventFile> files = events::list_event_files(store_settings.directory);
  return {.first_seq = files.empty() ? 1 : files.front().first_seq, .head = {}};
}

}  // namespace

COPILOT_GUARD_FUNCTION(copilot_guard_read_events) {
  api::read_events(fcinfo);
  return 0;
}

COPILOT_GUARD_FUNCTION(copilot_guard_verify_events) {
  const events::Verification verdict = events::verify_chain(events::store_settings.directory, api::known_ends);
  return pg::single_row(fcinfo, {BoolGetDatum(verdict.problem.empty()), pg::bigint_field(verdict.events),
                                 pg::utf8_field(verdict.head), pg::utf8_field(verdict.problem)});
}

COPILOT_GUARD_FUNCTION(copilot_guard_event_store_status) {
  events::SharedStore& shared = *events::shared_store;
  const int pid = shared.worker_pid;
  return pg::single_row(
      fcinfo, {pid != 0 ? pg::Field(Int32GetDatum(pid)) : std::nullopt, pg::bigint_field(shared.queue.used_bytes()),
               pg::bigint_field(shared.lost), pg::utf8_field(pg::to_utf8(shared.bulletin.problem()))});
}

}  // namespace copilot_guard::api
