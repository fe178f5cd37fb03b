// Both sides as they are now, set against what the target remembers.
#pragma once

#include "cli/replica/changes.hpp"
#include "cli/replica/replica.hpp"
#include "cli/replica/scope.hpp"

namespace copilot_guard::cli::replica {

// It leaves a transaction open on the source, so that a dump can see the same schema.
struct Survey {
  Survey(Replica& replica, const Skips& skips);
  Survey(const Survey&) = delete;

  std::string lsn;  // of the source, at that moment
  Scope scope;
  Inventories inventories;
  Oids unfinished;  // the source's tables that are closed on the target until their copy is done
  Changes changes;
};

}  // namespace copilot_guard::cli::replica
