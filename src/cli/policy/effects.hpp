// What the server's own rules make of a policy that is not in force yet.
#pragma once

#include <string>
#include <vector>

#include "cli/policy/state.hpp"

namespace copilot_guard::cli {

// A column of which a role will get more or less.
struct Effect {
  std::string role;
  std::string column;
  std::string from;  // treatments
  std::string to;
  bool gains = false;
  bool once_enforced = false;  // the role will be in observe mode, and was not enforced before
  bool is_granted = true;
};

std::vector<Effect> effects_of(const Ask& ask, const PolicyState& stored, const PolicyState& wanted,
                               bool labels_differ);

struct Unreviewed {
  std::string column;
  std::string reason;
};

// What suggest_restrictions flags, unless it is labelled, closed to every role or reviewed. It samples rows.
std::vector<Unreviewed> unreviewed_columns(const Ask& ask, const PolicyState& wanted);

}  // namespace copilot_guard::cli
