// What differs between two policies, and which way. Whatever is not certain to tighten counts as loosening.
#pragma once

#include <string>
#include <vector>

#include "cli/policy/state.hpp"

namespace copilot_guard::cli {

struct PolicyDifference {
  std::string kind;  // role, schema, relation, column or function
  std::string name;
  std::string key;    // of a role's policy
  std::string entry;  // of that key's list or mapping
  Json from;          // null for no label or entry, and for no limit
  Json to;
  bool loosens = false;
  bool is_remembered = false;
};

// What one statement sets right. A role's keys change together.
struct PolicyChange {
  std::vector<PolicyDifference> differences;
  std::string sql;
};

std::vector<PolicyChange> role_changes(const PolicyState& stored, const PolicyState& wanted);
std::vector<PolicyChange> label_changes(const PolicyState& stored, const PolicyState& wanted);

// A policy's treatment of a class. An empty name stands for no class.
std::string treatment_under(const Json& policy, const std::string& class_name);

// Whether `to` may show what `from` does not. A pseudonym and a mask each show what the other hides.
bool shows_more(std::string_view from, std::string_view to);

}  // namespace copilot_guard::cli
