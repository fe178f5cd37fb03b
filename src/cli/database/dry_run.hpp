// The server's answer to copilot_guard.check_query.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cli/database/server_error.hpp"

namespace copilot_guard::cli {

struct Violation {
  std::string rule;
  std::string object;
  std::string message;
  std::vector<std::string> sources;

  // As the guard words its refusal.
  std::string refusal() const;
};

struct DryRun {
  bool allowed = false;
  std::vector<Violation> violations;
  std::vector<std::string> statements;
  std::vector<std::string> relations;
  std::vector<std::string> named_relations;
  std::vector<std::string> columns;
  std::vector<std::string> derived_columns;
  std::vector<std::string> unknown;
  std::map<std::string, std::string> masked;  // the treatment of each replaced column
  std::optional<double> estimated_rows;
  std::string missing_privilege;
  std::optional<ServerError> error;

  static DryRun from_json(const std::string& json);

  // Whether the SQL uses this entry of the policy's forbidden list.
  bool uses(const std::string& entry) const;
};

}  // namespace copilot_guard::cli
