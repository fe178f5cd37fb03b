#include "events/store/store.hpp"

#include <new>

#include "events/store/state.hpp"
#include "events/store/worker.hpp"
#include "pg/boundary.hpp"
#include "pg/shared_memory.hpp"

extern "C" {
#include "utils/guc.h"
}

namespace copilot_guard::events {
namespace {

bool check_directory(char** value, void**, GucSource) {
  if (*value != nullptr && **value != '\0' && strlen(*value) < MAXPGPATH) return true;
  GUC_check_errdetail("Name a directory, either in full or relative to the data directory.");
  return false;
}

void define_number(const char* name, const char* description, int& value, int least, int most, GucContext context,
                   int unit) {
  DefineCustomIntVariable(name, description, nullptr, &value, value, least, most, context, unit, nullptr, nullptr,
                          nullptr);
}

void define_settings() {
  constexpr int kGigabyteInKb = 1024 * 1024;
  DefineCustomStringVariable("copilot_guard.event_directory", "Directory of the event files.",
                             "A relative path starts at the data directory.", &store_settings.directory,
                             "copilot_guard_events", PGC_POSTMASTER, GUC_SUPERUSER_ONLY, check_directory, nullptr,
                             nullptr);
  define_number("copilot_guard.event_head_interval", "Time between log lines that state the head of a chain.",
                store_settings.head_interval_s, 1, 86400, PGC_SIGHUP, GUC_UNIT_S);
  for (Stream* stream : {&event_stream, &read_stream}) {
    // The server keeps the descriptions where they are.
    const auto text = [&](const char* before, const char* after) {
      return MemoryContextStrdup(TopMemoryContext, psprintf("%s%s%s", before, stream->noun, after));
    };
    define_number(text("copilot_guard.", "_queue_size"), text("Shared memory for ", "s that wait to be written."),
                  stream->queue_size_kb, 64, kGigabyteInKb, PGC_POSTMASTER, GUC_UNIT_KB);
    define_number(text("copilot_guard.", "_file_size"), text("Largest size of one file of ", "s."),
                  stream->file_size_kb, 64, kGigabyteInKb, PGC_SIGHUP, GUC_UNIT_KB);
    define_number(text("copilot_guard.", "_files"), text("Number of files of ", "s that are kept."), stream->files, 2,
                  10000, PGC_SIGHUP, 0);
  }
}

// Followed by the words of each queue.
struct SharedStore {
  SharedStore(std::span<std::uint64_t> event_words, std::span<std::uint64_t> read_words)
      : events(event_words), reads(read_words) {}

  SharedWorker worker;
  SharedStream events;
  SharedStream reads;
};

std::size_t queue_words(const Stream& stream) {
  return std::size_t{1024} * stream.queue_size_kb / sizeof(std::uint64_t);
}

void attach(void* block, bool fresh) {
  auto* shared = static_cast<SharedStore*>(block);
  if (fresh) {
    const std::span event_words(reinterpret_cast<std::uint64_t*>(shared + 1), queue_words(event_stream));
    new (block) SharedStore(event_words, {event_words.data() + event_words.size(), queue_words(read_stream)});
    drain_before_shared_memory_goes();
  }
  shared_worker = &shared->worker;
  event_stream.shared = &shared->events;
  read_stream.shared = &shared->reads;
}

bool enqueue(SharedStream& stream, std::string_view object) noexcept {
  if (stream.queue.push(object)) return true;
  ++stream.lost;
  return false;
}

std::string json_or_nothing(const Event& event) noexcept {
  try {
    return to_json(event);
  } catch (const std::exception&) {
    return {};
  }
}

void wake_worker() {
  if (Latch* latch = shared_worker->latch) SetLatch(latch);
}

}  // namespace

void install_store() {
  pg::call(define_settings);
  const std::size_t words = queue_words(event_stream) + queue_words(read_stream);
  pg::reserve_shared_memory("copilot_guard events", sizeof(SharedStore) + words * sizeof(std::uint64_t), attach);
  register_worker();
}

bool store(const Event& event) noexcept {
  if (shared_worker == nullptr) return false;
  const bool queued = enqueue(*event_stream.shared, json_or_nothing(event));
  wake_worker();
  return queued;
}

// Waking the worker for each read would cost more than a short query does.
bool store_read(std::string_view object) noexcept {
  SharedStream& stream = *read_stream.shared;
  const bool queued = enqueue(stream, object);
  const std::size_t quarter = std::size_t{256} * read_stream.queue_size_kb;
  if (!shared_worker->expects_reads || stream.queue.used_bytes() > quarter) wake_worker();
  return queued;
}

}  // namespace copilot_guard::events
