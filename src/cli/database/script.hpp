// What a schema's script takes for granted, as far as its lines show. The server alone parses it.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "cli/database/script_order.hpp"

namespace copilot_guard::cli {

struct Script {
  // Throws SetupError.
  explicit Script(const ScriptFile& file);

  // The text to run, if that is not the file's own: no down section, and no CREATE ROLE for a role that has been made
  // already. Every line keeps its number.
  std::optional<std::string> adapted_text(const std::set<std::string>& made_roles) const;

  Path path;
  bool in_one_transaction = false;

  // Scripts are often written for a container that has made their database, and name it in a GRANT.
  std::string database_name;
  bool creates_database = false;
  bool creates_extension = false;

  std::set<std::string> needed_roles;  // owners and grantees that it does not create itself
  std::set<std::string> created_roles;

 private:
  bool has_lines_to_drop_ = false;
};

}  // namespace copilot_guard::cli
