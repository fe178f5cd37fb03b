#include "cli/replica/progress.hpp"

#include <fmt/core.h>

#include <thread>

#include "cli/escape.hpp"

namespace copilot_guard::cli::replica {
namespace {

constexpr Seconds report_interval{2};
// A worker that is older than this did not fail at once.
constexpr Seconds lasting_age{1};
constexpr int max_deaths = 3;

// Each gives whether it is done, a mark that moves with progress, and the oldest worker that is needed with its age.
constexpr const char* apply_query = R"(
SELECT coalesce(greatest(w.received_lsn, o.remote_lsn) >= $2, false), concat(o.remote_lsn), w.pid,
       extract(epoch FROM clock_timestamp() - a.backend_start)
FROM pg_stat_subscription w LEFT JOIN pg_replication_origin_status o ON o.external_id = 'pg_' || w.subid
LEFT JOIN pg_stat_activity a USING (pid) WHERE w.subname = $1
ORDER BY w.relid NULLS FIRST LIMIT 1)";

constexpr const char* copy_query = R"(
SELECT ready = total, ready, w.pid, extract(epoch FROM clock_timestamp() - w.backend_start), total, (
    SELECT string_agg(format('%s at %s rows', relid::regclass, tuples_processed), ', ' ORDER BY relid)
    FROM pg_stat_progress_copy JOIN pg_stat_subscription USING (pid, relid) WHERE subname = $1)
FROM (SELECT count(*) FILTER (WHERE srsubstate IN ('s', 'r')) AS ready, count(*) AS total
      FROM pg_subscription_rel JOIN pg_subscription s ON s.oid = srsubid WHERE subname = $1) tables
LEFT JOIN (SELECT pid, backend_start FROM pg_stat_subscription JOIN pg_stat_activity USING (pid)
           WHERE subname = $1 AND relid IS NOT NULL ORDER BY backend_start LIMIT 1) w ON true)";

class Watch {
 public:
  // The server waits this setting's time before it starts a worker again, and may need two such turns.
  explicit Watch(Session& target)
      : patience_(
            2 * std::stod(target.value("SELECT setting FROM pg_settings WHERE name = 'wal_retrieve_retry_interval'")) /
                1000 +
            3) {}

  bool has_stalled(const Row& row) {
    if (std::exchange(mark_, *row[1]) != *row[1]) {
      deaths_ = 0;
      active_at_ = Clock::now();
    } else if (!lasting_.empty() && row[2] != lasting_) {
      ++deaths_;
    }
    lasting_ = row[3] && Seconds(std::stod(*row[3])) > lasting_age ? *row[2] : "";
    if (!lasting_.empty()) active_at_ = Clock::now();
    return deaths_ >= max_deaths || Clock::now() - active_at_ > patience_;
  }

  bool has_lasting_worker() const { return !lasting_.empty(); }

  // Often at first, when the end may be near.
  void sleep() const {
    std::this_thread::sleep_for(std::clamp<Seconds>((Clock::now() - started_at_) / 50, Seconds(0.01), Seconds(0.25)));
  }

 private:
  Seconds patience_;
  Clock::time_point started_at_ = Clock::now();
  Clock::time_point active_at_ = started_at_;
  std::string mark_;
  std::string lasting_;
  int deaths_ = 0;
};

}  // namespace

std::string current_lsn(Session& source) {
  return source.value("SELECT pg_current_wal_flush_lsn()");
}

Progress await_lsn(Session& target, const State& state, const std::string& lsn, std::optional<Seconds> limit) {
  const Clock::time_point started_at = Clock::now();
  for (Watch watch(target);; watch.sleep()) {
    const std::vector<Row> rows = target.rows(apply_query, {state.name, lsn});
    if (rows.empty()) return Progress::stalled;
    if (rows[0][0] == "t") return Progress::done;
    if (watch.has_stalled(rows[0])) return Progress::stalled;
    if (limit && Clock::now() - started_at > *limit && watch.has_lasting_worker()) return Progress::behind;
  }
}

Progress await_copies(Session& target, const State& state) {
  Clock::time_point report_at = Clock::now();
  for (Watch watch(target);; watch.sleep()) {
    const Row row = target.rows(copy_query, {state.name}).at(0);
    if (row[0] == "t") return Progress::done;
    if (watch.has_stalled(row)) return Progress::stalled;
    if (Clock::now() < report_at) continue;
    print_line(
        fmt::format("copying: {} of {} tables done{}{}", *row[1], *row[4], row[5] ? "; " : "", row[5].value_or("")));
    report_at = deadline_after(report_interval);
  }
}

}  // namespace copilot_guard::cli::replica
