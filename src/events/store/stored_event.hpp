// Reading the members of a stored line. Plain C++: no server headers.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace copilot_guard::events {

// In the order of a written line, and of the columns of read_events.
inline constexpr std::array<std::string_view, 15> kMembers{
    "seq",         "time", "action", "rule",      "severity", "role", "end_user", "database", "application_name",
    "client_addr", "pid",  "object", "statement", "lost",     "hash"};
inline constexpr std::size_t kSeqMember = 0;
inline constexpr std::size_t kTimeMember = 1;
inline constexpr std::size_t kPidMember = 10;
inline constexpr std::size_t kLostMember = 13;
inline constexpr std::size_t kHashMember = 14;

// Someone may have edited the line, so a member that is absent or of the wrong type reads as nothing.
// It points into the line, and decodes a member only when asked.
class StoredEvent {
 public:
  explicit StoredEvent(std::string_view line);
  StoredEvent(const StoredEvent&) = delete;
  StoredEvent& operator=(const StoredEvent&) = delete;

  bool is_readable() const { return is_readable_; }

  std::string text(std::size_t member) const;
  std::optional<std::int64_t> number(std::size_t member) const;
  std::optional<std::int64_t> time() const { return time_; }  // microseconds since 1970

 private:
  bool split_as_written(std::string_view line);
  bool split_any_json(std::string_view line);

  std::array<std::string_view, kMembers.size()> values_{};  // each as JSON
  std::string respelled_;
  bool is_readable_;
  std::optional<std::int64_t> time_;
};

}  // namespace copilot_guard::events
