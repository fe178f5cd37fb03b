// Tells each backend's caches when the policy, or the schema that they describe, has changed.
#pragma once

#include <cstdint>

#include "pg/boundary.hpp"

namespace copilot_guard::policy {

// Each counts changes. A cache remembers the count that it was built at.
inline std::uint64_t policy_version = 1;  // labels, canaries and roles
inline std::uint64_t schema_version = 1;  // those, and functions, schemas and watched relations

void listen_for_changes();

// Reaches every backend, in every database and on standbys, when the current transaction commits.
void announce_policy_change();

// A change to the relation will advance schema_version, once.
void watch_relation(Oid relation);

// A change to the relation will advance policy_version.
void watch_canary_table(Oid relation);

}  // namespace copilot_guard::policy
