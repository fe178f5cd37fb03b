// The source's schema as pg_dump writes it, from which single objects can be taken.
#pragma once

#include "cli/files.hpp"
#include "cli/interrupt.hpp"
#include "cli/replica/scope.hpp"

namespace copilot_guard::cli::replica {

// The folder of a pg_dump that can read a server of this version.
std::optional<Path> find_dump_programs(int major_version);

class Dump {
 public:
  // It sees what the open transaction of `source` sees.
  Dump(Path programs, Session& source, const Scope& scope);

  // Each as "catalog oid", in an order in which they can be made.
  const std::vector<std::string>& entries() const { return entries_; }

  // SQL for those of the entries that are in the section, "pre-data" or "post-data".
  std::string script(const std::vector<std::string>& chosen, const std::string& section) const;

 private:
  Path programs_;
  std::string archive_;
  std::optional<Cleanup> remover_;
  std::vector<std::string> entries_;
  std::map<std::string, std::string> numbers_;  // pg_restore's, by entry
};

}  // namespace copilot_guard::cli::replica
