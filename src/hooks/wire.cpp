// Messages on their way to a guarded client: the size of rows as sent, notices, and the end of each exchange.
#include "hooks/hooks.hpp"
#include "limits/memory.hpp"
#include "limits/result.hpp"
#include "limits/runtime.hpp"
#include "session/decide.hpp"
#include "session/discretion.hpp"
#include "session/guard.hpp"
#include "session/plans.hpp"

extern "C" {
#include "libpq/libpq.h"
#include "storage/ipc.h"
#include "tcop/pquery.h"
}

namespace copilot_guard::hooks {
namespace {

using session::current;
using session::exchange;

constexpr char kCommandComplete = 'C';
constexpr char kPortalSuspended = 's';
constexpr char kDataRow = 'D';
constexpr char kCopyData = 'd';
constexpr char kNotice = 'N';
constexpr char kReadyForQuery = 'Z';
constexpr std::size_t kMessageHeaderBytes = 5;

// Built-in functions quote their input in notices, so notices can carry rows as errors can.
constexpr std::size_t kNoticeBytesPerExchange = 16 * 1024;

const PQcommMethods* next_methods;
PQcommMethods our_methods;

[[gnu::noinline]] bool notice_may_pass(const session::Guard& guard, std::string_view notice) noexcept {
  if (session::statement.warns_client) return true;
  if (session::messages_are_withheld(guard)) return false;
  exchange.notice_bytes += notice.size();
  try {
    if (guard.canaries->found_in(notice) && session::decide_quietly(guard, limits::canary_violation("a notice")))
      return false;
    return exchange.notice_bytes <= kNoticeBytesPerExchange || !guard.intervenes();
  } catch (...) {
    return false;
  }
}

// Observe mode stops nothing, so it learns only afterwards that time or memory ran over.
void end_observed_statement() {
  const session::Guard& guard = *current.guard;
  if (limits::take_runtime_expiry()) session::decide(guard, limits::timeout_violation(guard.policy()));
  session::decide(guard, limits::observe_memory(guard.policy()));
  exchange.observed_rules = 0;
}

// An error here would be answered with another ReadyForQuery, for ever.
void end_exchange() noexcept {
  if (exchange.postponed) session::publish_postponed_event();
  // With no catalog access, this only notices that SET LOCAL ROLE has ended.
  if (current.guard && !current.guard->by_login && !IsTransactionState())
    pg::best_effort([] { session::refresh_guard(); });
  if (session::has_many_verdicts() && !IsTransactionOrTransactionBlock()) session::forget_verdicts();
  keep_errors_visible();
  limits::take_runtime_expiry();
  limits::restore_memory_limit();
  if (!exchange.replaced_guards.empty()) exchange.replaced_guards.clear();
  exchange.observed_rules = 0;
  exchange.notice_bytes = 0;
  exchange.allocation_failed = false;
}

[[gnu::noinline]] EVERY_STATEMENT int send_row(char type, const char* body, std::size_t size) {
  if (!limits::sent_bytes_plainly_fit(*current.guard, ActivePortal, size + kMessageHeaderBytes)) {
    pg::enter([=] { limits::count_sent_bytes(*current.guard, ActivePortal, size + kMessageHeaderBytes); });
  }
  return next_methods->putmessage(type, body, size);
}

[[gnu::noinline]] EVERY_STATEMENT int send_other(char type, const char* body, std::size_t size) {
  if (type == kReadyForQuery) {
    end_exchange();
  } else if (type == kNotice) {
    if (!notice_may_pass(*current.guard, {body, size})) return 0;
  } else if (type == kCommandComplete || type == kPortalSuspended) {
    pg::enter(end_observed_statement);
  }
  return next_methods->putmessage(type, body, size);
}

int on_message(char type, const char* body, std::size_t size) {
  const session::Guard* guard = current.guard.get();
  if (type == kReadyForQuery) return send_other(type, body, size);
  if (guard == nullptr) return next_methods->putmessage(type, body, size);
  if (type == kDataRow || type == kCopyData) return send_row(type, body, size);
  if (type == kNotice || !guard->intervenes()) return send_other(type, body, size);
  return next_methods->putmessage(type, body, size);
}

}  // namespace

void watch_outgoing_messages() {
  if (next_methods != nullptr) return;
  // A client that leaves at once after an error must not take the event with it.
  pg::call([] { on_shmem_exit([](int /*code*/, Datum /*unused*/) { session::publish_postponed_event(); }, 0); });
  next_methods = PqCommMethods;
  our_methods = *next_methods;
  our_methods.putmessage = on_message;
  PqCommMethods = &our_methods;
}

}  // namespace copilot_guard::hooks
