#include "limits/runtime.hpp"

#include <algorithm>
#include <csignal>
#include <system_error>

#include "limits/forced_exit.hpp"

extern "C" {
#include "storage/ipc.h"
#include "storage/latch.h"
#include "storage/proc.h"
#include "tcop/tcopprot.h"
#include "utils/timestamp.h"
}

namespace copilot_guard::limits {
namespace {

// Keeps a tiny limit from waking an idle backend all the time, and is the pause between two cancels.
constexpr std::int64_t kShortestRest = 20'000;
// The grace is two seconds. It is counted in cancels, so that a backend that got no processor is not ended for it.
constexpr int kCancelsBeforeEnding = 100;
constexpr int kCancelsBeforeForcing = kCancelsBeforeEnding + 5;

session::Deadline& deadline = session::current.deadline;

// The server stamps a message by the wall clock, which may have been set since the timer last looked: before the
// message came, or after. Of the two readings, the later one that is possible counts.
[[gnu::noinline]] Instant began_by_both_clocks(TimestampTz message, Instant now) {
  const Instant set_after = message - deadline.wall_clock_ahead;
  const Instant set_before = std::min(now, message - (GetCurrentTimestamp() - now));
  const Instant earliest = deadline.last_look;
  if (set_after > now) return std::max(set_before, earliest);
  return set_before == now && set_after >= earliest ? set_after : std::max({set_before, set_after, earliest});
}

[[gnu::always_inline]] inline Instant message_began(TimestampTz message, Instant now) {
  if (message == deadline.message_seen) return deadline.message_began;
  const Instant began = message - deadline.wall_clock_ahead;
  return began <= now && began > now - kShortestRest ? began : began_by_both_clocks(message, now);
}

[[gnu::always_inline]] inline Instant counted_from(TimestampTz message, Instant now) {
  const std::int64_t carried = deadline.carried_into == message ? deadline.carried.load() : 0;
  return std::max(message_began(message, now), deadline.guarded_since.load()) - carried;
}

Instant counted_from(Instant now) {
  return counted_from(GetCurrentStatementStartTimestamp(), now);
}

void look_at_clocks(Instant now) {
  deadline.message_began = message_began(GetCurrentStatementStartTimestamp(), now);
  deadline.message_seen = GetCurrentStatementStartTimestamp();
  deadline.wall_clock_ahead = GetCurrentTimestamp() - now;
  deadline.last_look = now;
}

bool is_busy() {
  return debug_query_string != nullptr || session::nested() || (MyProc != nullptr && MyProc->waitLock != nullptr);
}

void arm(Instant when) {
  deadline.armed_for = when;
  const itimerspec once{{}, {when / 1'000'000, when % 1'000'000 * 1000}};
  timer_settime(*deadline.timer, TIMER_ABSTIME, &once, nullptr);
}

// A function can catch a cancel, so they keep coming.
void stop_statement(void* interrupted) {
  const int sent = ++deadline.cancels_sent;
  QueryCancelPending = 1;
  if (sent > kCancelsBeforeEnding) {
    deadline.ends_session = true;
    ProcDiePending = 1;
  }
  InterruptPending = 1;
  SetLatch(MyLatch);
  if (sent > kCancelsBeforeForcing) exit_now_if_safe(interrupted);
}

void on_timer(int /*signal*/, siginfo_t* /*info*/, void* interrupted) {
  deadline.armed_for = 0;
  const std::int64_t limit = deadline.limit;
  if (limit == 0 || proc_exit_inprogress) return;
  const int saved_errno = errno;
  const Instant now = monotonic_now();
  if (deadline.message_seen != GetCurrentStatementStartTimestamp()) deadline.cancels_sent = 0;
  look_at_clocks(now);
  const Instant due = is_busy() ? counted_from(now) + limit : now + std::max(limit, kShortestRest);
  if (now < due) {
    arm(due);
  } else {
    deadline.expired = true;
    arm(now + kShortestRest + (deadline.cancels ? 0 : limit));
    if (deadline.cancels) stop_statement(interrupted);
  }
  errno = saved_errno;
}

// The server's own timers go by the wall clock, and it stops them all after an error.
void create_timer() {
  prepare_forced_exit();
  struct sigaction action {};
  action.sa_sigaction = on_timer;
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  sigevent event{};
  event.sigev_notify = SIGEV_SIGNAL;
  event.sigev_signo = SIGRTMIN + 7;
  timer_t timer{};
  if (sigaction(event.sigev_signo, &action, nullptr) != 0 || timer_create(CLOCK_MONOTONIC, &event, &timer) != 0) {
    throw std::system_error(errno, std::generic_category(), "timer_create");
  }
  deadline.timer = timer;
}

void arm_unless_sooner(Instant now) {
  const Instant due = counted_from(now) + deadline.limit;
  if (const Instant armed_for = deadline.armed_for; armed_for == 0 || armed_for > due) arm(std::max(due, now));
}

}  // namespace

void watch_runtime(const session::Guard* guard, bool entering) {
  deadline.limit = 0;
  if (guard == nullptr || !guard->policy().max_runtime_ms) return;
  if (!deadline.timer) create_timer();
  const Instant now = monotonic_now();
  if (entering || deadline.armed_for == 0) {
    deadline.guarded_since = now;
    deadline.expired = false;
    look_at_clocks(now);
  }
  deadline.cancels = guard->intervenes();
  deadline.limit = *guard->policy().max_runtime_ms * 1000;
  arm_unless_sooner(now);
}

void carry_runtime(std::int64_t microseconds) {
  deadline.carried.store(microseconds, std::memory_order_relaxed);
  deadline.carried_into.store(GetCurrentStatementStartTimestamp(), std::memory_order_release);
  // The timer is never armed later than a whole limit after this message came, and a little lateness does no harm.
  if (microseconds > kShortestRest / 10 && deadline.limit > 0) arm_unless_sooner(monotonic_now());
}

std::int64_t runtime_used(TimestampTz message, Instant now) {
  return now - counted_from(message, now);
}

rules::Violation timeout_violation(const policy::Policy& policy) {
  return {rules::Rule::timeout, "max_runtime_ms",
          "the query ran for longer than " + std::to_string(policy.max_runtime_ms.value_or(0)) +
              " ms; filter to fewer rows, or simplify it"};
}

}  // namespace copilot_guard::limits
