// The two sides and what is remembered of them: what every replica command starts from.
#pragma once

#include "cli/replica/state.hpp"

namespace copilot_guard::cli::replica {

struct Addresses {
  // The source's URL may be empty, and then comes from the environment as the target's does.
  explicit Addresses(const std::string& source_url);

  Database source;
  Database target;
};

struct Replica {
  Session target;
  Session source;
  State state;
};

// Why this session cannot keep a replica, with the remedy.
std::optional<std::string> unfit_as_target(Session& target);

// A superuser's session. Throws a SetupError if the database has no replica.
Session open_target(const Addresses& addresses);

// Keeps a second command out until the session ends.
void lock_replica(Session& target);

std::string source_id(Session& source);

// Throws a SetupError unless this is the database that the replica was made from.
void require_own_source(Session& source, const State& state);

}  // namespace copilot_guard::cli::replica
