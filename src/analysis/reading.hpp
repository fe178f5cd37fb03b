// What a query names and reads, for the record of reads.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

namespace copilot_guard::analysis {

class Facts;
struct Usage;

// It never changes once made. Its text is UTF-8.
struct Reading {
  std::set<std::string> named_relations;  // schema.table
  std::set<std::string> base_columns;     // schema.table.column
  // The columns that the SQL names, by schema and relation, so that no dot in a name is in doubt. Without the catalogs.
  std::map<std::string, std::map<std::string, std::set<std::string>>> named;
  bool calls_reader = false;  // a function that may read tables
  std::string members;        // the names, as a stored line has them
};
using ReadingPtr = std::shared_ptr<const Reading>;

inline bool are_alike(const ReadingPtr& one, const ReadingPtr& other) {
  return one == other || (one && other && one->members == other->members);
}

// `outer` with what a function read on its behalf. The names are left out where `readable` would not bind them.
ReadingPtr joined(const Reading& outer, const Reading& inner, bool with_names);

// Working a reading out costs more than a short query, so the recent ones are kept.
class Readings {
 public:
  ReadingPtr of(Facts& facts, const Usage& usage);

  // For invalidation callbacks.
  void forget() noexcept { are_current_ = false; }

 private:
  std::map<std::vector<std::uint64_t>, ReadingPtr> known_;
  std::vector<std::uint64_t> key_;  // kept for its memory
  bool are_current_ = true;
  std::uint64_t renewals_ = 0;
};

}  // namespace copilot_guard::analysis
