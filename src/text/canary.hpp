#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace copilot_guard::text {

// The form in which canaries are compared: letters and digits only, case-folded, without accents or compatibility
// variants. Invalid bytes are dropped. Each character folds on its own, so a part folds to a part of the whole.
std::string fold_for_canary(std::string_view utf8);

// Finds canaries forwards or backwards, whatever their case and punctuation, and through the escapes of JSON and bytea.
// Text without one costs one pass, whatever their number. Copies share their state, and threads may share a matcher.
class CanaryMatcher {
 public:
  CanaryMatcher() = default;

  // The tokens are UTF-8, as written. One without a letter or digit is never found.
  explicit CanaryMatcher(const std::vector<std::string>& tokens);

  bool empty() const { return forms_ == nullptr; }

  // The index of a token that the text holds. Bytes that are not UTF-8 are skipped.
  std::optional<std::size_t> find(std::string_view utf8_text) const;

  // The indexes of all of them, in order.
  std::vector<std::size_t> find_all(std::string_view utf8_text) const;

 private:
  class Forms;
  std::shared_ptr<const Forms> forms_;
};

}  // namespace copilot_guard::text
