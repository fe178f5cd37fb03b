#pragma once

#include <utility>

namespace copilot_guard::pg {

// Gives a variable another value until the end of the scope.
template <typename Value>
class Override {
 public:
  Override(Value& variable, Value value) : variable_(variable), saved_(std::exchange(variable, std::move(value))) {}
  ~Override() { variable_ = std::move(saved_); }
  Override(const Override&) = delete;
  Override& operator=(const Override&) = delete;

 private:
  Value& variable_;
  Value saved_;
};

}  // namespace copilot_guard::pg
