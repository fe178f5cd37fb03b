// The SQL functions that take text and need no policy.
#include <nlohmann/json.hpp>

#include "api/text_values.hpp"
#include "events/record.hpp"
#include "pg/datum.hpp"
#include "pg/transcode.hpp"
#include "session/guard.hpp"
#include "text/grounding.hpp"
#include "text/injection.hpp"
#include "text/markdown.hpp"
#include "text/prompt.hpp"
#include "text/redact.hpp"
#include "text/screen.hpp"

extern "C" {
#include "catalog/pg_type.h"
}

namespace copilot_guard::api {
namespace {

constexpr std::size_t max_result_bytes = 8 << 20;
constexpr std::size_t max_secrets = 100;

Datum screen_question(FunctionCallInfo fcinfo) {
  if (PG_ARGISNULL(1) || PG_GETARG_INT32(1) < 1) {
    throw pg::Error(ERRCODE_INVALID_PARAMETER_VALUE, "copilot_guard: max_length must be at least 1");
  }
  const std::size_t max_length = PG_GETARG_INT32(1);
  const bool is_readable = PG_ARGISNULL(0) || bytes_of(PG_GETARG_DATUM(0)) <= max_text_bytes;
  const text::Screening screening =
      is_readable ? text::screen_question(text_argument(fcinfo, 0), max_length, storable_in_database())
                  : text::too_long(std::min(max_length, max_text_bytes));
  const bool ok = screening.reason.empty();
  if (!ok) {
    const char* severity = screening.reason == "injection" ? "medium" : "low";
    events::record(session::active_actor(), {events::Action::refused, "question_rejected", severity, screening.reason});
  }
  using Json = nlohmann::json;
  const Json reply{{"ok", ok},
                   {"reason", ok ? Json() : Json(screening.reason)},
                   {"message", ok ? Json() : Json(screening.message)},
                   {"normalized", is_readable ? Json(screening.normalized) : Json()}};
  return pg::jsonb_datum(reply.dump());
}

// Loading one takes milliseconds, so the last is kept.
const text::Locale& locale_named(const std::string& name) {
  static auto& last = *new std::pair<std::string, std::unique_ptr<text::Locale>>;
  if (name.empty()) return text::Locale::unknown();
  try {
    if (name != last.first) last = {name, std::make_unique<text::Locale>(name)};
  } catch (const std::domain_error&) {
    throw pg::Error(ERRCODE_INVALID_PARAMETER_VALUE, "copilot_guard: the locale names no known language",
                    "Give a language tag, such as de, fr-CA or pt_BR.");
  }
  return *last.second;
}

bool is_text(Oid type) {
  return type == TEXTOID || type == VARCHAROID;
}

// The forms are (sentence, result, context), the same with a locale, and (sentence, result, locale).
enum class Form : std::uint8_t { context, context_and_locale, locale };

std::vector<std::string> ungrounded_numbers(FunctionCallInfo fcinfo, Form form) {
  const std::string context = form == Form::locale ? "" : text_argument(fcinfo, 2, "context");
  if (form != Form::context)
    require_right_to_call_first_form(fcinfo, "pg_catalog.text, pg_catalog.jsonb, pg_catalog.text");
  if (form == Form::locale && !is_text(pg::call([&] { return get_fn_expr_argtype(fcinfo->flinfo, 2); }))) {
    throw pg::Error(ERRCODE_DATATYPE_MISMATCH, "copilot_guard: the context and the locale must be text");
  }
  const std::string locale_name = form == Form::context ? "" : text_argument(fcinfo, PG_NARGS() - 1, "locale");
  const text::Locale& locale = locale_named(locale_name);
  std::string result = "[]";  // jsonb_agg of no rows is NULL
  if (!PG_ARGISNULL(1)) {
    // Stored, a row of small numbers takes several times the space of its text.
    require_at_most(bytes_of(PG_GETARG_DATUM(1)), 8 * max_result_bytes, "the stored result", "bytes");
    result = pg::json_of(PG_GETARG_DATUM(1));
    require_at_most(result.size(), max_result_bytes, "the result", "bytes");
  }
  try {
    return text::ungrounded_numbers(text_argument(fcinfo, 0, "sentence"), result, context, locale,
                                    pg::check_interrupts_and_stack);
  } catch (const std::invalid_argument& error) {
    throw pg::Error(ERRCODE_PROGRAM_LIMIT_EXCEEDED, std::string("copilot_guard: ") + error.what());
  }
}

std::vector<std::string> secrets_argument(FunctionCallInfo fcinfo, int number) {
  std::vector<std::string> secrets;
  std::size_t bytes = 0;
  for (const Datum secret : array_argument(fcinfo, number, "secrets", max_secrets)) {
    require_at_most(bytes += bytes_of(secret), max_text_bytes, "the list of secrets", "bytes");
    secrets.push_back(pg::transcode_to_utf8(pg::text_of(secret)));
  }
  return secrets;
}

}  // namespace

COPILOT_GUARD_FUNCTION(copilot_guard_sanitize) {
  return text_result(text::sanitize(text_argument(fcinfo, 0), storable_in_database()));
}

COPILOT_GUARD_FUNCTION(copilot_guard_scan_text) {
  const std::vector<std::string> phrasings = text::find_injections(text_argument(fcinfo, 0));
  record_injections(phrasings);
  return text_array_result(phrasings);
}

COPILOT_GUARD_FUNCTION(copilot_guard_screen_question) {
  return screen_question(fcinfo);
}

COPILOT_GUARD_FUNCTION(copilot_guard_is_refusal) {
  PG_RETURN_BOOL(text::is_refusal(text_argument(fcinfo, 0)));
}

COPILOT_GUARD_FUNCTION(copilot_guard_is_grounded) {
  if (PG_ARGISNULL(0)) PG_RETURN_NULL();
  PG_RETURN_BOOL(ungrounded_numbers(fcinfo, Form::context).empty());
}

COPILOT_GUARD_FUNCTION(copilot_guard_ungrounded_numbers) {
  if (PG_ARGISNULL(0)) PG_RETURN_NULL();
  return text_array_result(ungrounded_numbers(fcinfo, Form::context));
}

COPILOT_GUARD_FUNCTION(copilot_guard_is_grounded_in_locale) {
  if (PG_ARGISNULL(0)) PG_RETURN_NULL();
  PG_RETURN_BOOL(ungrounded_numbers(fcinfo, Form::context_and_locale).empty());
}

COPILOT_GUARD_FUNCTION(copilot_guard_ungrounded_numbers_in_locale) {
  if (PG_ARGISNULL(0)) PG_RETURN_NULL();
  return text_array_result(ungrounded_numbers(fcinfo, Form::context_and_locale));
}

COPILOT_GUARD_FUNCTION(copilot_guard_is_grounded_without_context) {
  if (PG_ARGISNULL(0)) PG_RETURN_NULL();
  PG_RETURN_BOOL(ungrounded_numbers(fcinfo, Form::locale).empty());
}

COPILOT_GUARD_FUNCTION(copilot_guard_ungrounded_numbers_without_context) {
  if (PG_ARGISNULL(0)) PG_RETURN_NULL();
  return text_array_result(ungrounded_numbers(fcinfo, Form::locale));
}

COPILOT_GUARD_FUNCTION(copilot_guard_redact) {
  if (PG_ARGISNULL(0)) PG_RETURN_NULL();
  return text_result(text::redact(text_argument(fcinfo, 0), secrets_argument(fcinfo, 1)));
}

COPILOT_GUARD_FUNCTION(copilot_guard_escape_markdown) {
  return text_result(text::escape_markdown(text_argument(fcinfo, 0)));
}

}  // namespace copilot_guard::api
