// The SQL functions that build a prompt under a role's policy.
#include "text/prompt.hpp"

#include <algorithm>

#include "api/as_role.hpp"
#include "api/schema_prompt.hpp"
#include "api/text_values.hpp"
#include "pg/transcode.hpp"
#include "session/decide.hpp"
#include "session/guard.hpp"
#include "text/canary.hpp"
#include "text/schema_budget.hpp"

namespace copilot_guard::api {
namespace {

void check_category(const std::string& category) {
  const std::string folded = text::fold_for_canary(category);
  if (folded.empty()) return;
  const session::Guard* guard = session::active_guard();
  const session::GuardPtr caller = session::guard_for(guard != nullptr ? guard->role : GetUserId());
  for (const std::string& blocked : caller->policy().blocked_categories) {
    if (text::fold_for_canary(blocked) != folded) continue;
    const std::string name = pg::transcode_from_utf8(blocked);
    const rules::Violation violation{
        rules::Rule::sensitive_content, name,
        "content of category " + rules::in_quotes(name) + " may not go into a prompt; answer without it"};
    if (guard) return session::decide(*guard, violation);
    session::refuse_unguarded(violation);
  }
}

Datum schema_prompt_within(FunctionCallInfo fcinfo, std::size_t max_length) {
  if (PG_ARGISNULL(0)) PG_RETURN_NULL();
  std::optional<std::vector<Oid>> chosen;
  if (!PG_ARGISNULL(1)) {
    chosen.emplace();
    for (const Datum relation : array_argument(fcinfo, 1, "relations", max_prompt_relations)) {
      chosen->push_back(DatumGetObjectId(relation));
    }
  }
  return text_result(schema_prompt(PG_GETARG_OID(0), chosen, max_length));
}

}  // namespace

COPILOT_GUARD_FUNCTION(copilot_guard_frame_untrusted) {
  check_category(text_argument(fcinfo, 2, "category"));
  if (PG_ARGISNULL(0)) PG_RETURN_NULL();
  const std::string source = PG_ARGISNULL(1) ? "unknown" : text_argument(fcinfo, 1, "source");
  const text::Frame frame = text::frame_untrusted(text_argument(fcinfo, 0), source, storable_in_database());
  record_injections(frame.injections);
  return text_result(frame.text);
}

COPILOT_GUARD_FUNCTION(copilot_guard_system_prompt) {
  require_right_to_become(PG_GETARG_OID(0));
  const session::GuardPtr guard = session::guard_for(PG_GETARG_OID(0));
  const policy::Policy& policy = guard->policy();
  text::PromptLimits limits{.max_rows = policy.max_rows,
                            .truncates = policy.truncate_at_row_cap,
                            .max_result_bytes = policy.max_result_bytes,
                            .max_runtime_ms = policy.max_runtime_ms,
                            .max_estimated_rows = policy.max_estimated_rows,
                            .queries_per_minute = policy.queries_per_minute,
                            .rows_per_hour = policy.rows_per_hour};
  if (const policy::Limit& shared = policy.role_queries_per_minute) {
    limits.queries_per_minute = std::min(*shared, limits.queries_per_minute.value_or(*shared));
  }
  const auto has = [&](policy::Treatment treatment) {
    return policy.on_restricted == treatment ||
           std::ranges::any_of(policy.classes, [&](const auto& entry) { return entry.second == treatment; });
  };
  limits.hides = has(policy::Treatment::hide);
  limits.has_pseudonyms = has(policy::Treatment::pseudonym);
  limits.has_masks = has(policy::Treatment::mask);
  return text_result(text::system_prompt(limits));
}

COPILOT_GUARD_FUNCTION(copilot_guard_schema_prompt) {
  return schema_prompt_within(fcinfo, SIZE_MAX);
}

COPILOT_GUARD_FUNCTION(copilot_guard_schema_prompt_within) {
  require_right_to_call_first_form(fcinfo, "pg_catalog.regrole, pg_catalog.regclass[]");
  if (PG_ARGISNULL(2)) return schema_prompt_within(fcinfo, SIZE_MAX);
  if (PG_GETARG_INT32(2) < text::SchemaBudget::least_length) {
    throw pg::Error(ERRCODE_INVALID_PARAMETER_VALUE,
                    "copilot_guard: max_length must be at least " + std::to_string(text::SchemaBudget::least_length));
  }
  return schema_prompt_within(fcinfo, PG_GETARG_INT32(2));
}

}  // namespace copilot_guard::api
