// pin(), by which an app that holds a role's key sets its pinned settings.
#include "limits/pins.hpp"

#include "pg/datum.hpp"
#include "rules/pins.hpp"
#include "session/changes.hpp"
#include "session/decide.hpp"
#include "session/guard.hpp"

extern "C" {
#include "utils/jsonb.h"
#include "utils/numeric.h"
}

namespace copilot_guard::api {
namespace {

[[noreturn]] void reject_pinned_values() {
  throw pg::Error(ERRCODE_INVALID_PARAMETER_VALUE,
                  R"(copilot_guard: pin takes an object of strings or numbers, like {"app.tenant_id": "7"})");
}

std::string text_of_scalar(const JsonbValue& value) {
  if (value.type == jbvString) return {value.val.string.val, static_cast<std::size_t>(value.val.string.len)};
  if (value.type == jbvBool) return value.val.boolean ? "true" : "false";
  if (value.type != jbvNumeric) reject_pinned_values();
  return pg::call([&] { return numeric_normalize(value.val.numeric); });
}

limits::PinnedValues pinned_values_in(Datum json) {
  Jsonb* object = pg::call([&] { return DatumGetJsonbP(json); });
  if (!JB_ROOT_IS_OBJECT(object)) reject_pinned_values();
  JsonbIterator* position = pg::call([&] { return JsonbIteratorInit(&object->root); });
  JsonbValue item{};
  const auto advance = [&] { return pg::call([&] { return JsonbIteratorNext(&position, &item, true); }); };
  limits::PinnedValues values;
  for (advance(); advance() == WJB_KEY;) {
    const std::string name = policy::ascii_lower(text_of_scalar(item));
    advance();
    values[name] = text_of_scalar(item);
  }
  return values;
}

// The rules refuse any other call that they see, but a view or an inlined function can hold one too.
bool is_called_by_client() {
  const session::Statement& statement = session::statement;
  return statement.depth == 1 && session::calls.count == 0 && statement.verdict != nullptr &&
         statement.verdict->needs(rules::kPinByKey);
}

void pin(FunctionCallInfo fcinfo) {
  const session::Guard* guard = session::active_guard();
  if (guard == nullptr) {
    throw pg::Error(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, "copilot_guard: only a guarded role can call pin",
                    "Log in as the role, or take it with SET LOCAL ROLE first.");
  }
  if (!is_called_by_client()) session::decide(*guard, rules::pin_is_not_alone());
  const bool has_right_key = !PG_ARGISNULL(0) && guard->pin_keys.include(pg::text_of(PG_GETARG_DATUM(0)));
  session::decide(*guard, rules::judge_pin_call({has_right_key, !session::transaction.is_pinned_by_key,
                                                 session::in_explicit_transaction()}));
  if (PG_ARGISNULL(1)) reject_pinned_values();
  const limits::PinnedValues values = pinned_values_in(PG_GETARG_DATUM(1));
  for (const auto& [name, value] : values) session::decide(*guard, rules::judge_pinned_name(guard->policy(), name));
  limits::pin_by_key(values);
}

}  // namespace
}  // namespace copilot_guard::api

COPILOT_GUARD_FUNCTION(copilot_guard_pin) {
  copilot_guard::api::pin(fcinfo);
  PG_RETURN_VOID();
}

COPILOT_GUARD_FUNCTION(copilot_guard_pin_keys_changed) {
  copilot_guard::session::change_policy(copilot_guard::pg::text_of(PG_GETARG_DATUM(0)), "pin_keys_changed");
  PG_RETURN_VOID();
}
