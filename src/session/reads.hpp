// The part of a backend's state that limits/reads keeps: the records of the queries in progress.
#pragma once

#include <list>

#include "analysis/reading.hpp"
#include "events/activity.hpp"
#include "events/read_line.hpp"

struct PortalData;

namespace copilot_guard::limits {
struct Ledger;
}  // namespace copilot_guard::limits

namespace copilot_guard::session {

// From the start of a data query until its last row is sent, it fails, or its cursor is closed.
struct Read {
  std::list<Read>::iterator place;
  limits::Ledger* ledger;  // null for a stray one
  PortalData* portal;      // null for a stray one, and where the ledger only relays
  events::Totals* totals;
  std::string line;
  std::string masked;
  analysis::ReadingPtr reading;
  // Those of functions, each with whether its names count as the role's.
  std::vector<std::pair<analysis::ReadingPtr, bool>> inner;
  std::int64_t rows;  // to add to the ledger's, as are the bytes
  std::int64_t bytes;
  std::int64_t microseconds;
  int sqlstate;
  bool has_run;
};

struct Reads {
  // ---- For the session.
  std::list<Read> open;
  std::list<Read> spare;  // at most one, kept for its memory
  events::ReadLines lines;
  bool watches_exit = false;
  TimestampTz time_counted_until = 0;

  // ---- Until the client's next message.
  // The one that the message works on. It holds only while `latest_message` is the server's stamp on the current one.
  Read* latest = nullptr;
  TimestampTz latest_message = 0;
  bool is_running = false;
  // For what functions read while no recorded query runs, as when the planner folds a call. The query that then starts
  // takes it over. Otherwise it is a record of its own.
  Read* stray = nullptr;

  // ---- While the client's EXECUTE or EXPLAIN runs: the ledger that sends the result once the query inside has ended.
  limits::Ledger* relaying_ledger = nullptr;
};

}  // namespace copilot_guard::session
