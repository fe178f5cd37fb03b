// Which times each stretch of an event file holds, so that a reader can pass over the rest. The files are not in order
// of time: a change of policy is stored when it commits, and clocks are set back.
#pragma once

#include <array>
#include <cstdint>
#include <limits>

#include "events/store/files.hpp"
#include "pg/server.hpp"

extern "C" {
#include "storage/spin.h"
}

namespace copilot_guard::events {

// Microseconds since 1970, both ends included.
struct Span {
  std::int64_t first = std::numeric_limits<std::int64_t>::min();
  std::int64_t last = std::numeric_limits<std::int64_t>::max();

  bool overlaps(const Span& other) const { return first <= other.last && other.first <= last; }
  bool operator==(const Span&) const = default;
};

// A zone starts where the one before it ends.
struct FileZones {
  struct Zone {
    std::uint64_t end = 0;
    Span times{.first = Span().last, .last = Span().first};
  };

  std::uint64_t first_seq = 0;
  FileVersion version;
  std::size_t count = 0;
  std::array<Zone, 32> zones;

  std::uint64_t end() const { return count == 0 ? 0 : zones.at(count - 1).end; }

  // Takes in the line that follows end(). Its time may be unreadable.
  void add(std::size_t bytes, std::optional<std::int64_t> time, std::uint64_t largest_file);
};

// In shared memory. Readers fill it as they go, and it keeps the newest files.
class KnownZones {
 public:
  KnownZones() { SpinLockInit(&lock_); }

  // No zones if the file is unknown, or has changed other than by growing.
  FileZones of(const EventFile& file);
  void keep(const FileZones& zones);

 private:
  FileZones& place_for(std::uint64_t first_seq);

  slock_t lock_;
  std::array<FileZones, 256> files_;
};

}  // namespace copilot_guard::events
