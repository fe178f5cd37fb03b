#include "rules/functions.hpp"

#include <algorithm>
#include <set>

#include "pg/catalog.hpp"
#include "pg/encoding.hpp"
#include "pg/nodes.hpp"
#include "pg/tokens.hpp"
#include "policy/labels.hpp"
#include "rules/built_ins.hpp"
#include "rules/usage.hpp"

extern "C" {
#include "catalog/pg_language.h"
#include "catalog/pg_type.h"
}

namespace copilot_guard::rules {
namespace {

using policy::Label;
using Role = FunctionProfile::Role;

bool is_compiled(const pg::FunctionFacts& facts) {
  return facts.language == ClanguageId || facts.language == INTERNALlanguageId;
}

bool is_our_own(const pg::FunctionFacts& facts) {
  return facts.schema == policy::kOwnSchema && facts.language == ClanguageId;
}

// These are volatile only so that each call counts, or sees the latest catalogs.
bool is_offered_to_guarded_roles(const std::string& name) {
  return name == "admit" || name == "check_query" || name == "scan_text" || name == "screen_question" ||
         name == "frame_untrusted" || name == "schema_prompt";
}

// The name under which the server's own lists know the function, or nothing for a user's.
std::string built_in_name(Oid function, const pg::FunctionFacts& facts) {
  if (pg::is_built_in(function)) return facts.name;
  return OidIsValid(facts.alias_of) ? pg::function_facts(facts.alias_of).value().name : "";
}

// Why a function with no label and on no list may not be called, or null.
const char* objection_to(Oid function, const pg::FunctionFacts& facts) {
  constexpr const char* kSideEffects = "it can have side effects";
  constexpr const char* kUnnamedData = "it reaches data or state that the query does not name";
  if (is_our_own(facts) && is_offered_to_guarded_roles(facts.name)) return nullptr;
  if (pg::is_built_in(function)) {
    if (built_in::is_denied_function(facts.name)) return kUnnamedData;
    return facts.is_volatile && !built_in::is_harmless_volatile_function(facts.name) ? kSideEffects : nullptr;
  }
  if (OidIsValid(facts.alias_of)) return objection_to(facts.alias_of, pg::function_facts(facts.alias_of).value());
  if (is_compiled(facts) && built_in::reads_column_by_name(facts.name)) return kUnnamedData;
  if (facts.security_definer) return "it runs with its owner's rights";
  if (!facts.trusted_language && !is_compiled(facts)) return "it is written in an untrusted language";
  // Extensions leave the steps of their aggregates and their sampling methods volatile, as nothing ever asks.
  return facts.is_volatile && !(is_compiled(facts) && facts.takes_internal) ? kSideEffects : nullptr;
}

Role role_of(Oid function, const pg::FunctionFacts& facts) {
  const std::string name = built_in_name(function, facts);
  if (name == "current_setting") return Role::reads_setting;
  if (name == "set_config") return Role::writes_setting;
  const bool reads_schema = facts.name == "check_query" || facts.name == "schema_prompt";
  return is_our_own(facts) && reads_schema ? Role::describes_catalog : Role::ordinary;
}

// A body kept as text is not resolved until it runs, so any word that could name a table or a function counts, and so
// does any cast.
bool source_names_table(Oid function, std::vector<Oid>& callees) {
  std::set<std::string> words;
  const bool whole = pg::for_each_token(pg::function_source(function).c_str(), [&](const pg::Token& token) {
    const std::string_view word = token.word.empty() ? token.text : token.word;
    if (!word.empty() && word.size() < NAMEDATALEN) words.emplace(word == "!=" ? "<>" : word);
    return true;
  });
  if (!whole || words.contains("execute") || words.contains("fetch")) return true;
  const bool has_from_clause = words.contains("from") || words.contains("table") || words.contains("returning");
  for (const std::string& word : words) {
    const bool names_catalog = word.starts_with("pg_") && word != "pg_catalog";
    if (built_in::function_reads_tables(word) ||
        (has_from_clause && (names_catalog || pg::user_relation_is_named(word))))
      return true;
    for (const Oid callee : pg::user_functions_named(word)) callees.push_back(callee);
  }
  for (const Oid callee : pg::user_cast_functions()) callees.push_back(callee);
  return false;
}

bool tree_names_table(const Node* tree, std::vector<Oid>& callees) {
  if (const auto* query = NODE_AS(Query, tree)) {
    const Usage usage = usage_of_statement(query);
    for (const Call& call : usage.calls) callees.push_back(call.function);
    return !usage.relations.empty() || usage.has_unknown_node;
  }
  for (const auto* statement : pg::each<Node>(NODE_AS(List, tree))) {
    if (tree_names_table(statement, callees)) return true;
  }
  return false;
}

bool itself_reads_tables(Oid function, std::vector<Oid>& callees) {
  const pg::ScratchMemory scratch;
  const auto facts = pg::function_facts(function);
  if (!facts) return true;
  if (const std::string name = built_in_name(function, *facts); !name.empty()) {
    return built_in::function_reads_tables(name);
  }
  callees.insert(callees.end(), facts->aggregate_steps.begin(), facts->aggregate_steps.end());
  for (const Call& call : usage_of_expression(pg::argument_defaults(function), InvalidOid).calls)
    callees.push_back(call.function);
  // The shape of crosstab, dblink and their kin.
  if (is_compiled(*facts))
    return (facts->returns_set && !facts->is_immutable) || built_in::reads_column_by_name(facts->name);
  if (const Node* tree = pg::function_tree(function)) return tree_names_table(tree, callees);
  return !pg::is_sql_or_plpgsql(facts->language) || source_names_table(function, callees);
}

}  // namespace

const FunctionProfile& FunctionRules::learn(Oid function) {
  return profiles_.emplace(function, build_profile(function)).first->second;
}

FunctionProfile FunctionRules::build_profile(Oid function) {
  const pg::ScratchMemory scratch;
  FunctionProfile built;
  const auto facts = pg::function_facts(function);
  if (!facts) {
    built.refusal = {Rule::function_not_allowed, "", "a function of the query was just dropped; send the query again"};
    return built;
  }
  const Label label = policy::function_label(function);
  const std::string schema = pg::to_utf8(facts->schema);
  const std::string name = pg::to_utf8(facts->name);
  built.name = facts->schema + "." + facts->name;
  built.role = role_of(function, *facts);
  built.is_user_function = !pg::is_built_in(function) && !is_our_own(*facts);
  built.is_volatile = facts->is_volatile;
  built.trusted = label == Label::trusted;
  built.has_body = !is_compiled(*facts);
  built.is_event_trigger = facts->result_type == EVENT_TRIGGEROID;
  if (!built.has_body && !built.trusted) {
    built.use_instead = built_in::view_over_secret_function(
        OidIsValid(facts->alias_of) ? built_in_name(function, *facts) : facts->name);
  }

  const char* objection = nullptr;
  if (label == Label::denied || policy_.denies_function(schema, name)) {
    objection = "the policy denies it";
  } else if (label == Label::none && !policy_.allows_function(schema, name)) {
    objection = objection_to(function, *facts);
  }
  if (objection != nullptr) {
    built.refusal = {Rule::function_not_allowed, built.name,
                     "function " + in_quotes(facts->name) + " is not allowed, because " + objection +
                         "; rewrite the query without it"};
  }
  for (const Oid step : facts->aggregate_steps) {
    if (!built.refusal) built.refusal = profile(step).refusal;
  }
  return built;
}

bool FunctionRules::may_read_tables(Oid function) {
  std::set<Oid> seen;
  for (std::vector<Oid> pending{function}; !pending.empty();) {
    pg::check_interrupts_and_stack();
    const Oid next = pending.back();
    pending.pop_back();
    // What a trusted function returns, a superuser has released.
    if (seen.insert(next).second && !profile(next).trusted && itself_reads_tables(next, pending)) return true;
  }
  return false;
}

}  // namespace copilot_guard::rules
