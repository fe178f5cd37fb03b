// The C++ behind guard_role, guarded_roles, the canary functions and admit.
#include "limits/rates.hpp"
#include "pg/datum.hpp"
#include "pg/encoding.hpp"
#include "pg/result_rows.hpp"
#include "pg/transcode.hpp"
#include "session/changes.hpp"
#include "session/decide.hpp"
#include "session/guard.hpp"
#include "text/canary.hpp"

extern "C" {
#include "commands/trigger.h"
}

namespace guard = copilot_guard;

namespace {

std::string utf8_argument(FunctionCallInfo fcinfo, int number) {
  return guard::pg::to_utf8(guard::pg::text_of(PG_GETARG_DATUM(number)));
}

std::string naming_the_fault(const auto& read_policy) {
  try {
    return read_policy();
  } catch (const guard::policy::InvalidPolicy& error) {
    throw guard::pg::Error(ERRCODE_INVALID_PARAMETER_VALUE, std::string("copilot_guard: ") + error.what());
  }
}

}  // namespace

COPILOT_GUARD_FUNCTION(copilot_guard_effective_policy) {
  return guard::pg::jsonb_datum(
      naming_the_fault([&] { return guard::policy::effective_policy_json(utf8_argument(fcinfo, 0)); }));
}

COPILOT_GUARD_FUNCTION(copilot_guard_merge_policy) {
  return guard::pg::text_datum(naming_the_fault([&] {
    return guard::policy::merge_policy_json(utf8_argument(fcinfo, 0), guard::pg::json_of(PG_GETARG_DATUM(1)));
  }));
}

COPILOT_GUARD_FUNCTION(copilot_guard_fold_canary) {
  return guard::pg::text_datum(guard::pg::transcode_from_utf8(guard::text::fold_for_canary(utf8_argument(fcinfo, 0))));
}

COPILOT_GUARD_FUNCTION(copilot_guard_canaries_changed) {
  if (!CALLED_AS_TRIGGER(fcinfo)) throw std::logic_error("canaries_changed is a trigger function");
  const auto* trigger = reinterpret_cast<const TriggerData*>(fcinfo->context);
  guard::session::change_policy("copilot_guard.canaries",
                                TRIGGER_FIRED_BY_INSERT(trigger->tg_event) ? "canary_added" : "canary_removed");
  return PointerGetDatum(nullptr);
}

COPILOT_GUARD_FUNCTION(copilot_guard_admit) {
  const std::string_view name = PG_ARGISNULL(0) ? "" : guard::pg::text_of(PG_GETARG_DATUM(0));
  if (name != "question" && name != "llm_call") {
    throw guard::pg::Error(ERRCODE_INVALID_PARAMETER_VALUE, "copilot_guard: admit takes 'question' or 'llm_call'");
  }
  const bool question = name == "question";
  const guard::session::Guard* active = guard::session::active_guard();
  const guard::session::GuardPtr caller =
      guard::session::guard_for(active != nullptr ? active->role : GetOuterUserId());
  std::int64_t wait = guard::limits::charge_app_action(
      *caller, question ? guard::limits::AppAction::question : guard::limits::AppAction::llm_call,
      guard::limits::monotonic_now());
  const guard::rules::Violation violation{guard::rules::Rule::rate_limit,
                                          question ? "questions_per_minute" : "llm_calls_per_minute", ""};
  if (wait > 0 && !guard::session::decide_without_error(*caller, violation)) wait = 0;
  return guard::pg::single_row(fcinfo, {BoolGetDatum(wait == 0), Int32GetDatum(static_cast<int32>(wait))});
}
