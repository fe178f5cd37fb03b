#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace copilot_guard::events {

enum class Action { refused, observed, truncated, noticed, policy_changed };

const char* name_of(Action action);

struct Totals;

// Every text is valid UTF-8 of bounded length. An empty one is null in JSON.
struct Event {
  std::string time;  // ISO 8601, UTC
  Action action = Action::refused;
  std::string rule;
  std::string severity;
  std::string role;
  std::string end_user;
  std::string database;
  std::string application_name;
  std::string client_addr;
  int pid = 0;
  std::string object;
  std::string statement;
  // These are left out of the JSON where they have nothing to say.
  std::string old_value;
  std::string new_value;
  std::uint64_t lost = 0;

  Totals* totals = nullptr;  // of the guarded role
};

// One line of ASCII JSON, with the keys in the order above.
std::string to_json(const Event& event);

// As ASCII JSON, or null if it is empty.
std::string to_json(const std::string& utf8);

// A time as a line states it, from microseconds since 1970.
void append_time(std::string& text, std::int64_t time);
std::string time_now();

}  // namespace copilot_guard::events
