// Errors of guarded statements, on their way to the client and the log. Nothing here may raise or catch a server error.
#include <array>

#include "hooks/hooks.hpp"
#include "hooks/outermost.hpp"
#include "limits/memory.hpp"
#include "limits/reads.hpp"
#include "limits/result.hpp"
#include "limits/runtime.hpp"
#include "pg/encoding.hpp"
#include "rules/statements.hpp"
#include "session/decide.hpp"
#include "session/discretion.hpp"

extern "C" {
#include "access/parallel.h"
#include "utils/guc.h"
}

namespace copilot_guard::hooks {
namespace {

using rules::Violation;
using session::current;

// Leaves room within 1 KiB for the labels that a client puts around the fields.
constexpr std::size_t kErrorBytes = 960;

emit_log_hook_type next_log_hook;

bool is_our_own(const ErrorData* error) {
  return error->message != nullptr && std::string_view(error->message).starts_with(text::kMessagePrefix);
}

auto text_fields(ErrorData* error) {
  return std::array{&error->message, &error->detail, &error->hint, &error->context, &error->internalquery};
}

bool holds_canary(const session::Guard& guard, ErrorData* error) {
  for (char** field : text_fields(error)) {
    if (*field != nullptr && guard.canaries->found_in(*field)) return true;
  }
  return false;
}

std::optional<Violation> violation_behind(const session::Guard& guard, ErrorData* error, bool memory_was_limited) {
  const policy::Policy& policy = guard.policy();
  if (holds_canary(guard, error)) return limits::canary_violation("an error of the query");
  if (!guard.intervenes() || is_our_own(error)) return std::nullopt;
  const char* statement = events::current_statement();
  if (statement != nullptr && strnlen(statement, rules::kMaxQueryBytes + 1) > rules::kMaxQueryBytes) {
    return rules::query_too_long();
  }
  if (error->sqlerrcode == ERRCODE_QUERY_CANCELED && limits::take_runtime_expiry())
    return limits::timeout_violation(policy);
  if (error->sqlerrcode == ERRCODE_READ_ONLY_SQL_TRANSACTION)
    return rules::write_violation("a function that changes the database");
  // The regular expression engine and libxml report a failed allocation as a fault in their input.
  if (memory_was_limited && (error->sqlerrcode == ERRCODE_OUT_OF_MEMORY || error->saved_errno == ENOMEM ||
                             session::exchange.allocation_failed))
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

void replace(ErrorData* error, const Violation& violation) {
  replace(error, rules::sqlstate_code(violation.rule), violation.full_message().c_str());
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
void edit_for_client(const session::Guard& guard, ErrorData* error, bool memory_was_limited) noexcept {
  try {
    const auto violation = violation_behind(guard, error, memory_was_limited);
    if (violation && session::decide_quietly(guard, *violation)) replace(error, *violation);
    if (guard.intervenes()) cut(error);
  } catch (...) {
    replace(error, error->sqlerrcode, "copilot_guard: the text of this error could not be checked");
  }
}

// The message's format string says what went wrong and holds no value.
void log_without_values(const session::Guard& guard, const ErrorData* error) {
  ereport(LOG_SERVER_ONLY,
          errmsg_internal("copilot_guard: %s %s in a statement of role \"%s\": %s",
                          error->elevel >= ERROR ? "error" : "message", unpack_sql_state(error->sqlerrcode),
                          guard.actor.role.c_str(), error->message_id != nullptr ? error->message_id : ""),
          errhidestmt(true), errhidecontext(true));
}

// The session ends wherever it stands, so nothing has taken the values out of the context.
void edit_last_words(const session::Guard& guard, ErrorData* error) noexcept {
  limits::lift_memory_limit();
  error->context = nullptr;
  if (!current.deadline.ends_session || IsParallelWorker()) return;
  try {
    Violation violation = limits::timeout_violation(guard.policy());
    violation.message += ". It did not stop when told to, so the session is ended";
    session::decide_quietly(guard, violation);
    replace(error, violation);
  } catch (...) {
    return;
  }
}

// What the server and extensions such as pgaudit log for the administrator stays. A procedural language's RAISE LOG
// has a message domain of its own.
bool is_owners_code_talking(const session::Guard& guard, const ErrorData* error) {
  if (error->elevel >= ERROR || session::statement.warns_client) return false;
  // A worker does not know what its leader withholds, and the leader logs nothing that a worker says.
  if (!session::messages_are_withheld(guard) && !(IsParallelWorker() && session::nested())) return false;
  return (error->elevel != LOG && error->elevel != LOG_SERVER_ONLY) ||
         std::string_view(error->domain).starts_with("pl");
}

void edit(const session::Guard& guard, ErrorData* error) {
  error->hide_stmt = true;
  error->hide_ctx = true;
  // With log_statement the server repeats what the app sent, and a client can ask to hear that too.
  if (guard.pin_keys.any()) {
    for (char** field : text_fields(error)) policy::blot_out_pin_keys(*field);
  }
  if (error->elevel == FATAL) edit_last_words(guard, error);
  if (is_owners_code_talking(guard, error)) {
    error->output_to_server = false;
    return;
  }
  if (error->elevel < INFO || error->elevel > ERROR) return;
  if (error->elevel == ERROR) {
    // A worker's error reaches the client through its leader.
    const bool memory_was_limited = limits::lift_memory_limit();
    if (!IsParallelWorker()) edit_for_client(guard, error, memory_was_limited);
  }
  error->output_to_server = false;
  if (!is_our_own(error) && !current.quieter_log_level && !IsParallelWorker()) log_without_values(guard, error);
}

void on_log_message(ErrorData* error) {
  if (current.guard) {
    edit(*current.guard, error);
    if (error->elevel >= ERROR && !IsParallelWorker()) limits::note_error(*current.guard, *error);
  } else if (current.lapsed_guard && IsAbortedTransactionBlockState()) {
    edit(*current.lapsed_guard, error);
  }
  if (next_log_hook != nullptr && (error->output_to_server || error->elevel >= ERROR)) next_log_hook(error);
}

}  // namespace

void keep_errors_visible() {
  std::optional<int>& quieter_log_level = current.quieter_log_level;
  if (!current.guard) {
    if (quieter_log_level && log_min_messages == ERROR) log_min_messages = *quieter_log_level;
    quieter_log_level.reset();
  } else if (log_min_messages > ERROR || log_min_messages == LOG) {
    quieter_log_level = std::exchange(log_min_messages, ERROR);
  }
}

void install_error_hook() {
  Outermost<emit_log_hook, next_log_hook, on_log_message>::install();
}

}  // namespace copilot_guard::hooks
