// Reading and validating the security labels that hold the policy.
#pragma once

#include <map>
#include <memory>

#include "pg/boundary.hpp"
#include "policy/policy.hpp"

extern "C" {
#include "catalog/objectaddress.h"
}

namespace copilot_guard::policy {

inline constexpr const char* kProvider = "copilot_guard";
inline constexpr const char* kOwnSchema = "copilot_guard";

// A label that this release does not know reads as the strictest one for its kind of object.
enum class Label { none, restricted, allowed, trusted, denied };

// By column number; 0 is the relation itself.
std::map<int, Label> relation_labels(Oid relation);
Label schema_label(Oid schema);
Label function_label(Oid function);

// Null if the role is not guarded. Throws if its label cannot be read as a policy.
std::shared_ptr<const Policy> role_policy(Oid role);

// The role's policy, or the default one if it is not guarded.
std::shared_ptr<const Policy> role_policy_or_default(Oid role);

// Throws unless the current user may give the object this label. A null label is a removal.
void check_label(const ObjectAddress& object, const char* label);

}  // namespace copilot_guard::policy
