#include "events/read_line.hpp"

#include <algorithm>
#include <charconv>
#include <list>

#include "events/statement_text.hpp"

extern "C" {
#include "access/xact.h"
#include "utils/guc.h"
}

namespace copilot_guard::events {
namespace {

constexpr std::size_t kMostShapes = 32;

// From the end of the time to the start of the statement.
const std::string& who_reads(const Actor& actor, std::uint64_t actor_serial) {
  static struct {
    std::uint64_t actor_serial = 0;
    std::string end_user, application, members;
  } last;
  const char* application = application_name != nullptr ? application_name : "";
  if (last.actor_serial == actor_serial && last.end_user == end_user() &&
      strcmp(last.application.c_str(), application) == 0) {
    return last.members;
  }
  last = {actor_serial, std::string(end_user()), application,
          R"(","role":)" + to_json(field(actor.role)) + R"(,"end_user":)" + to_json(field(end_user())) +
              R"(,"database":)" + to_json(field(actor.database)) + R"(,"application_name":)" +
              to_json(field(application)) + R"(,"client_addr":)" + to_json(field(client_address())) +
              R"(,"statement":)"};
  return last.members;
}

const StatementShape& shape_of(const char* sql) {
  static std::list<StatementShape> shapes;  // the latest first
  const auto known = std::ranges::find_if(shapes, [&](const StatementShape& shape) { return shape.fits(sql); });
  if (known != shapes.end()) {
    shapes.splice(shapes.begin(), shapes, known);
  } else {
    if (shapes.size() == kMostShapes) shapes.pop_back();
    shapes.emplace_front(sql);
  }
  return shapes.front();
}

}  // namespace

void begin_read_line(std::string& line, const Actor& actor, std::uint64_t actor_serial, const char* sql) {
  line.clear();
  line += R"({"time":")";
  append_time(line, GetCurrentStatementStartTimestamp() + kServerEpoch);
  line += who_reads(actor, actor_serial);
  line += shape_of(sql != nullptr ? sql : "").json();
}

void end_read_line(std::string& line, const ReadOutcome& outcome) {
  constexpr std::size_t kLongestNumber = 20;
  std::array<char, 64 + 3 * kLongestNumber> rest;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  char* end = rest.data();
  const auto put = [&](std::string_view text) { end += text.copy(end, text.size()); };
  const auto put_number = [&](std::uint64_t number) { end = std::to_chars(end, end + kLongestNumber, number).ptr; };
  line += outcome.names;
  line += R"(,"masked":[)";
  if (!outcome.masked.empty()) line += outcome.masked;
  put(R"(],"rows":)");
  put_number(outcome.rows);
  put(R"(,"bytes":)");
  put_number(outcome.bytes);
  put(R"(,"duration_us":)");
  put_number(outcome.microseconds);
  put(R"(,"sqlstate":)");
  if (outcome.sqlstate == 0) put("null}");
  line.append(rest.data(), end - rest.data());
  if (outcome.sqlstate != 0) line += to_json(unpack_sql_state(outcome.sqlstate)) + "}";
}

}  // namespace copilot_guard::events
