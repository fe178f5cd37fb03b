// The line that one read leaves. It is put together from parts that are JSON already, as every query pays for it.
#pragma once

#include <cstdint>
#include <list>
#include <string>

#include "events/record.hpp"
#include "events/statement_text.hpp"
#include "pg/server.hpp"

extern "C" {
#include "datatype/timestamp.h"
}

namespace copilot_guard::events {

// The store counts time from 1970, and the server from 2000.
inline constexpr std::int64_t kServerEpoch = (POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * USECS_PER_DAY;

struct ReadOutcome {
  std::string_view names;   // Reading::members
  std::string_view masked;  // the elements of a JSON array
  std::int64_t rows;
  std::int64_t bytes;
  std::int64_t microseconds;
  int sqlstate;  // 0 if it ended well
};

class ReadLines {
 public:
  // Starts the line anew with when, who and the statement. `actor_serial` differs whenever the actor does.
  void begin(std::string& line, const Actor& actor, std::uint64_t actor_serial, const char* sql);

  // It calls nothing that could raise a server error.
  static void end(std::string& line, const ReadOutcome& outcome);

 private:
  const std::string& members_naming(const Actor& actor, std::uint64_t actor_serial);
  const StatementShape& shape_of(const char* sql);

  struct Who {
    std::uint64_t actor_serial = 0;
    std::string end_user;
    std::string application;
    std::string members;  // from the end of the time to the start of the statement
  } last_;
  std::list<StatementShape> shapes_;  // the latest first
};

}  // namespace copilot_guard::events
