// A guess, a stale token or a miscopied one must not be answered with "no rows".
#pragma once

#include <optional>
#include <string_view>

#include "rules/verdict.hpp"

namespace copilot_guard::rules {

// `value` is a string or an array of strings, and is not null.
std::optional<Violation> judge_token(std::string_view role, const Replacements::Token& use, Datum value, Oid type);

}  // namespace copilot_guard::rules
