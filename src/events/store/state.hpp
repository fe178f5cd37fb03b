// What the parts of the event store share: its settings and its shared memory.
#pragma once

#include <array>
#include <atomic>
#include <optional>
#include <string>

#include "events/store/files.hpp"
#include "events/store/queue.hpp"
#include "events/store/zones.hpp"
#include "pg/server.hpp"

extern "C" {
#include "storage/latch.h"
#include "storage/spin.h"
}

namespace copilot_guard::events {

struct StoreSettings {
  char* directory = nullptr;
  int queue_size_kb = 4096;
  int file_size_kb = 8192;
  int files = 16;
  int head_interval_s = 60;
};

extern StoreSettings store_settings;

// What the writer tells those who read the store. store() never comes here, so it never meets the lock.
class Bulletin {
 public:
  Bulletin() { SpinLockInit(&lock_); }

  void set_ends(const Ends& ends);
  std::optional<Ends> ends();  // nothing until a writer has opened the store

  void set_problem(std::string_view problem);
  std::string problem();

 private:
  struct PlainEnds {
    std::uint64_t first_seq = 0;
    std::uint64_t seq = 0;
    std::array<char, kHashLength> hash{};
  };
  using PlainText = std::array<char, MAXPGPATH + 256>;

  template <typename Plain>
  void copy_under_lock(const Plain& from, Plain& to);

  slock_t lock_;
  PlainEnds ends_;
  PlainText problem_{};
};

struct SharedStore {
  explicit SharedStore(std::span<std::uint64_t> queue_words) : queue(queue_words) {}

  Queue queue;
  std::atomic<std::uint64_t> lost = 0;  // counted, but not yet recorded
  std::atomic<Latch*> worker_latch = nullptr;
  std::atomic<int> worker_pid = 0;
  std::atomic<bool> opened = false;

  // The line that the queue's entry at `batch_position` was to become, or 0. It lets the next writer skip what one
  // that was killed had written but not yet popped.
  std::atomic<std::uint64_t> batch_seq = 0;
  std::atomic<std::uint64_t> batch_position = 0;

  Bulletin bulletin;
  KnownZones zones;
};

extern SharedStore* shared_store;

}  // namespace copilot_guard::events
