// Reads sample values for the schema prompt, at a cost that does not grow with the table.
#pragma once

#include <string>
#include <vector>

#include "pg/server.hpp"
#include "policy/canaries.hpp"

namespace copilot_guard::api {

// Names are quoted, in the database's encoding.
struct SampleRequest {
  Oid role;
  Oid relation;
  char kind;
  std::string name;
  std::vector<std::string> columns;
};

// The values to show for each column, in UTF-8. Nothing at all if the relation is costly, locked or fails.
std::vector<std::vector<std::string>> sample_columns(const SampleRequest& request, const policy::Canaries& canaries);

}  // namespace copilot_guard::api
