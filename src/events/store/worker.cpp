#include "events/store/worker.hpp"

#include <chrono>

#include "events/store/drain.hpp"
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

constexpr std::chrono::milliseconds kTick{500};
// While reads keep coming, they are left to gather for this long.
constexpr std::chrono::milliseconds kPauseForReads{10};

void wait_for_work(bool may_be_woken, std::chrono::milliseconds longest) {
  pg::call([&] {
    WaitLatch(MyLatch, (may_be_woken ? WL_LATCH_SET : 0) | WL_TIMEOUT | WL_POSTMASTER_DEATH, longest.count(),
              PG_WAIT_EXTENSION);
    ResetLatch(MyLatch);
    if (ConfigReloadPending) {
      ConfigReloadPending = false;
      ProcessConfigFile(PGC_SIGHUP);
    }
  });
}

void run_worker() {
  Drain events(event_stream);
  Drain reads(read_stream, &events);
  const Queue& read_queue = read_stream.shared->queue;
  Clock::time_point settled;
  Clock::time_point head_logged;
  bool events_fail = false;
  bool reads_fail = false;
  while (!ShutdownRequestPending && pg::call([] { return PostmasterIsAlive(); })) {
    const Clock::time_point now = Clock::now();
    const bool settles = now - settled >= kTick;
    if (settles) settled = now;
    const std::uint64_t reads_before = read_queue.position();
    // While a stream's files fail, new lines are no reason to try again.
    if (settles || !events_fail) events_fail = !events.write(settles);
    if (settles || !reads_fail) reads_fail = !reads.write(settles);
    if (now - head_logged >= std::chrono::seconds(store_settings.head_interval_s)) {
      events.log_head();
      reads.log_head();
      head_logged = now;
    }
    shared_worker->pid = MyProcPid;  // only now, so that it vouches for the rest of the status
    shared_worker->expects_reads = reads_fail || read_queue.position() != reads_before;
    const bool has_reads = !reads_fail && (shared_worker->expects_reads || read_queue.used_bytes() > 0);
    wait_for_work(!events_fail || !reads_fail, has_reads ? kPauseForReads : kTick);
  }
  events.write(true);
  reads.write(true);
}

void forget_worker(int, Datum) {
  shared_worker->latch = nullptr;
  shared_worker->pid = 0;
}

// Nothing may go wrong here, as an error would stop the postmaster from restarting the server.
void drain_at_exit(int, Datum) {
  forget_worker(0, 0);
  // A process may have died holding a lock.
  for (const Stream* stream : {&event_stream, &read_stream}) new (&stream->shared->bulletin) Bulletin;
  try {
    Drain events(event_stream);
    events.close();
    Drain(read_stream, &events).close();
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
  events::shared_worker->latch = MyLatch;
  pg::enter(events::run_worker);
  proc_exit(1);  // after 0 the postmaster would never start the worker again
}
