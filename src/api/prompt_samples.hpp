// Reads sample values for the schema prompt, at a cost that does not grow with the table.
#pragma once

#include <string>
#include <vector>

#include "pg/server.hpp"
#include "policy/canaries.hpp"

namespace copilot_guard::api {

// Names are quoted, in the database's encoding.
struct SampledColumn {
  std::string name;
  bool is_json = false;
};

struct SampleRequest {
  Oid role;
  Oid relation;
  char kind;
  std::string name;
  std::vector<SampledColumn> columns;
};

// The values, or the keys of the JSON, to show for each column, in UTF-8. None where a value looks personal or secret.
// Nothing at all if the relation is costly, locked or fails.
std::vector<std::vector<std::string>> sample_columns(const SampleRequest& request, const policy::Canaries& canaries);

}  // namespace copilot_guard::api
