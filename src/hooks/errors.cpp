// Errors of guarded statements, on their way to the client and the log. Nothing here may raise or catch a server error.
#include "hooks/errors.hpp"

#include <array>

#include "events/record.hpp"
#include "events/report.hpp"
#include "events/statement_text.hpp"
#include "hooks/hooks.hpp"
#include "limits/memory.hpp"
#include "limits/result.hpp"
#include "limits/runtime.hpp"
#include "pg/encoding.hpp"
#include "rules/statements.hpp"

extern "C" {
#include "access/parallel.h"
#include "utils/guc.h"
}

namespace copilot_guard::hooks {
namespace {

using policy::session;
using rules::Violation;

// Leaves room within 1 KiB for the labels that a client puts around the fields.
constexpr std::size_t kErrorBytes = 960;

emit_log_hook_type previous_hook;

struct Postponed {
  events::Event event;
  std::string statement;
};
std::optional<Postponed> postponed;

// The administrator's log_min_messages, while ours stands in for it.
std::optional<int> quieter_log_level;

bool is_our_own(const ErrorData* error) {
  return error->message != nullptr && std::string_view(error->message).starts_with(rules::kMessagePrefix);
}

auto text_fields(ErrorData* error) {
  return std::array{&error->message, &error->detail, &error->hint, &error->context, &error->internalquery};
}

bool holds_canary(const policy::Guard& guard, ErrorData* error) {
  for (char** field : text_fields(error)) {
    if (*field != nullptr && guard.canaries.found_in(*field)) return true;
  }
  return false;
}

std::optional<Violation> violation_behind(const policy::Guard& guard, ErrorData* error, bool memory_was_limited) {
  const policy::Policy& policy = *guard.policy;
  if (holds_canary(guard, error)) return limits::canary_violation("an error of the query");
  if (policy.observe || is_our_own(error)) return std::nullopt;
  const char* statement = events::current_statement();
  if (statement != nullptr && strnlen(statement, rules::kMaxQueryBytes + 1) > rules::kMaxQueryBytes) {
    return rules::query_too_long();
  }
  if (error->sqlerrcode == ERRCODE_QUERY_CANCELED && limits::take_runtime_expiry())
    return limits::timeout_violation(policy);
  if (error->sqlerrcode == ERRCODE_READ_ONLY_SQL_TRANSACTION)
    return rules::write_violation("a function that changes the database");
  // The regular expression engine and libxml report a failed allocation as a fault in their input.
  if (memory_was_limited && (error->sqlerrcode == ERRCODE_OUT_OF_MEMORY || error->saved_errno == ENOMEM))
    return limits::memory_violation(policy);
  if (error->sqlerrcode == ERRCODE_CONFIGURATION_LIMIT_EXCEEDED && policy.max_temp_mb && error->funcname != nullptr &&
      std::string_view(error->funcname).starts_with("FileWrite")) {
    return limits::temp_violation(policy);
  }
  return std::nullopt;
}

void replace(ErrorData* error, int sqlstate, const char* message) noexcept {
  for (char** field : text_fields(error)) *field = nullptr;
  error->sqlerrcode = sqlstate;
  error->cursorpos = 0;
  error->internalpos = 0;
  error->message = static_cast<char*>(palloc_extended(strlen(message) + 1, MCXT_ALLOC_NO_OOM));
  if (error->message != nullptr) memcpy(error->message, message, strlen(message) + 1);
}

void cut(ErrorData* error) {
  std::size_t left = kErrorBytes;
  for (char** field : text_fields(error)) {
    if (*field == nullptr) continue;
    const std::size_t kept = pg::clip({*field, strnlen(*field, left + 1)}, left).size();
    (*field)[kept] = '\0';
    if (kept == 0 && field != &error->message) *field = nullptr;
    left -= kept;
  }
  if (error->internalquery == nullptr) error->internalpos = 0;
}

// An error's text can carry rows, and so get around the row cap, the byte limit and the canaries.
void edit_for_client(const policy::Guard& guard, ErrorData* error, bool memory_was_limited) noexcept {
  try {
    if (const auto violation = violation_behind(guard, error, memory_was_limited)) {
      postpone_refusal(guard, *violation);
      if (!guard.policy->observe) replace(error, sqlstate_of(violation->rule), violation->full_message().c_str());
    }
    if (!guard.policy->observe) cut(error);
  } catch (...) {
    replace(error, error->sqlerrcode, "copilot_guard: the text of this error could not be checked");
  }
}

// The message's format string says what went wrong and holds no value.
void log_without_values(const policy::Guard& guard, const ErrorData* error) {
  ereport(LOG_SERVER_ONLY,
          errmsg_internal("copilot_guard: %s %s in a statement of role \"%s\": %s",
                          error->elevel >= ERROR ? "error" : "message", unpack_sql_state(error->sqlerrcode),
                          guard.role_name.c_str(), error->message_id != nullptr ? error->message_id : ""),
          errhidestmt(true), errhidecontext(true));
}

void edit(const policy::Guard& guard, ErrorData* error) {
  error->hide_stmt = true;
  error->hide_ctx = true;
  if (error->elevel < INFO || error->elevel > ERROR) return;
  if (error->elevel == ERROR) {
    // A worker's error reaches the client through its leader.
    const bool memory_was_limited = limits::lift_memory_limit();
    if (!IsParallelWorker()) edit_for_client(guard, error, memory_was_limited);
  }
  error->output_to_server = false;
  if (!is_our_own(error) && !quieter_log_level && !IsParallelWorker()) log_without_values(guard, error);
}

void on_message(ErrorData* error) {
  if (session.guard) {
    edit(*session.guard, error);
  } else if (session.lapsed_guard && IsAbortedTransactionBlockState()) {
    edit(*session.lapsed_guard, error);
  }
  if (previous_hook != nullptr) previous_hook(error);
}

}  // namespace

// The event is described now, before the rollback clears the end user. Only its statement has to wait.
void postpone_refusal(const policy::Guard& guard, const Violation& violation) {
  const char* statement = events::current_statement();
  const auto action = guard.policy->observe ? events::Action::observed : events::Action::refused;
  postponed = {
      events::describe(&guard, {action, name_of(violation.rule), severity_of(violation.rule), violation.object}),
      statement != nullptr ? std::string(statement, strnlen(statement, events::kStatementBytesRead + 1)) : ""};
}

void record_postponed_refusal() noexcept {
  if (!postponed) return;
  pg::best_effort([] {
    postponed->event.statement = pg::to_utf8(events::without_values(postponed->statement.c_str()));
    events::publish(postponed->event);
  });
  postponed.reset();
}

void keep_errors_visible() {
  if (!session.guard) {
    if (quieter_log_level && log_min_messages == ERROR) log_min_messages = *quieter_log_level;
    quieter_log_level.reset();
  } else if (log_min_messages > ERROR || log_min_messages == LOG) {
    quieter_log_level = std::exchange(log_min_messages, ERROR);
  }
}

void install_error_hook() {
  previous_hook = std::exchange(emit_log_hook, on_message);
}

}  // namespace copilot_guard::hooks
