// The members that the catalog queries give and the saved state keeps.
#pragma once

#include <nlohmann/json.hpp>

#include "cli/json.hpp"
#include "cli/replica/inventory.hpp"

namespace copilot_guard::cli::replica {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Place, schema, relation, column)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Attribute, number, name, type, type_id, version, generated, expression,
                                   expression_id, not_null)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Relation, oid, schema, name, kind, file, identity, key, last_number, parents,
                                   is_partition, is_default_partition, is_populated, columns)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Object, kind, name, handle, digest, relation, schema, short_name, values)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Inventory, relations, objects)

}  // namespace copilot_guard::cli::replica
