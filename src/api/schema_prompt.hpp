#pragma once

#include <optional>
#include <string>
#include <vector>

#include "pg/server.hpp"

namespace copilot_guard::api {

inline constexpr std::size_t max_prompt_relations = 10'000;

// DDL in UTF-8 of what the role may read, among the chosen relations or else in the whole database. It has at most
// `max_length` characters.
std::string schema_prompt(Oid role, const std::optional<std::vector<Oid>>& chosen, std::size_t max_length);

}  // namespace copilot_guard::api
