#include "rules/columns.hpp"

#include <set>

#include "analysis/replaced_uses.hpp"
#include "pg/nodes.hpp"
#include "rules/column_messages.hpp"
#include "rules/tokens.hpp"

namespace copilot_guard::rules {
namespace {

void judge_tokens(analysis::Facts& facts, const analysis::ReplacedUses& uses, const std::string& role,
                  Replacements& replacements, Violations& violations) {
  const auto add_once = [](auto& list, auto element) {
    if (std::ranges::find(list, element) == list.end()) list.push_back(std::move(element));
  };
  for (const auto& [literal, column] : uses.tokens) {
    pg::check_interrupts_and_stack();
    const std::string name = facts.relation(column.relation).qualified_name + "." + column.replacement->column.name;
    Replacements::Token token{name, column.replacement->class_name};
    if (const auto* constant = NODE_AS(Const, literal)) {
      if (auto violation = judge_token(role, token, constant->constvalue, constant->consttype))
        add_once(violations, *violation);
    } else {
      token.parameter = NODE_AS(Param, literal)->paramid;
      add_once(replacements.token_parameters, token);
    }
  }
}

}  // namespace

void judge_columns(analysis::Facts& facts, const Query* query, std::vector<RestrictedColumn> columns,
                   const std::string* role, Verdict& verdict) {
  std::set<const analysis::ColumnLineage*> seen;
  std::erase_if(columns, [&](const RestrictedColumn& one) { return !seen.insert(one.column).second; });
  // A write is refused as such, and has clauses that the analysis does not know.
  const bool may_replace = role != nullptr && query->commandType == CMD_SELECT && verdict.violations.empty();
  const auto is_replaced = [&](const RestrictedColumn& one) {
    return role != nullptr && one.column->treatment() > policy::Treatment::refuse;
  };
  const bool any_replaced = std::ranges::any_of(columns, is_replaced);
  const analysis::ReplacedUses uses =
      may_replace && any_replaced ? analysis::uses_of_replacements(facts, query) : analysis::ReplacedUses{};

  std::vector<Misuse> misuses;
  Replacements replacements{{}, {}, uses.replaced_outputs};
  for (const RestrictedColumn& one : columns) {
    if (!is_replaced(one)) {
      misuses.push_back({one, nullptr, ""});
      continue;
    }
    const analysis::Replacement& replacement = analysis::replacements_of(facts, one.relation_oid).at(one.number() - 1);
    replacements.columns.push_back({one.relation_oid, one.number(), one.qualified_name(), replacement.treatment,
                                    one.column->origins.treated.restriction});
    std::ranges::copy(replacement.mask_calls, std::back_inserter(replacements.mask_calls));
    const auto wrong = uses.wrong.find({one.relation_oid, one.number()});
    if (wrong != uses.wrong.end()) misuses.push_back({one, &replacement, wrong->second});
  }
  const std::string message = misuses.empty() ? "" : message_for(misuses, role != nullptr);
  for (const Misuse& misuse : misuses) {
    verdict.violations.push_back(
        {Rule::restricted_column, misuse.of.qualified_name(), message, misuse.of.column->origins.restricted_by});
  }
  if (!any_replaced) return;
  judge_tokens(facts, uses, *role, replacements, verdict.violations);
  verdict.replacements = std::make_shared<const Replacements>(std::move(replacements));
}

}  // namespace copilot_guard::rules
