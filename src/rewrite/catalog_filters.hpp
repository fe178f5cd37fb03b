#pragma once

#include "pg/server.hpp"

namespace copilot_guard::rewrite {

// Makes pg_stats refuse to give the values of a column that the role may not read, and pg_sequences give NULL as the
// last value of such a sequence, as it does for one that the role has no grant on.
void filter_catalogs(Query* rewritten);

}  // namespace copilot_guard::rewrite
