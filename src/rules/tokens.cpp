#include "rules/tokens.hpp"

#include <algorithm>

#include "pg/datum.hpp"
#include "policy/tokens.hpp"

namespace copilot_guard::rules {

std::optional<Violation> judge_token(std::string_view role, const Replacements::Token& use, Datum value, Oid type) {
  const policy::Tokens tokens(role, use.class_name);
  if (std::ranges::all_of(pg::strings_in(value, type), [&](std::string_view text) { return tokens.is_valid(text); }))
    return std::nullopt;
  return Violation{Rule::restricted_column,
                   use.column,
                   "column " + in_quotes(use.column.substr(use.column.rfind('.') + 1)) +
                       " is a pseudonym, and what it is compared with is not one of its tokens; copy a token (p_...) "
                       "exactly from the question or from an earlier result, or filter on other columns",
                   {use.column}};
}

}  // namespace copilot_guard::rules
