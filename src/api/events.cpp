// The SQL functions that read the event store.
#include <cstdlib>
#include <ctime>
#include <nlohmann/json.hpp>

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

// A stored line. Someone may have edited it, so a member that is absent or of the wrong type reads as NULL.
class StoredEvent {
 public:
  explicit StoredEvent(std::string_view line) : json_(nlohmann::json::parse(line, nullptr, false)) {}

  bool is_readable() const { return json_.is_object(); }

  std::optional<TimestampTz> time() const {
    std::tm parts{};
    const std::string text = string("time");
    const char* microseconds = strptime(text.c_str(), "%Y-%m-%dT%H:%M:%S.", &parts);
    if (microseconds == nullptr) return std::nullopt;
    return time_t_to_timestamptz(timegm(&parts)) + std::strtoul(microseconds, nullptr, 10) % USECS_PER_SEC;
  }

  pg::Row row() const {
    const std::optional<std::int64_t> pid = number("pid");
    return {bigint(number("seq")),
            bigint(time()),
            text("action"),
            text("rule"),
            text("severity"),
            text("role"),
            text("end_user"),
            text("database"),
            text("application_name"),
            text("client_addr"),
            pid ? pg::Field(Int32GetDatum(static_cast<int32>(*pid))) : std::nullopt,
            text("object"),
            text("statement"),
            bigint(number("lost")),
            text("hash")};
  }

 private:
  std::string string(const char* key) const {
    const auto member = json_.find(key);
    return member != json_.end() && member->is_string() ? member->get<std::string>() : "";
  }

  std::optional<std::int64_t> number(const char* key) const {
    const auto member = json_.find(key);
    if (member == json_.end() || !member->is_number_integer()) return std::nullopt;
    return member->get<std::int64_t>();
  }

  pg::Field text(const char* key) const { return pg::utf8_field(string(key)); }

  static pg::Field bigint(std::optional<std::int64_t> value) { return value ? pg::bigint_field(*value) : std::nullopt; }

  nlohmann::json json_;
};

void read_events(pg::ResultRows rows, TimestampTz since) {
  constexpr std::int64_t kFileClockSlackSeconds = 60;
  std::size_t unreadable = 0;
  for (const events::EventFile& file : events::list_event_files(store_settings.directory)) {
    if (time_t_to_timestamptz(file.modified + kFileClockSlackSeconds) < since) continue;
    events::for_each_line(file.path, [&](std::string_view line) {
      pg::check_interrupts_and_stack();
      const StoredEvent event(line);
      if (!event.is_readable()) {
        ++unreadable;
      } else if (since == DT_NOBEGIN || event.time() >= since) {
        rows.add([&] { return event.row(); });
      }
    });
  }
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
}  // namespace copilot_guard::api

using namespace copilot_guard;

COPILOT_GUARD_FUNCTION(copilot_guard_read_events) {
  api::read_events(pg::ResultRows(fcinfo), PG_ARGISNULL(0) ? DT_NOBEGIN : PG_GETARG_TIMESTAMPTZ(0));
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
