#include "events/read_line.hpp"

#include <algorithm>
#include <array>
#include <charconv>

extern "C" {
#include "access/xact.h"
#include "utils/guc.h"
}

namespace copilot_guard::events {
namespace {

constexpr std::size_t kMostShapes = 32;

}  // namespace

const std::string& ReadLines::members_naming(const Actor& actor, std::uint64_t actor_serial) {
  const char* application = application_name != nullptr ? application_name : "";
  if (last_.actor_serial == actor_serial && last_.end_user == end_user() &&
      strcmp(last_.application.c_str(), application) == 0) {
    return last_.members;
  }
  last_ = {actor_serial, std::string(end_user()), application,
           R"(","role":)" + to_json(field(actor.role)) + R"(,"end_user":)" + to_json(field(end_user())) +
               R"(,"database":)" + to_json(field(actor.database)) + R"(,"application_name":)" +
               to_json(field(application)) + R"(,"client_addr":)" + to_json(field(client_address())) +
               R"(,"statement":)"};
  return last_.members;
}

const StatementShape& ReadLines::shape_of(const char* sql) {
  const auto known = std::ranges::find_if(shapes_, [&](const StatementShape& shape) { return shape.fits(sql); });
  if (known != shapes_.end()) {
    shapes_.splice(shapes_.begin(), shapes_, known);
  } else {
    if (shapes_.size() == kMostShapes) shapes_.pop_back();
    shapes_.emplace_front(sql);
  }
  return shapes_.front();
}

void ReadLines::begin(std::string& line, const Actor& actor, std::uint64_t actor_serial, const char* sql) {
  line.clear();
  line += R"({"time":")";
  append_time(line, GetCurrentStatementStartTimestamp() + kServerEpoch);
  line += members_naming(actor, actor_serial);
  line += shape_of(sql != nullptr ? sql : "").json();
}

void ReadLines::end(std::string& line, const ReadOutcome& outcome) {
  constexpr std::size_t kLongestNumber = 20;
  std::array<char, 64 + 3 * kLongestNumber> rest;
  char* next = rest.data();
  const auto put = [&](std::string_view text) { next += text.copy(next, text.size()); };
  const auto put_number = [&](std::uint64_t number) { next = std::to_chars(next, next + kLongestNumber, number).ptr; };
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
  line.append(rest.data(), next - rest.data());
  if (outcome.sqlstate != 0) line += to_json(unpack_sql_state(outcome.sqlstate)) + "}";
}

}  // namespace copilot_guard::events
