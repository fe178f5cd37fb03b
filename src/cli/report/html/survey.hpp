// What the report asks of the server. It reads catalogs and the event store, and no table.
#pragma once

#include <string>

#include "cli/database/address.hpp"
#include "cli/json.hpp"

namespace copilot_guard::cli {

// `since` is an interval, or empty for all that is stored. Without the extension, only "server" is filled in.
Json survey_database(const Database& database, const std::string& since);

}  // namespace copilot_guard::cli
