#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "cli/table.hpp"

namespace copilot_guard::cli {

// Finds the canaries of policy.yaml, forwards or reversed, whatever their case and punctuation.
class CanaryScanner {
 public:
  explicit CanaryScanner(const std::vector<std::string>& canaries);

  // Both add the canaries that they find, as the policy spells them.
  void scan(const Table& table, std::set<std::string>& found) const;
  void scan(std::string_view text, std::set<std::string>& found) const;

 private:
  struct Canary {
    std::string written;
    std::string folded;
    std::string reversed;
  };

  std::vector<Canary> canaries_;
};

}  // namespace copilot_guard::cli
