// Turns what happened in this session into an event, in the server log and the store.
#pragma once

#include <string_view>

#include "events/event.hpp"

namespace copilot_guard::events {

// Kept at hand, because events are also recorded where the catalogs cannot be read.
struct Actor {
  std::string role;
  std::string database;
  Totals* totals = nullptr;
};

// Text is in the database's encoding.
struct Occurrence {
  Action action;
  std::string_view rule;
  std::string_view severity;
  std::string_view object = {};
  // SQL, whose values will be removed. Null leaves it out.
  const char* statement = nullptr;
};

// Text of the session as a record holds it: UTF-8, of bounded length.
std::string field(std::string_view text);
std::string field(const char* text);

// Null if there is no client.
const char* client_address();

// The SQL that the client sent, or null.
const char* current_statement();

// `actor` may be null; the event then names the current user.
Event describe(const Actor* actor, const Occurrence& occurrence);
void publish(const Event& event);

inline void record(const Actor* actor, const Occurrence& occurrence) {
  publish(describe(actor, occurrence));
}

void define_end_user_setting();

// The value of copilot_guard.end_user; empty if it is not set.
std::string_view end_user();

}  // namespace copilot_guard::events
