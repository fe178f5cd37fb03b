// Compares a policy file with a database, and makes the database match. The transaction is the caller's.
#pragma once

#include <string>
#include <vector>

#include "cli/policy/differences.hpp"
#include "cli/policy/effects.hpp"

namespace copilot_guard::cli {

struct PolicyPlan {
  std::vector<PolicyDifference> differences;
  std::vector<std::string> statements;  // those that only tighten come first
  std::vector<Effect> effects;
  std::vector<Unreviewed> unreviewed;  // only in a strict plan
  std::vector<std::string> notes;

  bool loosens() const { return std::ranges::any_of(differences, &PolicyDifference::loosens); }
};

// Writes nothing, and locks no user's relation unless it is strict. Throws a SetupError for a mistake in the file.
PolicyPlan plan_policy(const Ask& ask, const PolicyFile& file, bool strict = false);

// Call it before the plan that is to be applied: another apply, or guard_role, then waits for this transaction.
void lock_policy(const Ask& ask);

// Throws unless the database matches the file afterwards.
void apply_policy(const Ask& ask, const PolicyFile& file, const PolicyPlan& plan);

// Applies the file to a throwaway server, loosening or not.
void impose_policy(const Database& database, const PolicyFile& file);

}  // namespace copilot_guard::cli
