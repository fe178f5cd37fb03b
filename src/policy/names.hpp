// The names of restricted objects, and the table that keeps those which nothing has at present.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "pg/boundary.hpp"

extern "C" {
#include "catalog/objectaddress.h"
}

namespace copilot_guard::policy {

// Of a schema, a relation or a column, in the database's encoding. The parts that it lacks are empty.
struct ObjectName {
  std::string schema;
  std::string relation = {};
  std::string column = {};

  std::string quoted() const;
  bool operator==(const ObjectName&) const = default;
};

// Empty if the object is gone, or of a kind that takes no label. So are temporary objects, whose schemas pass from
// one session to the next.
std::optional<ObjectName> name_of(const ObjectAddress& object);
// The same for a relation that the command has open, and that the catalogs may not show yet.
std::optional<ObjectName> name_of_open(Oid relation);
std::optional<ObjectAddress> holder_of(const ObjectName& name);

struct NamedLabel {
  ObjectName name;
  std::string label;
};

// Where this database lacks the extension, or has 0.1.0, the table is missing and these do nothing.
// They ignore the session's grants and snapshot.
void remember(const NamedLabel& entry);
bool forget(const ObjectName& name);
// The name itself and those inside it. With an empty name, all.
std::vector<NamedLabel> remembered_within(const ObjectName& name);

// InvalidOid unless the extension has such a table. Without the extension, anyone could have made one.
Oid own_table(const char* name);

}  // namespace copilot_guard::policy
