// What a change of label changed, for its event. Plain C++: no server headers.
#pragma once

#include <string>

namespace copilot_guard::policy {

// UTF-8 of bounded length. Here and in the arguments, an empty text stands for no label.
struct Difference {
  std::string before;
  std::string after;
};

Difference difference_of_labels(const std::string& before, const std::string& after);

// For a role that stays guarded: JSON with only the keys whose values differ, defaults included.
Difference difference_of_policies(const std::string& before, const std::string& after);

}  // namespace copilot_guard::policy
