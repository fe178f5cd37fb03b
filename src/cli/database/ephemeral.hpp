#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "cli/database/address.hpp"
#include "cli/files.hpp"
#include "cli/process.hpp"

namespace copilot_guard::cli {

struct Script;

// A throwaway server with the extension and a schema's scripts loaded. It listens only on a socket in a private folder.
// The server and its files are removed with this object, and on an interrupt.
class EphemeralServer {
 public:
  // Each source is a folder or a file. Without a name, the database gets the one that the scripts mention.
  // It takes PostgreSQL's variables out of the environment, so call it before threads start. Throws SetupError.
  EphemeralServer(const std::vector<std::string>& sources, const std::string& database_name);

  Database as_administrator() const;

  // A policy file's roles, which migrations seldom create. Those that are missing are made, and each can be the reader.
  void add_policy_roles(const std::set<std::string>& roles);

  // Lets each of them that was made here, and can read nothing, read all that is not forbidden. Gives their names.
  // Call it once the policy is applied, as a replaced column needs its grant even if it is forbidden.
  std::vector<std::string> grant_to_policy_roles(const std::vector<std::string>& forbidden) const;

  // Without a name, it is the one role that is guarded, or else the one login role that the scripts created.
  // Failing that, it is the one grantee that was made for them and may only read.
  Database as_reader(const std::string& role) const;

  // What was taken out of the environment, as NAME=value. The system under test may need it.
  const std::vector<std::string>& withheld_variables() const { return withheld_variables_; }

 private:
  void make_home();
  void start();
  void load(const std::vector<Script>& scripts, const std::string& database_name);
  void make_missing_roles(const std::set<std::string>& roles);
  void run_script(const Script& script) const;
  void psql(const std::vector<std::string>& arguments, std::string_view input = {}) const;

  Path programs_;
  std::optional<Account> owner_;
  Path home_;
  std::string database_name_;
  std::set<std::string> made_roles_;
  std::set<std::string> policy_roles_;
  std::vector<std::string> withheld_variables_;
  std::optional<Cleanup> remove_home_;
  std::optional<Child> server_;
};

}  // namespace copilot_guard::cli
