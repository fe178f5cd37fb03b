// Functions as they are called. This catches what is in no judged tree: inlined bodies, defaults, domain checks, row
// security policies, operator classes and fast-path calls.
#include "rules/functions.hpp"

#include "analysis/reach.hpp"
#include "hooks/hooks.hpp"
#include "hooks/steps.hpp"
#include "limits/read_only.hpp"
#include "limits/setting_flags.hpp"
#include "session/decide.hpp"
#include "session/discretion.hpp"
#include "session/examine.hpp"
#include "session/plans.hpp"

extern "C" {
#include "catalog/objectaccess.h"
#include "tcop/tcopprot.h"
#include "utils/fmgroids.h"
}

namespace copilot_guard::hooks {
namespace {

using analysis::FunctionProfile;
using analysis::Objection;
using session::calls;
using session::current;
using session::Guard;
using session::statement;

object_access_hook_type previous_access_hook;
needs_fmgr_hook_type previous_needs_hook;
fmgr_hook_type previous_call_hook;

bool is_objected_to(Oid function, const FunctionProfile& profile) {
  return profile.objection != Objection::none &&
         !(profile.objects_to_declaration() && session::is_called_by_policy(function, profile));
}

void judge_execution(Oid function) {
  const bool inside_statement = current.guard && session::nested();
  const Guard* guard = inside_statement ? current.guard.get() : session::active_guard();
  if (!guard) return;
  if (statement.settings_level != 0) judge_neighbours_settings();
  analysis::Facts facts(guard->knowledge);
  const FunctionProfile& profile = facts.function(function);
  if (!inside_statement) {
    limits::note_earlier_writes();
    if (debug_query_string == nullptr && MyBackendType == B_BACKEND) {
      session::decide(*guard, rules::Violation{rules::Rule::function_not_allowed, profile.name,
                                               "fast-path function calls are not allowed; send a SELECT query"});
    }
  }
  if (profile.is_plain_sql) statement.announced_call = function;
  if (guard->dry_run != nullptr)
    guard->dry_run->calls.push_back(
        {function, session::is_called_by_policy(function, profile), session::is_called_by_owner(function)});
  if (is_objected_to(function, profile)) session::decide(*guard, rules::judge_function(profile));
  if (function == F_PG_SHOW_ALL_SETTINGS && guard->mode == session::Mode::enforce) {
    limits::keep_secrets_from_show_all(guard->policy());
  }
}

// Nearly all calls are of a few operators, inside a statement, and need no more than this.
bool is_plainly_allowed(Oid function) {
  return statement.depth > 0 && statement.settings_level == 0 && current.guard &&
         current.guard->knowledge->is_known_ordinary(function);
}

EVERY_STATEMENT void on_object_access(ObjectAccessType access, Oid catalog, Oid object, int column, void* argument) {
  if (access == OAT_FUNCTION_EXECUTE && !is_plainly_allowed(object)) {
    if (object == F_SET_CONFIG) session::current.calls_set_config = true;
    if (!session::plainly_unguarded()) pg::enter([=] { judge_execution(object); });
  } else if (access <= OAT_POST_ALTER) {
    note_catalog_change(access, catalog, object, column);
  }
  if (previous_access_hook != nullptr) previous_access_hook(access, catalog, object, column, argument);
}

// An inlined scalar body reads no table, and each call in it is judged when the executor prepares it.
bool may_be_inlined(analysis::Facts& facts, Oid function, const FunctionProfile& profile) {
  if (profile.returns_set) return function == statement.being_inlined;
  const bool is_harmless =
      !profile.trusted && !is_objected_to(function, profile) && analysis::is_judged_when_inlined(facts, profile);
  // The server also inlines these for its own caches, which other roles go on to use.
  if (profile.is_immutable) {
    if (!is_harmless) current.plans.relation_cache_differs = true;
    return is_harmless;
  }
  // After a change, the server may be holding another version of the body than the one just judged.
  return is_harmless && statement.is_being_planned && !current.functions_changed;
}

// The server asks before it calls a function and before it inlines one. A yes rules out inlining.
bool needs_call_hook(Oid function) {
  if (previous_needs_hook != nullptr && previous_needs_hook(function)) return true;
  if (!current.guard || pg::is_built_in(function)) return false;
  return pg::enter([&] {
    const bool is_call = std::exchange(statement.announced_call, InvalidOid) == function;
    const session::GuardPtr guard = current.guard;
    analysis::Facts facts(guard->knowledge);
    const FunctionProfile& profile = facts.function(function);
    if (profile.is_plain_sql && !is_call) return !may_be_inlined(facts, function, profile);
    return profile.has_body || profile.trusted || profile.objection == Objection::dropped;
  });
}

struct CallEffects {
  bool guarded = false;
  bool trusted = false;
  bool policy_helper = false;
  bool owners_helper = false;
  bool event_trigger = false;
};

CallEffects judge_call(Oid function) {
  const session::Guard* guard = session::active_guard();
  if (!guard) return {};
  analysis::Facts facts(guard->knowledge);
  const FunctionProfile& profile = facts.function(function);
  // A login trigger is the administrator's work.
  if (profile.is_event_trigger && !session::nested()) return {.event_trigger = true};
  limits::note_earlier_writes();
  if (is_objected_to(function, profile)) session::decide(*guard, rules::judge_function(profile));
  if (guard->dry_run != nullptr) {
    throw pg::Error(session::kDryRunStopsAtCall,
                    "function " + profile.name + ": the server would run it to plan the query");
  }
  if (profile.is_immutable) statement.folded_a_call = true;
  const bool for_policy = session::is_called_by_policy(function, profile);
  return {.guarded = profile.has_body || profile.trusted,
          .trusted = session::gets_trust(profile, for_policy),
          .policy_helper = for_policy,
          .owners_helper = session::is_called_by_owner(function)};
}

void begin_call(FmgrInfo* function, Datum* state) {
  // No end or abort event follows an error here, so nothing is changed until nothing can fail.
  const CallEffects effects =
      session::plainly_unguarded() ? CallEffects{} : pg::enter([&] { return judge_call(function->fn_oid); });
  if (previous_call_hook != nullptr) previous_call_hook(FHET_START, function, state);
  ++calls.count;
  if (effects.guarded && calls.guarded == 0) calls.guarded = calls.count;
  if (effects.trusted && calls.trusted == 0) calls.trusted = calls.count;
  if (effects.policy_helper && calls.policy_helper == 0) calls.policy_helper = calls.count;
  if (effects.owners_helper && calls.owners_helper == 0) calls.owners_helper = calls.count;
  if (effects.event_trigger && calls.event_trigger == 0) calls.event_trigger = calls.count;
}

void on_call(FmgrHookEventType event, FmgrInfo* function, Datum* state) {
  if (event == FHET_START) return begin_call(function, state);
  const bool ends_trust = calls.trusted == calls.count;
  const bool ends_privilege = ends_trust || calls.policy_helper == calls.count || calls.owners_helper == calls.count;
  for (int* began_at :
       {&calls.guarded, &calls.trusted, &calls.policy_helper, &calls.owners_helper, &calls.event_trigger}) {
    if (*began_at == calls.count) *began_at = 0;
  }
  --calls.count;
  if (ends_privilege) pg::enter(session::end_privileged_call);
  if (previous_call_hook != nullptr) previous_call_hook(event, function, state);
  if (event == FHET_ABORT && ends_trust && current.guard && current.guard->intervenes())
    session::rethrow_without_values();
}

}  // namespace

void install_function_hooks() {
  previous_access_hook = std::exchange(object_access_hook, on_object_access);
  previous_needs_hook = std::exchange(needs_fmgr_hook, needs_call_hook);
  previous_call_hook = std::exchange(fmgr_hook, on_call);
}

}  // namespace copilot_guard::hooks
