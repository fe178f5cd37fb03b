#pragma once

#include <optional>

#include "cli/commands/commands.hpp"
#include "cli/database/ephemeral.hpp"

namespace copilot_guard::cli {

// The database that the URL names, on any host, or else a throwaway one that lives in `ephemeral`.
// A role that has to be made there for --policy gets no grant on what is `forbidden`.
Database administered_database(const Options& options, std::optional<EphemeralServer>& ephemeral,
                               const std::vector<std::string>& forbidden = {});

}  // namespace copilot_guard::cli
