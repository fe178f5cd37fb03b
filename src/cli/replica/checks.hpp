// What `create` and `sync` make sure of before they change anything.
#pragma once

#include "cli/replica/replica.hpp"
#include "cli/replica/scope.hpp"

namespace copilot_guard::cli::replica {

// Each is a sentence with its remedy.
struct Findings {
  std::vector<std::string> problems;
  std::vector<std::string> warnings;
};

// Its settings, privileges and free slots.
void check_source(Session& source, const State& state, Findings& findings);

// That, the target's workers, and whether the target's server can reach the source.
void check_servers(Replica& replica, Findings& findings);

// The tables and extensions that would come.
void check_schema(Replica& replica, const Scope& scope, const Inventory& source, Findings& findings);

std::optional<std::string> wal_warning(Session& source);

// A line for each kind of thing that the target will lack, or hold only as of now.
std::vector<std::string> what_does_not_replicate(Session& source, const Scope& scope, const Inventory& inventory);

}  // namespace copilot_guard::cli::replica
