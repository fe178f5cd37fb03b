#pragma once

#include <string>
#include <string_view>

namespace copilot_guard::events {

enum class Action { refused, observed, truncated, noticed, policy_changed };

const char* name_of(Action action);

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
};

// One line of ASCII JSON, with the keys in the order above.
std::string to_json(const Event& event);

// The current time as an event states it.
std::string time_now();

}  // namespace copilot_guard::events
