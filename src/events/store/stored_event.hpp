// Reading the members of a stored line. Plain C++: no server headers.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace copilot_guard::events {

// The names of a stream's members, in the order of a written line. Each has the time second, and the hash last.
using Members = std::span<const std::string_view>;
inline constexpr std::size_t kTimeMember = 1;

inline constexpr std::array<std::string_view, 17> kEventMembers{
    "seq",         "time", "action", "rule",      "severity",  "role",      "end_user", "database", "application_name",
    "client_addr", "pid",  "object", "statement", "old_value", "new_value", "lost",     "hash"};
inline constexpr std::array<std::string_view, 19> kReadMembers{"seq",         "time",      "role",
                                                               "end_user",    "database",  "application_name",
                                                               "client_addr", "statement", "named_relations",
                                                               "columns",     "named",     "masked",
                                                               "rows",        "bytes",     "duration_us",
                                                               "sqlstate",    "rule",      "lost",
                                                               "hash"};

// The number of members if there is none of this name.
constexpr std::size_t member_named(Members members, std::string_view name) {
  return std::ranges::find(members, name) - members.begin();
}

// Empty unless the JSON is a string.
std::string text_in(std::string_view json);
// Nothing unless the JSON is an array of strings.
std::optional<std::vector<std::string>> texts_in(std::string_view json);

// Someone may have edited the line, so a member that is absent or of the wrong type reads as nothing.
// It points into the line, and decodes a member only when asked.
class StoredEvent {
 public:
  StoredEvent(std::string_view line, Members members);
  StoredEvent(const StoredEvent&) = delete;
  StoredEvent& operator=(const StoredEvent&) = delete;

  bool is_readable() const { return is_readable_; }

  // Valid JSON, or empty.
  std::string_view json(std::size_t member) const { return values_.at(member); }
  std::string text(std::size_t member) const { return text_in(json(member)); }
  std::optional<std::int64_t> number(std::size_t member) const;
  std::optional<std::int64_t> time() const { return time_; }  // microseconds since 1970

 private:
  bool split_as_written(std::string_view line, Members members);
  bool split_any_json(std::string_view line, Members members);

  static constexpr std::size_t kMostMembers = std::max(kEventMembers.size(), kReadMembers.size());

  std::array<std::string_view, kMostMembers> values_{};
  std::string respelled_;
  bool is_readable_;
  std::optional<std::int64_t> time_;
};

}  // namespace copilot_guard::events
