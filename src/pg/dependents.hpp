// What is computed from an object, as the catalogs record it. Nothing here locks a user's relation.
#pragma once

#include <vector>

#include "pg/catalog.hpp"

namespace copilot_guard::pg {

inline constexpr bool has_set_expression = PG_VERSION_NUM >= 170000;

// The lists may hold repeats.
struct Dependents {
  std::vector<Oid> relations;  // views, materialized views, and tables that generate a column with a function
  std::vector<Oid> functions;  // those whose bodies are stored as trees
};
Dependents dependents_of(Oid catalog, Oid object);

// InvalidOid unless the row of pg_rewrite defines a view, or that of pg_attrdef a generated column.
Oid view_defined_by(Oid rule);
Oid table_generated_by(Oid column_default);

bool is_generated(Oid relation, int column);
// False for a view, and for a materialized view that has not been filled.
bool stores_rows(Oid relation);
bool may_have_parents(Oid relation);

}  // namespace copilot_guard::pg
