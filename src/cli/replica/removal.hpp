// Taking replication down, on request or because `create` did not finish.
#pragma once

#include "cli/replica/replica.hpp"

namespace copilot_guard::cli::replica {

// Backends of this command that may be in the middle of a statement.
struct Backends {
  std::string source;
  std::string target;
};

// Works on connections of its own, so that it can run on an interrupt, and after either side has restarted.
// It prints what it could not do, and throws nothing.
void abandon_creation(const Addresses& addresses, const Backends& backends, const std::string& name);

// The same for `sync`, which must not leave the subscription stopped.
void abandon_sync(const Addresses& addresses, const Backends& backends, const std::string& name);

}  // namespace copilot_guard::cli::replica
