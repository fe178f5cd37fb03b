// The config's `assume` list: conditions that the real data obey, and that the schema does not state.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "cli/config.hpp"
#include "cli/vary/schema.hpp"

namespace copilot_guard::cli::vary {

struct Assumption {
  std::string condition;             // in brackets
  std::optional<std::size_t> table;  // if it speaks of each row of one
  std::set<std::size_t> reads;
};

// The server says what each speaks of. Throws SetupError for one that is invalid, or that the seed data break.
std::vector<Assumption> resolve_assumptions(Writer& writer, const Schema& schema, const std::vector<Entry>& entries);

// Throws SetupError if no table has this name.
std::size_t resolve_table(Writer& writer, const Schema& schema, const Entry& entry);

}  // namespace copilot_guard::cli::vary
