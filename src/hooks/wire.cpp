// Messages on their way to a guarded client: the size of rows as sent, notices, and the end of each exchange.
#include "events/record.hpp"
#include "events/report.hpp"
#include "hooks/errors.hpp"
#include "hooks/hooks.hpp"
#include "limits/memory.hpp"
#include "limits/result.hpp"
#include "limits/runtime.hpp"
#include "rules/violation.hpp"

extern "C" {
#include "libpq/libpq.h"
#include "storage/ipc.h"
#include "tcop/pquery.h"
}

namespace copilot_guard::hooks {
namespace {

using policy::session;

constexpr char kCommandComplete = 'C';
constexpr char kPortalSuspended = 's';
constexpr char kDataRow = 'D';
constexpr char kNotice = 'N';
constexpr char kReadyForQuery = 'Z';
constexpr std::size_t kMessageHeaderBytes = 5;

// Built-in functions quote their input in notices, so notices can carry rows as errors can.
constexpr std::size_t kNoticeBytesPerExchange = 16 * 1024;
std::size_t notice_bytes = 0;

const PQcommMethods* next_methods;
PQcommMethods our_methods;

[[gnu::noinline]] bool notice_may_pass(const policy::Guard& guard, std::string_view notice) noexcept {
  if (events::is_warning_client()) return true;
  notice_bytes += notice.size();
  try {
    const bool holds_canary = guard.canaries.found_in(notice);
    if (holds_canary) postpone_refusal(guard, limits::canary_violation("a notice"));
    return guard.policy->observe || (!holds_canary && notice_bytes <= kNoticeBytesPerExchange);
  } catch (...) {
    return false;
  }
}

// Observe mode stops nothing, so it learns only afterwards that time or memory ran over.
void end_observed_statement() {
  const policy::Guard& guard = *session.guard;
  if (limits::take_runtime_expiry()) events::report(guard, limits::timeout_violation(*guard.policy));
  events::report(guard, limits::observe_memory(*guard.policy));
  events::forget_observed_rules();
}

// An error here would be answered with another ReadyForQuery, for ever.
[[gnu::noinline]] void end_exchange() noexcept {
  record_postponed_refusal();
  pg::best_effort([] {
    // With no catalog access, this only notices that SET LOCAL ROLE has ended.
    if (!IsTransactionState()) policy::refresh_guard();
    limits::keep_watching_runtime();
    keep_errors_visible();
  });
  limits::take_runtime_expiry();
  limits::restore_memory_limit();
  events::forget_observed_rules();
  notice_bytes = 0;
}

int on_message(char type, const char* body, std::size_t size) {
  if (session.guard) {
    if (type == kDataRow)
      pg::enter([=] { limits::count_sent_bytes(*session.guard, ActivePortal, size + kMessageHeaderBytes); });
    if (type == kNotice && !notice_may_pass(*session.guard, {body, size})) return 0;
    if ((type == kCommandComplete || type == kPortalSuspended) && session.guard->policy->observe)
      pg::enter(end_observed_statement);
  }
  if (type == kReadyForQuery) end_exchange();
  return next_methods->putmessage(type, body, size);
}

}  // namespace

void watch_outgoing_messages() {
  if (next_methods != nullptr) return;
  // A client that leaves at once after an error must not take the event with it.
  pg::call([] { on_shmem_exit([](int /*code*/, Datum /*unused*/) { record_postponed_refusal(); }, 0); });
  next_methods = PqCommMethods;
  our_methods = *next_methods;
  our_methods.putmessage = on_message;
  PqCommMethods = &our_methods;
}

}  // namespace copilot_guard::hooks
