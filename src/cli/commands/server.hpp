#pragma once

#include <optional>

#include "cli/commands/commands.hpp"
#include "cli/database/ephemeral.hpp"

namespace copilot_guard::cli {

// The database that the URL names, on any host, or else a throwaway one that lives in `ephemeral`.
Database administered_database(const Options& options, std::optional<EphemeralServer>& ephemeral);

}  // namespace copilot_guard::cli
