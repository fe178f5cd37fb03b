// The statements inside a function, for the dry run. Enforcement sees them as they are planned.
#pragma once

#include <functional>
#include <string>

#include "pg/boundary.hpp"

namespace copilot_guard::analysis {

struct BodyVisitor {
  // An analysed statement, which may be a utility.
  std::function<void(const Query*)> statement;
  // Why a part of the body could not be read.
  std::function<void(const std::string& reason)> unknown;
};

// `call` is the node that calls the function, or null; it decides the types of polymorphic arguments.
// It changes settings as the function's SET clauses do, so call it in a subtransaction that is rolled back.
void read_function_body(Oid function, const Node* call, const BodyVisitor& visitor);

}  // namespace copilot_guard::analysis
