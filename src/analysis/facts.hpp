// The way to ask about relations and functions.
#pragma once

#include <bitset>
#include <memory>

#include "analysis/cache.hpp"
#include "analysis/functions.hpp"
#include "analysis/lineage.hpp"
#include "analysis/readable.hpp"
#include "policy/policy.hpp"

extern "C" {
#include "access/transam.h"
}

namespace copilot_guard::analysis {

// A policy, with all that is known under it. Roles with the same policy share one.
struct Knowledge : Cache {
  explicit Knowledge(policy::Policy stated) : policy(std::move(stated)) {}

  // Says no when in doubt. It reads no catalog, and cannot fail.
  bool is_known_ordinary(Oid function) const { return function < ordinary.size() && ordinary[function]; }

  const policy::Policy policy;
  // The built-in functions that have been found ordinary. Only a label could change that, and it makes a new Knowledge.
  std::bitset<FirstGenbkiObjectId> ordinary;
};

// Its answers are as fresh as the last invalidation before it was made, and they last as long as it does.
class Facts : public Cache::Reader {
 public:
  // The guard that owns the knowledge must outlive this.
  explicit Facts(const std::shared_ptr<Knowledge>& knowledge)
      : Reader(*knowledge), policy(knowledge->policy), knowledge_(*knowledge) {
    if (has_changes_to_apply()) catch_up();
  }

  // As the role's SQL, or the body of a function that it calls, names it.
  const RelationLineage& relation(Oid relation) {
    const auto* lineage = get<RelationLineage>(key_of(Subject::lineage, relation), [&] {
      return policy.readable ? close_unlisted(*this, relation) : trace_relation(*this, relation);
    });
    return lineage != nullptr ? *lineage : untraceable_relation();
  }

  // As a view or a row security policy reads it, which `readable` does not bind.
  const RelationLineage& source(Oid relation) {
    const Key key = key_of(policy.readable ? Subject::lineage_of_source : Subject::lineage, relation);
    const auto* lineage = get<RelationLineage>(key, [&] { return trace_relation(*this, relation); });
    return lineage != nullptr ? *lineage : untraceable_relation();
  }

  const FunctionProfile& function(Oid function) {
    const auto* profile = get<FunctionProfile>(key_of(Subject::function_profile, function),
                                               [&] { return profile_function(*this, function); });
    if (profile == nullptr) return missing_function();
    if (profile->is_ordinary_built_in && function < knowledge_.ordinary.size()) knowledge_.ordinary[function] = true;
    return *profile;
  }

  bool is_ordinary_built_in(Oid called) {
    return knowledge_.is_known_ordinary(called) || function(called).is_ordinary_built_in;
  }

  const policy::Policy& policy;

 private:
  void catch_up();

  Knowledge& knowledge_;
};

}  // namespace copilot_guard::analysis
