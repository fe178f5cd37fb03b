// A database's whole policy, as it is or as a file wants it.
#pragma once

#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <string>
#include <vector>

#include "cli/policy/file.hpp"
#include "cli/policy/session.hpp"

namespace copilot_guard::cli {

struct RoleState {
  std::string quoted_name;
  bool is_superuser = false;
  bool is_guarded = false;
  // Every key, with its lists in order. The defaults if the role is not guarded or has a `problem`.
  Json policy;
  std::string problem;  // why its stored policy cannot be read
  // Those in which it has grants. Its policy holds there too.
  std::vector<std::string> other_databases;
  // It can read nothing here, so a file that leaves it out has no say over it.
  bool belongs_elsewhere = false;
};

struct LabelState {
  std::string keyword;  // for SECURITY LABEL; empty for a remembered name
  Json address;         // an object's catalog, OID and column number, or the parts of a remembered name
  Label label;

  bool is_remembered() const { return keyword.empty(); }
};

struct ObjectName {
  std::string kind;
  std::string name;  // as in SQL, with its schema

  auto operator<=>(const ObjectName&) const = default;
};

struct PolicyState {
  Json defaults;
  std::map<std::string, RoleState> roles;
  std::map<ObjectName, LabelState> labels;
  std::set<std::string> reviewed;
};

// The guarded roles of the cluster and those of `more_roles` that exist, and the labels of this database.
// It fixes the transaction's search_path, and throws unless the user may ask.
PolicyState stored_state(const Ask& ask, const std::vector<std::string>& more_roles = {});

// What the database would hold under the file. Throws a SetupError with the line of each mistake.
PolicyState wanted_state(const Ask& ask, const PolicyFile& file, const PolicyState& stored);

// A policy with its lists sorted and distinct, so that equal ones compare equal.
Json in_order(Json policy);

// Runs a query of one JSON column.
std::vector<Json> ask_json(const Ask& ask, std::string_view purpose, const std::string& sql,
                           const std::vector<std::string>& parameters = {});

}  // namespace copilot_guard::cli
