// The format of a stored line:  {"v":1,"seq":N,<the event's members>,"prev":"<hash of line N-1>","hash":"<hash>"}
// A line's hash is the SHA-256 of its bytes up to, and without, the last  ,"hash":
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "pg/sha256.hpp"

namespace copilot_guard::events {

inline constexpr std::size_t kHashLength = 64;

// A place in the chain. The default is the place before the first line.
struct Link {
  std::uint64_t seq = 0;
  std::string hash = std::string(kHashLength, '0');
};

// What a line says about its place. The views point into the line.
struct Seal {
  std::uint64_t seq;
  std::string_view prev;
  std::string_view hash;
  std::string_view hashed_bytes;
};

// Appends to `lines` the line that follows `head`, for a JSON object with at least one member. Returns the new head.
Link append_line(std::string& lines, const Link& head, std::string_view object, pg::Sha256& sha256);

// Nothing if the line, given without its newline, is not in this format.
std::optional<Seal> seal_of(std::string_view line);

}  // namespace copilot_guard::events
