#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace copilot_guard::policy {

// The tripwire values of the current database.
class Canaries {
 public:
  static Canaries load();

  bool empty() const { return folded_.empty(); }

  // Whether text in the database's encoding holds a canary, forwards or backwards, whatever its case, punctuation and
  // escapes. It needs no transaction and raises no server error.
  bool found_in(std::string_view text) const;

 private:
  bool found_in_utf8(std::string_view text) const;

  std::vector<std::string> folded_;
};

}  // namespace copilot_guard::policy
