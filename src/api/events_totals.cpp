// read_totals. Lines are grouped by their members as they are stored, so that only the groups have to be decoded.
#include <map>
#include <unordered_map>

#include "api/events_rows.hpp"
#include "events/read_line.hpp"
#include "pg/datum.hpp"
#include "pg/result_rows.hpp"

extern "C" {
#include "utils/timestamp.h"
}

namespace copilot_guard::api {
namespace {

consteval std::size_t read_member(std::string_view name) {
  return events::member_named(events::kReadMembers, name);
}

struct ReadSums {
  std::int64_t reads = 0, rows = 0, bytes = 0, failed = 0;
  events::Span times{.first = events::Span().last, .last = events::Span().first};

  void add(const ReadSums& more) {
    reads += more.reads;
    rows += more.rows;
    bytes += more.bytes;
    failed += more.failed;
    times = {std::min(times.first, more.times.first), std::max(times.last, more.times.last)};
  }
};

// Of one role in one database.
struct RoleSums {
  std::map<std::int64_t, ReadSums> by_step;
  std::unordered_map<std::string, ReadSums> by_end_user;  // the keys of these two are JSON
  std::unordered_map<std::string, ReadSums> by_columns;
};

class ReadTotals {
 public:
  explicit ReadTotals(std::int64_t step) : step_(step) {}

  void add(const events::StoredEvent& line) {
    if (!line.time() || line.json(read_member("rule")).starts_with('"')) return;
    const std::int64_t time = *line.time();
    const ReadSums one{1,
                       line.number(read_member("rows")).value_or(0),
                       line.number(read_member("bytes")).value_or(0),
                       line.json(read_member("sqlstate")).starts_with('"') ? 1 : 0,
                       {time, time}};
    who_.first = line.json(read_member("database"));
    who_.second = line.json(read_member("role"));
    RoleSums& sums = roles_[who_];
    sums.by_step[time - time % step_].add(one);
    sums.by_end_user[key_ = line.json(read_member("end_user"))].add(one);
    sums.by_columns[key_ = line.json(read_member("columns"))].add(one);
  }

  void put_into(pg::ResultRows& rows) const {
    for (const auto& [who, sums] : roles_) {
      for (const auto& [start, sum] : sums.by_step) put_row(rows, "time", who, "", start, sum);
      for (const auto& [column, sum] : by_column(sums)) put_row(rows, "column", who, column, {}, sum);
      for (const auto& [user, sum] : sums.by_end_user) put_row(rows, "end_user", who, events::text_in(user), {}, sum);
    }
  }

 private:
  using Who = std::pair<std::string, std::string>;  // database and role, as JSON

  static std::unordered_map<std::string, ReadSums> by_column(const RoleSums& sums) {
    std::unordered_map<std::string, ReadSums> columns;
    for (const auto& [list, sum] : sums.by_columns) {
      pg::check_interrupts_and_stack();
      for (const std::string& column : events::texts_in(list).value_or(std::vector<std::string>{}))
        columns[column].add(sum);
    }
    return columns;
  }

  static void put_row(pg::ResultRows& rows, const char* by, const Who& who, const std::string& key,
                      std::optional<std::int64_t> start, const ReadSums& sum) {
    const auto time_field = [](std::int64_t time) { return pg::bigint_field(time - events::kServerEpoch); };
    rows.add([&]() -> pg::Row {
      return {pg::text_datum(by),
              pg::utf8_field(events::text_in(who.first)),
              pg::utf8_field(events::text_in(who.second)),
              pg::utf8_field(key),
              start ? time_field(*start) : std::nullopt,
              pg::bigint_field(sum.reads),
              pg::bigint_field(sum.rows),
              pg::bigint_field(sum.bytes),
              pg::bigint_field(sum.failed),
              time_field(sum.times.first),
              time_field(sum.times.last)};
    });
  }

  const std::int64_t step_;
  std::map<Who, RoleSums> roles_;
  // Kept for their memory.
  Who who_;
  std::string key_;
};

std::int64_t step_argument(FunctionCallInfo fcinfo) {
  constexpr int kMostDays = 1'000'000;
  const Interval* step = PG_ARGISNULL(1) ? nullptr : PG_GETARG_INTERVAL_P(1);
  if (step != nullptr && step->month == 0 && step->day >= 0 && step->day <= kMostDays) {
    if (const std::int64_t length = step->day * USECS_PER_DAY + step->time; length >= USECS_PER_SEC) return length;
  }
  throw pg::Error(ERRCODE_INVALID_PARAMETER_VALUE,
                  "copilot_guard: the step must be at least a second, and be given in days or smaller units");
}

}  // namespace

COPILOT_GUARD_FUNCTION(copilot_guard_read_totals) {
  ReadTotals totals(step_argument(fcinfo));
  pg::ResultRows rows(fcinfo);
  const events::Span span{.first = time_argument(fcinfo, 0, events::Span().first)};
  visit_lines(events::read_stream, span, [&](const events::StoredEvent& line) { totals.add(line); });
  totals.put_into(rows);
  return 0;
}

}  // namespace copilot_guard::api
