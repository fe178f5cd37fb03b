// Reads what the catalogs promise about a relation's values, for the schema prompt.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "analysis/replacements.hpp"
#include "policy/canaries.hpp"
#include "text/schema.hpp"

namespace copilot_guard::api {

// The part of a relation that the role may read. Names are quoted, in the database's encoding.
struct Readable {
  Oid oid = InvalidOid;
  char kind = 0;
  std::string name;
  std::string plain_name;
  std::vector<pg::ColumnFacts> stated;
  std::map<AttrNumber, std::string> columns;
  std::map<AttrNumber, analysis::Replacement> replaced;

  bool is_open(AttrNumber column) const { return columns.contains(column) && !replaced.contains(column); }
};

struct Surroundings {
  std::function<const Readable&(Oid relation)> readable;
  std::function<bool(Oid function)> is_inert;  // it reaches no other data
  const policy::Canaries& canaries;
};

// Adds keys, checks, NOT NULL and enum labels to a description that has the readable columns. Only a key may involve a
// column that is not open, and only as a pseudonym.
void add_constraints(const Readable& relation, const Surroundings& surroundings,
                     text::RelationDescription& description);

}  // namespace copilot_guard::api
