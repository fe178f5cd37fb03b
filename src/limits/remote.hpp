// A remote view can write when it is read, and postgres_fdw would commit that.
#pragma once

#include "session/state.hpp"

extern "C" {
#include "executor/execdesc.h"
}

namespace copilot_guard::limits {

// Makes the transaction read-only on each server that the started plan reaches through postgres_fdw. Call it before
// each run, as the end of a savepoint undoes it.
void make_remotes_read_only(const QueryDesc* query);

}  // namespace copilot_guard::limits
