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
  define_number("copilot_guard.event_queue_size", "Shared memory for events that wait to be written.",
                store_settings.queue_size_kb, 64, kGigabyteInKb, PGC_POSTMASTER, GUC_UNIT_KB);
  define_number("copilot_guard.event_file_size", "Largest size of one event file.", store_settings.file_size_kb, 64,
                kGigabyteInKb, PGC_SIGHUP, GUC_UNIT_KB);
  define_number("copilot_guard.event_files", "Number of event files that are kept.", store_settings.files, 2, 10000,
                PGC_SIGHUP, 0);
  define_number("copilot_guard.event_head_interval", "Time between log lines that state the head of the event chain.",
                store_settings.head_interval_s, 1, 86400, PGC_SIGHUP, GUC_UNIT_S);
}

std::size_t queue_words() {
  return std::size_t{1024} * store_settings.queue_size_kb / sizeof(std::uint64_t);
}

void attach(void* block, bool fresh) {
  shared_store = static_cast<SharedStore*>(block);
  if (!fresh) return;
  new (block) SharedStore({reinterpret_cast<std::uint64_t*>(shared_store + 1), queue_words()});
  drain_before_shared_memory_goes();
}

bool enqueue(const Event& event) noexcept {
  try {
    return shared_store->queue.push(to_json(event));
  } catch (const std::exception&) {
    return false;
  }
}

}  // namespace

void install_store() {
  pg::call(define_settings);
  pg::reserve_shared_memory("copilot_guard events", sizeof(SharedStore) + queue_words() * sizeof(std::uint64_t),
                            attach);
  register_worker();
}

void store(const Event& event) noexcept {
  if (shared_store == nullptr) return;
  if (!enqueue(event)) ++shared_store->lost;
  if (Latch* latch = shared_store->worker_latch) SetLatch(latch);
}

}  // namespace copilot_guard::events
