#include "events/store/worker.hpp"

#include <chrono>
#include <nlohmann/json.hpp>

#include "events/store/state.hpp"
#include "events/store/store.hpp"
#include "events/store/writer.hpp"
#include "pg/boundary.hpp"

extern "C" {
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "storage/pmsignal.h"
#include "utils/guc.h"
#include "utils/wait_event.h"

PGDLLEXPORT void copilot_guard_event_writer(Datum);
}

namespace copilot_guard::events {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t kBatchEvents = 512;
constexpr std::chrono::milliseconds kTick{500};

void log(int level, const std::string& message) {
  pg::call([&] { ereport(level, errmsg_internal("copilot_guard: %s", message.c_str())); });
}

Event notice_of_store(const char* rule) {
  Event event;
  event.time = time_now();
  event.action = Action::noticed;
  event.rule = rule;
  event.severity = "high";
  event.pid = MyProcPid;
  return event;
}

std::string loss_record(std::uint64_t lost) {
  auto record = nlohmann::ordered_json::parse(to_json(notice_of_store("events_lost")));
  record["lost"] = lost;
  return record.dump();
}

// A process that crashed may have written over the queue.
bool is_event(const std::string& text) {
  return text.starts_with("{\"") && text.ends_with('}') && text.find('\n') == std::string::npos &&
         nlohmann::json::accept(text);
}

class Drain {
 public:
  // Runs steps that use the files. A failure is reported once, and leaves the events in the queue.
  template <typename Steps>
  bool attempt(Steps steps) {
    try {
      if (!writer_) open();
      steps();
      return true;
    } catch (const pg::Error& error) {
      if (problem_ != error.what()) {
        set_problem(error.what());
        log(WARNING, "events cannot be stored: " + problem_);
      }
      return false;
    }
  }

  // False if the queue had nothing ready.
  bool write_batch() {
    std::vector<std::string> batch = shared_.queue.peek(kBatchEvents);
    if (batch.empty()) return false;
    batch.erase(std::ranges::find_if_not(batch, is_event), batch.end());
    if (batch.empty()) {
      shared_.queue.pop(1);
      ++shared_.lost;
      return true;
    }
    shared_.batch_position = shared_.queue.position();
    shared_.batch_seq = writer_->head().seq + 1;
    try {
      writer_->append(batch);
    } catch (...) {
      pop_written();
      throw;
    }
    pop_written();
    return true;
  }

  // Bounded, as backends may still be adding events.
  void write_what_is_queued() {
    const std::uint64_t end = shared_.queue.position() + shared_.queue.used_bytes() / sizeof(std::uint64_t);
    while (shared_.queue.position() < end && write_batch()) {
    }
  }

  void record_loss() {
    const std::uint64_t lost = shared_.lost;
    if (lost == 0) return;
    writer_->append(std::array{loss_record(lost)});
    shared_.lost -= lost;
    log(WARNING, std::to_string(lost) + " events were lost, as they came faster than they could be stored");
  }

  void sync() { writer_->sync(); }

  void note_recovery() {
    if (problem_.empty()) return;
    set_problem("");
    log(LOG, "events are being stored again");
  }

  void log_head() {
    if (!writer_ || writer_->head().seq == logged_seq_) return;
    logged_seq_ = writer_->head().seq;
    log(LOG, "head of the event chain: seq " + std::to_string(logged_seq_) + ", hash " + writer_->head().hash);
  }

  // For the last process alive: every event ends up written or counted.
  void close() {
    attempt([&] {
      write_what_is_queued();
      record_loss();
    });
    for (; !shared_.queue.peek(1).empty(); shared_.queue.pop(1)) ++shared_.lost;
    if (shared_.lost > 0) log(WARNING, std::to_string(shared_.lost) + " events were lost, as they could not be stored");
    // What remains was left by a process that died in mid-push, and hides an unknown number of events.
    attempt([&] { shared_.queue.used_bytes() == 0 ? writer_->close(shared_.lost) : sync(); });
    log_head();
  }

