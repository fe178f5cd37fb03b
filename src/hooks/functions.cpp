// Functions as they are called. This catches what is in no judged tree: domain checks, row security policies, operator
// classes and fast-path calls.
#include "events/report.hpp"
#include "hooks/statement.hpp"
#include "limits/read_only.hpp"
#include "limits/setting_flags.hpp"
#include "pg/catalog.hpp"

extern "C" {
#include "catalog/objectaccess.h"
#include "tcop/tcopprot.h"
#include "utils/fmgroids.h"
}

namespace copilot_guard::hooks {
namespace {

using policy::session;

object_access_hook_type previous_access_hook;
needs_fmgr_hook_type previous_needs_hook;
fmgr_hook_type previous_call_hook;

const rules::FunctionProfile& profile_of(const policy::Guard& guard, Oid function) {
  return rules::Judge::of(guard.policy).functions().profile(function);
}

void judge_execution(Oid function) {
  const bool inside_statement = session.guard && session.nested();
  const policy::GuardPtr refreshed = inside_statement ? nullptr : policy::active_guard();
  if (!inside_statement && !refreshed) return;
  const policy::Guard& guard = *session.guard;
  if (!inside_statement) {
    limits::note_earlier_writes();
    if (debug_query_string == nullptr && MyBackendType == B_BACKEND) {
      events::report(guard, rules::Violation{rules::Rule::function_not_allowed, profile_of(guard, function).name,
                                             "fast-path function calls are not allowed; send a SELECT query"});
    }
  }
  if (guard.dry_run != nullptr) guard.dry_run->functions.push_back(function);
  events::report(guard, profile_of(guard, function).refusal);
  if (function == F_PG_SHOW_ALL_SETTINGS && !guard.policy->observe && guard.dry_run == nullptr) {
    limits::keep_secrets_from_show_all(*guard.policy);
  }
}

void on_object_access(ObjectAccessType access, Oid catalog, Oid object, int column, void* argument) {
  if (access == OAT_FUNCTION_EXECUTE) {
    if (object == F_SET_CONFIG) query_calls_set_config = true;
    if (!policy::plainly_unguarded()) pg::enter([=] { judge_execution(object); });
  }
  if (previous_access_hook != nullptr) previous_access_hook(access, catalog, object, column, argument);
}

// Saying yes also stops the planner from inlining a SQL function, whose body would then reach no hook.
bool needs_call_hook(Oid function) {
  if (previous_needs_hook != nullptr && previous_needs_hook(function)) return true;
  if (!session.guard || pg::is_built_in(function)) return false;
  return pg::enter([&] {
    // The server also asks while it rebuilds its caches, which any catalog read of the judge's can set off.
    rules::Judge* judge = rules::Judge::if_fresh(session.guard->policy);
    rules::FunctionRules uncached(*session.guard->policy);
    const rules::FunctionProfile& profile = (judge != nullptr ? judge->functions() : uncached).profile(function);
    return profile.has_body || profile.trusted;
  });
}

struct CallEffects {
  bool guarded = false;
  bool trusted = false;
  bool event_trigger = false;
};

CallEffects judge_call(Oid function) {
  const policy::GuardPtr guard = policy::active_guard();
  if (!guard) return {};
  const rules::FunctionProfile& profile = profile_of(*guard, function);
  // A login trigger is the administrator's work.
  if (profile.is_event_trigger && !session.nested()) return {.event_trigger = true};
  limits::note_earlier_writes();
  events::report(*guard, profile.refusal);
  if (guard->dry_run != nullptr) {
    throw pg::Error(policy::kDryRunStopsAtCall,
                    "function " + profile.name + ": the server would run it to plan the query");
  }
  return {.guarded = profile.has_body || profile.trusted, .trusted = profile.trusted};
}

void on_call(FmgrHookEventType event, FmgrInfo* function, Datum* state) {
  if (event == FHET_START) {
    // No end or abort event follows an error here, so nothing is changed until nothing can fail.
    const CallEffects effects =
        policy::plainly_unguarded() ? CallEffects{} : pg::enter([&] { return judge_call(function->fn_oid); });
    if (previous_call_hook != nullptr) previous_call_hook(event, function, state);
    ++session.calls;
    if (effects.guarded && session.guarded_call == 0) session.guarded_call = session.calls;
    if (effects.trusted && session.trusted_call == 0) session.trusted_call = session.calls;
    if (effects.event_trigger && session.event_trigger_call == 0) session.event_trigger_call = session.calls;
    return;
  }
  for (int* began_at : {&session.guarded_call, &session.trusted_call, &session.event_trigger_call}) {
    if (*began_at == session.calls) *began_at = 0;
  }
  --session.calls;
  if (previous_call_hook != nullptr) previous_call_hook(event, function, state);
}

}  // namespace

void install_function_hooks() {
  previous_access_hook = std::exchange(object_access_hook, on_object_access);
  previous_needs_hook = std::exchange(needs_fmgr_hook, needs_call_hook);
  previous_call_hook = std::exchange(fmgr_hook, on_call);
}

}  // namespace copilot_guard::hooks
