// The values that each column may take, sorted by what they do to one pair of queries.
#pragma once

#include <array>
#include <map>
#include <set>
#include <vector>

#include "cli/vary/candidates.hpp"
#include "cli/vary/conditions.hpp"
#include "cli/vary/stage.hpp"

namespace copilot_guard::cli::vary {

// The server has checked each value against the column's type, domain and own constraints.
struct Pool {
  bool nullable = false;
  Row seen;                // in the seed data
  Row invented;            // or named by the schema
  Row edges = {};          // at and beside the constants that the queries compare it with
  Row loose = {};          // at and beside their other constants
  Row passing = {};        // those that meet the most conditions of one query
  Row passing_edges = {};  // those of them that are edges
  Row telling = {};        // those that pass for one query and not for the other
};

// Columns that the queries or a foreign key compare with each other.
struct Link {
  std::set<FieldId> fields;
  Texts distances;
};

struct Aim {
  std::map<FieldId, Pool> pools;
  std::vector<Link> links;
  std::set<FieldId> used;
  std::set<FieldId> shown;   // the used columns, and those by which a view or a policy filters
  std::set<FieldId> secret;  // linked columns whose values must not get into one that the reader may see
  Positions sizes;           // of groups and results, as the queries name them
};

class Pools {
 public:
  Pools(Stage& stage, Connection& reader) : stage_(stage), reader_(reader) {}

  // For the stage's scene.
  Aim aim_at(const std::array<std::string, 2>& queries, const std::set<FieldId>& used);

 private:
  using Facts = std::array<QueryFacts, 2>;

  Row fitting(FieldId id, const Row& values);
  const Pool& plain_pool(FieldId id);
  std::map<std::string, Texts> evaluate_bounds(const Facts& facts);
  void add_edges(Aim& aim, const Facts& facts);
  std::vector<int> count_passes(FieldId id, const Row& values, const QueryFacts& facts);
  void sort_by_tests(FieldId id, Pool& pool, const Facts& facts);
  void add_links(Aim& aim, const Facts& facts) const;

  Stage& stage_;
  Connection& reader_;
  std::map<FieldId, Pool> plain_;
};

}  // namespace copilot_guard::cli::vary
