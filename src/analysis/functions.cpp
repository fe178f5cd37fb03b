#include "analysis/functions.hpp"

#include "analysis/built_ins.hpp"
#include "analysis/facts.hpp"
#include "analysis/reach.hpp"
#include "analysis/replacements.hpp"
#include "analysis/usage.hpp"
#include "pg/catalog.hpp"
#include "pg/encoding.hpp"
#include "policy/labels.hpp"

extern "C" {
#include "catalog/pg_language.h"
#include "catalog/pg_type.h"
#include "utils/fmgroids.h"
}

namespace copilot_guard::analysis {
namespace {

using policy::Label;
using Role = FunctionProfile::Role;

bool is_our_own(const pg::FunctionFacts& facts) {
  return facts.schema == policy::kOwnSchema && facts.language == ClanguageId;
}

// These are volatile only so that each call counts, or sees the latest catalogs.
bool is_offered_to_guarded_roles(const std::string& name) {
  return name == "admit" || name == "check_query" || name == "scan_text" || name == "screen_question" ||
         name == "frame_untrusted" || name == "schema_prompt" || name == "pin" || name == kOpenLastValueFunction ||
         name == kCheckStatisticsFunction;
}

// For a function with no label and on no list.
Objection objection_to(Oid function, const pg::FunctionFacts& facts) {
  if (is_our_own(facts) && is_offered_to_guarded_roles(facts.name)) return Objection::none;
  if (pg::is_built_in(function)) {
    if (built_in::is_denied_function(facts.name)) return Objection::unnamed_data;
    const bool harmless = !facts.is_volatile || built_in::is_harmless_volatile_function(facts.name);
    return harmless ? Objection::none : Objection::side_effects;
  }
  if (OidIsValid(facts.alias_of)) return objection_to(facts.alias_of, pg::function_facts(facts.alias_of).value());
  if (!facts.is_compiled) {
    if (!facts.trusted_language) return Objection::untrusted_language;
    if (facts.security_definer) return Objection::owners_rights;
    return facts.is_volatile ? Objection::declared_volatile : Objection::none;
  }
  if (built_in::reads_column_by_name(facts.name) || facts.security_definer) return Objection::unnamed_data;
  // Extensions leave the steps of their aggregates and their sampling methods volatile, as nothing ever asks.
  const bool harmless = !facts.is_volatile || facts.takes_internal || built_in::reads_statement_counters(facts.name);
  return harmless ? Objection::none : Objection::side_effects;
}

Objection objection_under(const policy::Policy& policy, Label label, Oid function, const pg::FunctionFacts& facts) {
  const std::string schema = pg::to_utf8(facts.schema);
  const std::string name = pg::to_utf8(facts.name);
  // With it the role could test a guess, so nothing allows it.
  if (is_our_own(facts) && facts.name == "pseudonym") return Objection::unnamed_data;
  if (label == Label::denied || policy.denies_function(schema, name)) return Objection::denied;
  return label != Label::none || policy.allows_function(schema, name) ? Objection::none : objection_to(function, facts);
}

Role role_of(const std::string& built_in_name, const pg::FunctionFacts& facts) {
  if (built_in_name == "current_setting") return Role::reads_setting;
  if (built_in_name == "set_config") return Role::writes_setting;
  if (is_our_own(facts) && (facts.name == kTokenFunction || facts.name == kMaskFunction)) return Role::replaces_column;
  if (is_our_own(facts) && facts.name == "pin") return Role::pins;
  const bool reads_schema = facts.name == "check_query" || facts.name == "schema_prompt";
  return is_our_own(facts) && reads_schema ? Role::describes_catalog : Role::ordinary;
}

void take_objection(FunctionProfile& profile, Objection objection, const FunctionProfile& culprit) {
  if (profile.objection != Objection::none || objection == Objection::none) return;
  profile.objection = objection;
  profile.culprit = culprit.culprit;
  profile.culprit_in_schema = culprit.culprit_in_schema;
}

}  // namespace

FunctionProfile profile_function(Facts& facts, Oid function) {
  const pg::ScratchMemory scratch;
  facts.depend_on(key_of(Subject::function, pg::function_hash(function)));
  const auto stated = pg::function_facts(function);
  if (!stated) return missing_function();
  facts.depend_on(key_of(Subject::schema, pg::schema_hash(stated->schema_oid)));
  const Label label = policy::function_label(function);
  const std::string known_as = built_in_name(function);

  FunctionProfile profile;
  profile.culprit_in_schema = profile.name = stated->schema + "." + stated->name;
  profile.culprit = stated->name;
  profile.objection = objection_under(facts.policy, label, function, *stated);
  profile.role = role_of(known_as, *stated);
  profile.is_user_function = !pg::is_built_in(function) && !is_our_own(*stated);
  profile.is_volatile = stated->is_volatile;
  profile.is_immutable = stated->is_immutable;
  profile.returns_set = stated->returns_set;
  profile.security_definer = stated->security_definer;
  profile.trusted = label == Label::trusted;
  profile.has_body = !stated->is_compiled;
  profile.is_plain_sql = stated->language == SQLlanguageId && !stated->security_definer && !pg::is_built_in(function);
  profile.is_event_trigger = stated->result_type == EVENT_TRIGGEROID;
  if (!profile.has_body) {
    const std::string& name = known_as.empty() ? stated->name : known_as;
    profile.is_judged_as_written = built_in::is_judged_as_written(name);
    if (!profile.trusted) profile.use_instead = built_in::view_over_secret_function(name);
  }
  if (profile.is_plain_sql) profile.mentions = mentions_of(function);
  if (pg::is_built_in(function)) {
    profile.is_ordinary_built_in = profile.objection == Objection::none && profile.role == Role::ordinary &&
                                   !profile.is_judged_as_written && function != F_PG_SHOW_ALL_SETTINGS;
    return profile;
  }

  for (const Oid step : stated->aggregate_steps)
    take_objection(profile, facts.function(step).objection, facts.function(step));
  // The planner fills in defaults, so they are in no tree that the rules see.
  for (const Call& call : usage_of_expression(pg::argument_defaults(function), InvalidOid).calls) {
    profile.default_calls.push_back(call.function);
    if (!facts.function(call.function).is_judged_as_written) continue;
    take_objection(profile, Objection::unnamed_data, facts.function(call.function));
  }
  return profile;
}

const FunctionProfile& missing_function() {
  static const FunctionProfile missing = [] {
    FunctionProfile profile;
    profile.objection = Objection::dropped;
    return profile;
  }();
  return missing;
}

std::string built_in_name(Oid function) {
  auto facts = pg::function_facts(function);
  if (facts && !pg::is_built_in(function)) {
    facts = OidIsValid(facts->alias_of) ? pg::function_facts(facts->alias_of) : std::nullopt;
  }
  return facts ? facts->name : "";
}

Oid own_function(const char* name) {
  for (const Oid function : pg::user_functions_named(name)) {
    if (const auto facts = pg::function_facts(function); facts && is_our_own(*facts)) return function;
  }
  return InvalidOid;
}

}  // namespace copilot_guard::analysis
