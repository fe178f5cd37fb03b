// Shortens a schema's DDL until it fits, and says what that cost.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "text/schema.hpp"

namespace copilot_guard::text {

class SchemaBudget {
 public:
  // Leaves room for the note on what is missing.
  static constexpr int least_length = 500;

  void add(const RelationDescription& relation, Ddl ddl);

  // In characters. Every relation loses one level before any loses the next, those with the fewest foreign keys first.
  std::string within(std::size_t max_length) const;

 private:
  std::vector<std::pair<std::string, Ddl>> relations_;
  std::map<std::string, std::size_t> links_;  // foreign keys from and to each name
};

}  // namespace copilot_guard::text
