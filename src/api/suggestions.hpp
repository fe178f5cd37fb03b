#pragma once

#include "pg/server.hpp"
#include "text/suspicion.hpp"

namespace copilot_guard::api {

// What suggest_restrictions makes of a column. It reads no table, and takes no privilege.
std::optional<text::Suspicion> suspect_column(std::string_view table, std::string_view column, Oid type,
                                              std::span<const text::Signs> sample = {});

}  // namespace copilot_guard::api
