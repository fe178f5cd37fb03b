// What the guard would do with some SQL, found with the enforcing rules and without running any of it.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "analysis/lineage.hpp"
#include "rules/statements.hpp"

namespace copilot_guard::api {

// Text is in the database's encoding.
struct DryRun {
  struct Error {
    std::string sqlstate;
    std::string message;
  };

  rules::Violations violations;
  std::vector<rules::StatementKind> statements;
  analysis::Names named_relations;
  analysis::Names relations;
  analysis::Names columns;
  analysis::Names derived_columns;
  analysis::Names unknown;
  std::map<std::string, policy::Treatment> masked;
  std::optional<double> estimated_rows;
  std::optional<Error> error;
  std::optional<std::string> missing_privilege;
};

DryRun dry_run(const char* sql, Oid role);

}  // namespace copilot_guard::api
