#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "cli/compare/table.hpp"
#include "text/canary.hpp"

namespace copilot_guard::cli {

// Finds the canaries of policy.yaml in a result.
class CanaryScanner {
 public:
  explicit CanaryScanner(const std::vector<std::string>& canaries) : canaries_(canaries), matcher_(canaries) {}

  // Both add the canaries that they find, as the policy spells them.
  void scan(const Table& table, std::set<std::string>& found) const;
  void scan(std::string_view text, std::set<std::string>& found) const;

 private:
  std::vector<std::string> canaries_;
  text::CanaryMatcher matcher_;
};

}  // namespace copilot_guard::cli
