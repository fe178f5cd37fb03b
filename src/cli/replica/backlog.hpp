// The changes that a stopped subscription has yet to apply. Each names its table and columns as they were when it was
// made, and the target stalls on a name that it lacks, even for a table that it is about to copy anyway.
#pragma once

#include "cli/replica/replica.hpp"

namespace copilot_guard::cli::replica {

struct Backlog {
  Oids tables;                                     // those of the source that have changes under other names
  std::map<Place, std::set<std::string>> lacking;  // for each such table name, the columns that it must also have
};

// Looks at the changes up to this LSN without consuming them. Nothing if they cannot be read, or cannot be let pass.
std::optional<Backlog> read_backlog(Replica& replica, const Inventory& source, const std::string& up_to);

// Gives the target empty tables and columns of those names. Returns the statements that remove them.
std::vector<std::string> make_sinks(Session& target, const Inventory& source, const Backlog& backlog);

}  // namespace copilot_guard::cli::replica
