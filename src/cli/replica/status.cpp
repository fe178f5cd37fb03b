#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "cli/escape.hpp"
#include "cli/json.hpp"
#include "cli/replica/checks.hpp"
#include "cli/replica/closing.hpp"
#include "cli/replica/commands.hpp"
#include "cli/replica/progress.hpp"
#include "cli/replica/protection.hpp"
#include "cli/replica/subscription.hpp"
#include "cli/replica/survey.hpp"

namespace copilot_guard::cli::replica {
namespace {

// A replica that is up to date still takes a moment to say so.
constexpr Seconds shortest_wait{0.5};

struct Status {
  std::string state = "stalled";  // or streaming, lagging or copying
  std::string stall;              // why, with the remedy
  std::optional<double> lag_seconds;
  long long lag_bytes = 0;
  long long wal_held_bytes = 0;
  std::string wal_limit;
  std::vector<std::string> drift;
  std::vector<std::string> closed;
  std::vector<std::string> warnings;

  bool is_well() const { return state == "streaming" && drift.empty(); }
};

std::string obvious_stall(Replica& replica) {
  if (!is_subscribed(replica.target, replica.state)) {
    return replica.state.is_live ? "the subscription is gone; run `sync`" : "there is no subscription; run `create`";
  }
  if (!can_resume(replica))
    return "the source has lost the slot, its WAL or the publication; `sync` copies everything again";
  if (!replica.target.holds("SELECT subenabled FROM pg_subscription WHERE subname = $1", {replica.state.name})) {
    return "the subscription is disabled; run `sync`";
  }
  return "";
}

// The lag is measured: it is the time until the target has what the source has committed by now.
void measure_lag(Replica& replica, Seconds max_lag, Status& status) {
  status.stall = obvious_stall(replica);
  if (!status.stall.empty()) return;
  const std::string lsn = current_lsn(replica.source);
  const Clock::time_point started_at = Clock::now();
  const Seconds limit = std::max(max_lag, shortest_wait);
  const Progress progress = await_lsn(replica.target, replica.state, lsn, limit);
  const Seconds lag = Clock::now() - started_at;
  if (progress == Progress::stalled) {
    status.stall = "the subscription's worker keeps failing, and the target's log says why; run `sync`";
    return;
  }
  status.lag_seconds = std::round(lag.count() * 1000) / 1000;
  status.state = lag > limit ? "lagging" : "streaming";
}

void measure_wal(Replica& replica, Status& status) {
  const std::string applied =
      replica.target.value("SELECT max(latest_end_lsn) FROM pg_stat_subscription WHERE subname = $1 AND relid IS NULL",
                           {replica.state.name});
  const char* query = R"(
      SELECT coalesce(greatest(pg_current_wal_flush_lsn() - greatest(max(confirmed_flush_lsn) FILTER (WHERE slot_name = $1),
                                                                     nullif($3, '')::pg_lsn), 0), 0),
             coalesce(pg_current_wal_lsn() - min(restart_lsn), 0), nullif(current_setting('max_slot_wal_keep_size'), '-1')
      FROM pg_replication_slots WHERE slot_name = $1 OR slot_name ~ $2)";
  const Row row = replica.source.rows(query, {replica.state.name, "^" + replica.state.copy_slots + "$", applied}).at(0);
  status.lag_bytes = std::stoll(*row[0]);
  status.wal_held_bytes = std::stoll(*row[1]);
  status.wal_limit = row[2].value_or("");
}

void find_drift(Replica& replica, Status& status) {
  const Survey survey(replica, replica.state.skips);
  replica.source.run("COMMIT");
  status.drift = survey.changes.drift;
  for (const Oid& oid : published_tables(replica)) {
    const Relation* table = survey.inventories.source.relation(oid);
    if (table == nullptr || table->has_identity()) continue;
    status.drift.push_back(
        fmt::format("table {} has lost its replica identity, so its UPDATE and DELETE FAIL ON THE SOURCE; `sync` "
                    "unpublishes it at once",
                    shown(table->sql())));
  }
  if (!survey.unfinished.empty() && status.stall.empty()) status.state = "copying";
  for (const Place& place : unlisted_places(replica.target)) status.closed.push_back(shown(place.sql()));
}

Json as_json(const Status& status) {
  const auto or_null = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  return {{"ok", status.is_well()},
          {"state", status.state},
          {"stall", or_null(status.stall)},
          {"lag_seconds", status.lag_seconds ? Json(*status.lag_seconds) : Json()},
          {"lag_bytes", status.lag_bytes},
          {"wal_held_bytes", status.wal_held_bytes},
          {"wal_limit", or_null(status.wal_limit)},
          {"drift", status.drift},
          {"closed", status.closed},
          {"warnings", status.warnings}};
}

void print_status(const Status& status) {
  const auto megabytes = [](long long bytes) {
    return fmt::format("{:.1f} MB", static_cast<double>(bytes) / 1024 / 1024);
  };
  print_line(fmt::format("state: {}{}{}", status.state, status.stall.empty() ? "" : ": ", status.stall));
  if (status.state == "copying") print_line("some tables are closed until `create` or `sync` has seen their copy end");
  const std::string time =
      !status.lag_seconds
          ? ""
          : fmt::format("{}{:.2f} s, ", status.state == "lagging" ? "at least " : "", *status.lag_seconds);
  print_line(fmt::format("lag: {}{} of WAL", time, megabytes(status.lag_bytes)));
  print_line(fmt::format("WAL held on the source: {}{}{}", megabytes(status.wal_held_bytes),
                         status.wal_limit.empty() ? "" : ", of at most ", status.wal_limit));
  if (status.drift.empty()) print_line("drift: none");
  for (const std::string& line : status.drift) print_line("drift: " + line);
  for (const std::string& name : status.closed) print_line("closed until the policy file lists it: " + name);
  for (const std::string& warning : status.warnings) print_line("warning: " + warning);
}

}  // namespace

int status_command(const Request& request) {
  const Addresses addresses(request.source);
  Replica replica{open_target(addresses), Session(addresses.source, Side::source), {}};
  replica.state = load_state(replica.target);
  require_own_source(replica.source, replica.state);
  Status status;
  measure_lag(replica, Seconds(request.max_lag), status);
  measure_wal(replica, status);
  if (is_subscribed(replica.target, replica.state)) find_drift(replica, status);
  if (const auto warning = wal_warning(replica.source)) status.warnings.push_back(*warning);
  if (!replica.source.password().empty()) {
    for (const std::string& exposure : password_exposures(replica.target)) status.warnings.push_back(exposure);
  }
  request.json ? fmt::print("{}\n", as_json(status).dump(2, ' ', true)) : print_status(status);
  return status.is_well() ? exit_passed : exit_failed;
}

}  // namespace copilot_guard::cli::replica
