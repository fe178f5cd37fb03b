// How much of the source a replica takes, and under which roles.
#pragma once

#include "cli/replica/state.hpp"

namespace copilot_guard::cli::replica {

struct Omission {
  Oid oid;
  std::string sql;          // the relation's name
  std::string reason;       // "skipped", or why it cannot come
  bool leaves_gap = false;  // nobody skipped it, and its parent would lack its rows
};

struct Scope {
  Skips skips;
  std::set<std::string> unmatched;  // entries of `skips` that name nothing
  std::set<std::string> left_out;   // objects as "catalog oid": the skipped, and all that needs them
  std::vector<Omission> omissions;  // the relations among those
  RoleNames roles;
  std::vector<std::string> missing_roles;  // statements that make them on the target

  RoleNames target_roles() const;
};

Scope read_scope(Session& source, Session& target, const Skips& skips);

}  // namespace copilot_guard::cli::replica
