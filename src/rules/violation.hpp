#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "text/rules.hpp"

namespace copilot_guard::rules {

using text::Rule;

int sqlstate_code(Rule rule);

// Text is in the database's encoding.
struct Violation {
  Rule rule;
  std::string object;
  // Many apps show the model nothing else, so this says how to retry.
  std::string message;
  // The labelled objects behind a restricted column or relation.
  std::vector<std::string> sources = {};
  // It does not hold in what a row security policy calls.
  bool spares_policies = false;
  // Only `readable` causes it, so it does not hold in what a view or a row security policy calls.
  bool spares_owners_helpers = false;

  bool spares_trusted_functions() const { return rule == Rule::restricted_column || rule == Rule::restricted_relation; }

  // "copilot_guard[rule]: message"
  std::string full_message() const;
  bool operator==(const Violation&) const = default;
};
using Violations = std::vector<Violation>;

std::string in_quotes(std::string_view name);

// Joins with commas, ending in "and N more" rather than growing past `longest`.
std::string listing(const std::vector<std::string>& items, std::size_t longest = 600);

}  // namespace copilot_guard::rules
