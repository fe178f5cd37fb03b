// PL/pgSQL's own reading of a function body.
#pragma once

#include <functional>

#include "pg/boundary.hpp"

namespace copilot_guard::pg {

struct PlpgsqlVisitor {
  // Each piece of SQL in the body, with a function that analyses it, or throws if it does not resolve.
  std::function<void(const char* text, const std::function<const Query*()>& analyze)> sql;
  // A statement whose SQL is only built at run time.
  std::function<void()> dynamic_sql;
};

// Compiles the function, which runs none of it. `call` may be null unless the function is polymorphic.
void walk_plpgsql(Oid function, const Node* call, const PlpgsqlVisitor& visitor);

}  // namespace copilot_guard::pg
