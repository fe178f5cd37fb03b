#include "limits/runtime.hpp"

#include <algorithm>
#include <atomic>

extern "C" {
#include "access/xact.h"
#include "storage/latch.h"
#include "storage/proc.h"
#include "tcop/tcopprot.h"
#include "utils/timeout.h"
#include "utils/timestamp.h"
}

namespace copilot_guard::limits {
namespace {

// Keeps a tiny limit from waking an idle backend all the time.
constexpr std::int64_t kShortestRest = 20'000;

std::optional<TimeoutId> timer;

// Shared with the signal handler.
std::atomic<std::int64_t> limit;  // 0 when off
std::atomic<bool> cancels;
std::atomic<TimestampTz> guarded_since;
std::atomic<std::int64_t> carried;
std::atomic<TimestampTz> carried_into;
std::atomic<bool> expired;

TimestampTz counted_from() {
  const TimestampTz message = GetCurrentStatementStartTimestamp();
  return std::max(message, guarded_since.load()) - (carried_into == message ? carried.load() : 0);
}

bool is_busy() {
  return debug_query_string != nullptr || policy::session.nested() || MyProc->waitLock != nullptr;
}

// Runs in a signal handler.
void on_timer() {
  const TimestampTz now = GetCurrentTimestamp();
  TimestampTz next = now + std::max(limit.load(), kShortestRest);
  if (is_busy()) {
    next = counted_from() + limit;
    if (now >= next) {
      expired = true;
      // It comes again, as a function can catch a cancel.
      next = now + kShortestRest;
      if (cancels) {
        QueryCancelPending = 1;
        InterruptPending = 1;
        SetLatch(MyLatch);
      } else {
        next += limit;
      }
    }
  }
  enable_timeout_at(*timer, next);
}

[[gnu::noinline]] void arm() {
  pg::call([] {
    if (!timer) timer = RegisterTimeout(USER_TIMEOUT, on_timer);
    enable_timeout_at(*timer, counted_from() + limit);
  });
}

}  // namespace

void watch_runtime(const policy::Policy* policy, bool entering) {
  if (timer) pg::call([] { disable_timeout(*timer, false); });
  limit = policy != nullptr ? policy->max_runtime_ms.value_or(0) * 1000 : 0;
  cancels = policy != nullptr && !policy->observe;
  if (entering) {
    guarded_since = GetCurrentTimestamp();
    expired = false;
  }
  if (limit > 0) arm();
}

void keep_watching_runtime() {
  if (limit > 0 && timer && !get_timeout_active(*timer)) arm();
}

void carry_runtime(std::int64_t microseconds) {
  carried = microseconds;
  carried_into = GetCurrentStatementStartTimestamp();
  if (limit > 0 && timer && get_timeout_finish_time(*timer) > counted_from() + limit) arm();
}

std::int64_t runtime_used(TimestampTz now) {
  return now - counted_from();
}

bool take_runtime_expiry() {
  return expired && expired.exchange(false);
}

rules::Violation timeout_violation(const policy::Policy& policy) {
  return {rules::Rule::timeout, "max_runtime_ms",
          "the query ran for longer than " + std::to_string(policy.max_runtime_ms.value_or(0)) +
              " ms; filter to fewer rows, or simplify it"};
}

}  // namespace copilot_guard::limits
