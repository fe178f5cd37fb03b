// How the source's schema has changed since the target took it, and what that asks of the target. It runs no SQL.
#pragma once

#include "cli/replica/inventory.hpp"

namespace copilot_guard::cli::replica {

struct Inventories {
  Inventory recorded;  // the source's, at the last `create` or `sync`
  Inventory source;
  Inventory target;
};

struct Changes {
  std::vector<std::string> drift;     // each change, in words
  std::vector<std::string> problems;  // what cannot be followed, each with its remedy

  std::set<std::string> obsolete;  // titles of objects to drop from the target; what the source still has comes anew
  std::set<std::string> replaced;  // handles of the source's functions whose body has changed
  std::vector<std::pair<const Object*, const Object*>> moved;  // tables and types, as recorded and as they are
  std::vector<std::string> enum_statements;

  std::vector<Place> dropped;              // tables and columns that hold data, by their recorded names
  std::vector<Place> dropped_with_parent;  // the same columns in partitions
  std::map<Place, Place> renamed;          // tables and columns
  std::set<Place> brought;                 // relations and columns that the policy has not seen
  std::set<Place> retyped;                 // from here on, by the source's names
  std::set<Place> regenerated;
  std::map<Place, std::string> fills;  // for added columns, the value of older rows
  Oids altered;                        // tables with a column to add or change
  Oids to_copy;                        // tables whose rows the stream of changes will not put right

  // Where something that had this name is now.
  Place follow(const Place& place) const;
};

// `unfinished` has the source's tables whose rows the target may not have in full.
Changes compare(const Inventories& inventories, const Oids& unfinished);

// The second half of that, once the objects are compared.
void compare_relations(const Inventories& inventories, const Oids& unfinished, Changes& changes);

}  // namespace copilot_guard::cli::replica
