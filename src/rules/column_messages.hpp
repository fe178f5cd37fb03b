// What a model is told about restricted columns. One message names them all, so that it retries once.
#pragma once

#include "analysis/replacements.hpp"
#include "rules/columns.hpp"

namespace copilot_guard::rules {

struct Misuse {
  RestrictedColumn of;
  const analysis::Replacement* replacement;  // null if the column may not be used at all
  std::string use;
};

std::string message_for(const std::vector<Misuse>& misuses, bool may_replace);

// The notice of a statement that has replacements.
std::string notice_of(const Replacements& replacements);

}  // namespace copilot_guard::rules