 private:
  void open() {
    writer_ = std::make_unique<Writer>(store_settings.directory,
                                       [this](const Ends& ends) { shared_.bulletin.set_ends(ends); });
    pop_written();
    if (shared_.opened.exchange(true)) return;
    shared_.lost += writer_->found().lost;
    if (!writer_->found().closed) store(notice_of_store("store_interrupted"));
  }

  void pop_written() {
    const std::uint64_t first = shared_.batch_seq;
    if (first != 0 && writer_->head().seq >= first && shared_.queue.position() == shared_.batch_position) {
      shared_.queue.pop(writer_->head().seq - first + 1);
    }
    shared_.batch_seq = 0;
  }

  void set_problem(const char* problem) {
    problem_ = problem;
    shared_.bulletin.set_problem(problem_);
  }

  SharedStore& shared_ = *shared_store;
  std::unique_ptr<Writer> writer_;
  std::string problem_ = shared_.bulletin.problem();
  std::uint64_t logged_seq_ = 0;
};

// While the files fail, new events are no reason to try again.
void wait_for_work(bool wake_on_event) {
  pg::call([&] {
    WaitLatch(MyLatch, (wake_on_event ? WL_LATCH_SET : 0) | WL_TIMEOUT | WL_POSTMASTER_DEATH, kTick.count(),
              PG_WAIT_EXTENSION);
    ResetLatch(MyLatch);
    if (ConfigReloadPending) {
      ConfigReloadPending = false;
      ProcessConfigFile(PGC_SIGHUP);
    }
  });
}

void run_worker() {
  Drain drain;
  Clock::time_point synced;
  Clock::time_point head_logged;
  while (!ShutdownRequestPending && pg::call([] { return PostmasterIsAlive(); })) {
    const Clock::time_point now = Clock::now();
    const bool healthy = drain.attempt([&] {
      drain.write_what_is_queued();
      if (now - synced < kTick) return;
      drain.record_loss();
      drain.sync();
      drain.note_recovery();
      synced = now;
    });
    if (now - head_logged >= std::chrono::seconds(store_settings.head_interval_s)) {
      drain.log_head();
      head_logged = now;
    }
    shared_store->worker_pid = MyProcPid;  // only now, so that it vouches for the rest of the status
    wait_for_work(healthy);
  }
  drain.attempt([&] {
    drain.write_what_is_queued();
    drain.record_loss();
    drain.sync();
  });
}

void forget_worker(int, Datum) {
  shared_store->worker_latch = nullptr;
  shared_store->worker_pid = 0;
}

// Nothing may go wrong here, as an error would stop the postmaster from restarting the server.
void drain_at_exit(int, Datum) {
  forget_worker(0, 0);
  new (&shared_store->bulletin) Bulletin;  // a process may have died holding its lock
  try {
    Drain().close();
  } catch (const pg::ServerError&) {
    FlushErrorState();
  } catch (const std::exception&) {
    // The anchor stays open, so the next start records the interruption.
  }
}

}  // namespace

void register_worker() {
  BackgroundWorker worker{};
  strlcpy(worker.bgw_name, "copilot_guard event writer", sizeof worker.bgw_name);
  strlcpy(worker.bgw_library_name, "copilot_guard", sizeof worker.bgw_library_name);
  strlcpy(worker.bgw_function_name, "copilot_guard_event_writer", sizeof worker.bgw_function_name);
  worker.bgw_flags = BGWORKER_SHMEM_ACCESS;
  worker.bgw_start_time = BgWorkerStart_PostmasterStart;
  worker.bgw_restart_time = 1;
  pg::call([&] { RegisterBackgroundWorker(&worker); });
}

void drain_before_shared_memory_goes() {
  pg::call([] { on_shmem_exit(drain_at_exit, 0); });
}

}  // namespace copilot_guard::events

void copilot_guard_event_writer(Datum) {
  using namespace copilot_guard;
  pqsignal(SIGHUP, SignalHandlerForConfigReload);
  pqsignal(SIGTERM, SignalHandlerForShutdownRequest);
  BackgroundWorkerUnblockSignals();
  before_shmem_exit(events::forget_worker, 0);
  events::shared_store->worker_latch = MyLatch;
  pg::enter(events::run_worker);
  proc_exit(1);  // after 0 the postmaster would never start the worker again
}
