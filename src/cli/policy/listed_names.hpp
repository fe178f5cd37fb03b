#pragma once

#include <string>
#include <vector>

#include "cli/policy/file.hpp"
#include "cli/policy/session.hpp"

namespace copilot_guard::cli {

// Notes on the entries of the roles' lists that name nothing here. Call it after a plan, which has checked the rest.
// A misspelt relation or column can leave data open, so one that the file adds is a SetupError, unless that is allowed
// or the role has grants in another database.
std::vector<std::string> check_listed_names(const Ask& ask, const PolicyFile& file, bool allow_unknown);

}  // namespace copilot_guard::cli
