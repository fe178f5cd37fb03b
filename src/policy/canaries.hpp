#pragma once

#include <string_view>

#include "pg/server.hpp"
#include "text/canary.hpp"

namespace copilot_guard::policy {

// The tripwire values of the current database.
class Canaries {
 public:
  static Canaries load();

  bool empty() const { return matcher_.empty(); }
  Oid table() const { return table_; }

  // Whether text in the database's encoding holds a canary, forwards or backwards, whatever its case, punctuation and
  // escapes. It needs no transaction and raises no server error.
  bool found_in(std::string_view text) const;

 private:
  Oid table_ = InvalidOid;
  text::CanaryMatcher matcher_;
};

}  // namespace copilot_guard::policy
