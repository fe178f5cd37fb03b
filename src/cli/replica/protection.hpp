// Applies the policy file around a change of schema, in the caller's transaction.
#pragma once

#include "cli/policy/file.hpp"
#include "cli/replica/changes.hpp"
#include "cli/replica/closing.hpp"
#include "cli/replica/scope.hpp"

namespace copilot_guard::cli::replica {

// A problem for each role of the file that the target has not and will not get.
void check_roles(Session& target, const PolicyFile& file, const Scope& scope, std::vector<std::string>& problems);

// A sentence for each guarded role that could read the subscription's password.
std::vector<std::string> password_exposures(Session& target);

void warn_of_roles_without_grants(Session& target, const PolicyFile& file);

class Protection {
 public:
  struct Terms {
    bool closes_new;  // not for the first schema, which is the one that the file was written for
    bool may_loosen;
  };

  // Before the change. It lifts the replica's own labels, so that the server does not remember them under old names.
  Protection(Session& target, PolicyFile file, State& state);

  // After it. Throws a SetupError for a mistake in the file, and for a loosening that was not allowed.
  void restore(const Changes& changes, const std::set<Place>& to_copy, Terms terms);

 private:
  void drop_outdated_entries();
  std::set<Place> listed_places();
  void keep_labels_that_moved(bool allow_loosening);
  void close_what_came(const Changes& changes, bool closes_new);
  void apply(const std::set<Place>& closed, bool allow_loosening);

  Session& target_;
  PolicyFile file_;
  State& state_;
  std::set<Place> copying_;
  std::set<Place> unlisted_;
  std::map<Place, Label> labels_before_;
  std::set<std::string> known_before_;  // the file's names that named something
};

}  // namespace copilot_guard::cli::replica
