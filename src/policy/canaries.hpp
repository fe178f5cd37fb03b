#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "pg/server.hpp"
#include "policy/policy.hpp"
#include "text/canary.hpp"

namespace copilot_guard::policy {

// The tripwire values of the current database, but for those whose class a policy opens.
class Canaries {
 public:
  // `known` are those of any policy, or null. They save reading the table, and mostly building the matcher too.
  static std::shared_ptr<const Canaries> under(const Policy& policy, std::shared_ptr<const Canaries> known);

  bool empty() const { return matcher_.empty(); }
  Oid table() const { return table_; }

  // Whether text in the database's encoding holds a canary, forwards or backwards, whatever its case, punctuation and
  // escapes. It needs no transaction and raises no server error.
  bool found_in(std::string_view text) const;

 private:
  using ByClass = std::map<std::string, std::vector<std::string>>;

  static std::shared_ptr<const ByClass> read(Oid table);

  Oid table_ = InvalidOid;
  std::shared_ptr<const ByClass> all_;
  std::set<std::string> open_classes_;
  text::CanaryMatcher matcher_;
};

}  // namespace copilot_guard::policy
