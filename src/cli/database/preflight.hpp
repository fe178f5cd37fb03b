// What must hold before untrusted SQL is sent. Each check throws a SetupError that lists all it found.
#pragma once

#include "cli/config.hpp"
#include "cli/database/connection.hpp"

namespace copilot_guard::cli {

void require_extension(Connection& connection);

// The role may only read, and may not read what the policy forbids.
void require_limited_role(Connection& connection, const Policy& policy);

}  // namespace copilot_guard::cli
