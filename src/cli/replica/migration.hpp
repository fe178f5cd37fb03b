// Makes the target's schema the source's.
#pragma once

#include "cli/replica/changes.hpp"
#include "cli/replica/dump.hpp"

namespace copilot_guard::cli::replica {

struct Migration {
  Session& target;
  const Scope& scope;
  const Inventories& inventories;
  const Changes& changes;
};

// All that must be there before a row arrives, in the caller's transaction. It empties the tables to be copied.
// Throws a SetupError if that would take along anything that the source did not lose.
void prepare_schema(const Migration& migration, const Dump& dump);

// What holds only once the target has caught up, or is quicker to make then: constraints, indexes, defaults,
// statistics, materialized views and sequences. Returns what could not be made.
std::vector<std::string> complete_schema(const Migration& migration, Session& source, const Oids& copied);

// Indexes and constraints, but for those by which replication finds a row.
bool waits_for_rows(const Object& object);

}  // namespace copilot_guard::cli::replica
