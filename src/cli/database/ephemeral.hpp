#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/database/address.hpp"
#include "cli/files.hpp"
#include "cli/process.hpp"

namespace copilot_guard::cli {

// A throwaway server with the extension and a folder's *.sql loaded. It listens only on a socket in a private folder.
// The server and its files are removed with this object, and on an interrupt.
class EphemeralServer {
 public:
  // Without a name, the database gets the one that the scripts mention. Throws SetupError.
  EphemeralServer(const Path& scripts, const std::string& database_name);

  Database as_administrator() const;

  // Without a name, it is the one login role that the scripts created, or else the one they guarded.
  Database as_reader(const std::string& role) const;

 private:
  void make_home();
  void start();
  void load(const std::vector<Path>& scripts, const std::string& database_name);
  void psql(const std::vector<std::string>& arguments) const;

  Path programs_;
  std::optional<Account> owner_;
  Path home_;
  std::string database_name_;
  std::optional<Cleanup> remove_home_;
  std::optional<Child> server_;
};

}  // namespace copilot_guard::cli
