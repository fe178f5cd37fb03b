// What the parts of the event store share: its settings and its shared memory.
#pragma once

#include <array>
#include <atomic>
#include <optional>
#include <string>

#include "events/store/files.hpp"
#include "events/store/queue.hpp"
#include "events/store/stored_event.hpp"
#include "events/store/zones.hpp"
#include "pg/server.hpp"

extern "C" {
#include "storage/latch.h"
#include "storage/spin.h"
}

namespace copilot_guard::events {

struct StoreSettings {
  char* directory = nullptr;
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

struct SharedStream {
  explicit SharedStream(std::span<std::uint64_t> queue_words) : queue(queue_words) {}

  Queue queue;
  std::atomic<std::uint64_t> lost = 0;  // counted, but not yet recorded
  std::atomic<bool> opened = false;

  // The line that the queue's entry at `batch_position` was to become, or 0. It lets the next writer skip what one
  // that was killed had written but not yet popped.
  std::atomic<std::uint64_t> batch_seq = 0;
  std::atomic<std::uint64_t> batch_position = 0;

  Bulletin bulletin;
  KnownZones zones;
};

// The store has two. Each has its own queue, chain and rotation, so neither can push the other's lines out.
struct Stream {
  const char* noun;
  const char* subfolder;  // null for the store's directory itself
  Members members;
  int queue_size_kb;
  int file_size_kb;
  int files;
  SharedStream* shared = nullptr;

  Folder folder() const;
  std::uint64_t file_limit() const { return std::uint64_t{1024} * file_size_kb; }
};

extern Stream event_stream;
extern Stream read_stream;

struct SharedWorker {
  std::atomic<Latch*> latch = nullptr;
  std::atomic<int> pid = 0;
  std::atomic<bool> expects_reads = false;  // it will soon look for more without being woken
};

extern SharedWorker* shared_worker;

}  // namespace copilot_guard::events
