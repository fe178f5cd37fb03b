#include "analysis/reach.hpp"

#include <algorithm>

#include "analysis/built_ins.hpp"
#include "analysis/facts.hpp"
#include "analysis/usage.hpp"
#include "pg/catalog.hpp"
#include "pg/nodes.hpp"
#include "pg/tokens.hpp"
#include "policy/names.hpp"

namespace copilot_guard::analysis {
namespace {

void add_usage(const Usage& usage, Mentions& mentions) {
  for (const Call& call : usage.calls) mentions.functions.push_back(call.function);
  mentions.relations.insert(mentions.relations.end(), usage.relations.begin(), usage.relations.end());
  mentions.complete = mentions.complete && !usage.has_unknown_node;
}

void add_stored_tree(const Node* tree, Mentions& mentions) {
  if (const auto* query = NODE_AS(Query, tree)) return add_usage(usage_of_statement(query), mentions);
  for (const auto* statement : pg::each<Node>(NODE_AS(List, tree))) add_stored_tree(statement, mentions);
}

void add_source(Oid function, Mentions& mentions) {
  std::set<std::string> words;
  const bool whole = pg::for_each_token(pg::function_source(function).c_str(), [&](const pg::Token& token) {
    const std::string_view word = token.word.empty() ? token.text : token.word;
    if (!word.empty() && word.size() < NAMEDATALEN) words.emplace(word == "!=" ? "<>" : word);
    return word != pg::Token::kEscapedWord;
  });
  mentions.words.assign(words.begin(), words.end());
  mentions.complete = mentions.complete && whole;
}

std::vector<Oid> functions_in(const Mentions& mentions) {
  std::vector<Oid> functions = mentions.functions;
  for (const std::string& word : mentions.words) {
    for (const Oid function : pg::user_functions_named(word)) functions.push_back(function);
  }
  return functions;
}

void add_tables_in_source(const Mentions& mentions, TablesRead& tables) {
  const auto has = [&](const char* word) { return std::ranges::binary_search(mentions.words, std::string(word)); };
  const bool has_from_clause = has("from") || has("table") || has("returning");
  if (has("execute") || has("fetch")) tables.unnamed = true;
  for (const std::string& word : mentions.words) {
    const bool names_catalog = word.starts_with("pg_") && word != "pg_catalog";
    if (built_in::function_reads_tables(word) || (has_from_clause && names_catalog)) tables.unnamed = true;
    if (!has_from_clause) continue;
    for (const Oid relation : pg::user_relations_named(word)) tables.relations.insert(relation);
  }
  // What it returned earlier may have come from a restricted table or column that has since been dropped or renamed.
  if (!has_from_clause || tables.unnamed) return;
  tables.unnamed = std::ranges::any_of(
      policy::remembered_within({}), [&](const policy::NamedLabel& entry) { return has(entry.name.relation.c_str()); });
}

// Returns the functions that it may call.
std::vector<Oid> add_own_tables(Oid function, TablesRead& tables) {
  const pg::ScratchMemory scratch;
  if (const std::string name = built_in_name(function); !name.empty()) {
    tables.unnamed = tables.unnamed || built_in::function_reads_tables(name);
    return {};
  }
  const auto facts = pg::function_facts(function);
  const Mentions mentions = mentions_of(function);
  if (!facts || !mentions.complete) tables.unnamed = true;
  if (!facts) return {};
  // The shape of crosstab, dblink and their kin.
  const bool runs_queries = (facts->returns_set && !facts->is_immutable) || built_in::reads_column_by_name(facts->name);
  if (facts->is_compiled && runs_queries) tables.unnamed = true;
  tables.relations.insert(mentions.relations.begin(), mentions.relations.end());
  add_tables_in_source(mentions, tables);

  std::vector<Oid> callees = functions_in(mentions);
  callees.insert(callees.end(), facts->aggregate_steps.begin(), facts->aggregate_steps.end());
  // Text can reach a cast without naming it.
  for (const Oid cast : mentions.words.empty() ? std::vector<Oid>{} : pg::user_cast_functions())
    callees.push_back(cast);
  return callees;
}

bool may_be_inlined(const FunctionProfile& function) {
  return function.is_plain_sql && !function.returns_set && !function.trusted;
}

// What a plan calls on a function's behalf: its inlined body and its defaults, or the steps of an aggregate.
std::vector<Oid> implied_calls(Oid called, const FunctionProfile& function) {
  if (may_be_inlined(function)) return functions_in(function.mentions);
  if (function.has_body || !function.default_calls.empty()) return function.default_calls;
  const pg::ScratchMemory scratch;
  const auto stated = pg::function_facts(called);
  return stated ? stated->aggregate_steps : std::vector<Oid>{};
}

void add_implied_calls(Facts& facts, std::set<Oid>& functions) {
  for (std::vector<Oid> pending(functions.begin(), functions.end()); !pending.empty();) {
    pg::check_interrupts_and_stack();
    const Oid next = pending.back();
    pending.pop_back();
    for (const Oid callee : implied_calls(next, facts.function(next))) {
      if (!pg::is_built_in(callee) && functions.insert(callee).second) pending.push_back(callee);
    }
  }
}

}  // namespace

Mentions mentions_of(Oid function) {
  const pg::ScratchMemory scratch;
  Mentions mentions;
  add_usage(usage_of_expression(pg::argument_defaults(function), InvalidOid), mentions);
  const auto facts = pg::function_facts(function);
  if (facts && facts->is_compiled) return mentions;
  if (const Node* tree = pg::function_tree(function)) {
    add_stored_tree(tree, mentions);
  } else if (facts && pg::is_sql_or_plpgsql(facts->language)) {
    add_source(function, mentions);
  } else {
    mentions.complete = false;
  }
  return mentions;
}

bool is_judged_when_inlined(Facts& facts, const FunctionProfile& function) {
  const Mentions& body = function.mentions;
  return body.complete && std::ranges::none_of(body.words, built_in::is_judged_as_written) &&
         std::ranges::none_of(functions_in(body),
                              [&](Oid callee) { return facts.function(callee).is_judged_as_written; });
}

void add_user_calls_of(const Node* node, std::set<Oid>& functions) {
  const auto note = [&](Oid function) {
    if (!pg::is_built_in(function)) functions.insert(function);
  };
  pg::for_each_call_of(node, note);
  if (const auto* cast = NODE_AS(CoerceToDomain, node)) {
    for (const Node* check : pg::domain_checks(cast->resulttype)) {
      for (const Call& call : usage_of_expression(check, InvalidOid).calls) note(call.function);
    }
  }
}

std::vector<Oid> called_only_by(Facts& facts, std::set<Oid> part, std::set<Oid> rest) {
  std::vector<Oid> functions;
  if (part.empty()) return functions;
  add_implied_calls(facts, part);
  add_implied_calls(facts, rest);
  // Inlined text can reach a cast without naming it.
  if (std::ranges::any_of(rest, [&](Oid called) {
        const FunctionProfile& function = facts.function(called);
        return may_be_inlined(function) && !function.mentions.words.empty();
      })) {
    for (const Oid cast : pg::user_cast_functions()) rest.insert(cast);
    add_implied_calls(facts, rest);
  }
  std::ranges::set_difference(part, rest, std::back_inserter(functions));
  return functions;
}

TablesRead tables_read_by(Facts& facts, Oid function) {
  TablesRead tables;
  std::set<Oid> seen;
  for (std::vector<Oid> pending{function}; !pending.empty() && !tables.unnamed;) {
    pg::check_interrupts_and_stack();
    const Oid next = pending.back();
    pending.pop_back();
    if (!seen.insert(next).second || facts.function(next).trusted) continue;
    for (const Oid callee : add_own_tables(next, tables)) pending.push_back(callee);
  }
  return tables;
}

}  // namespace copilot_guard::analysis
