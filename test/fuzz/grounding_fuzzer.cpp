#include <stdexcept>

#include "fuzzer.hpp"
#include "text/grounding.hpp"

using copilot_guard::text::ungrounded_numbers;

void fuzz(std::string_view input) {
  const std::string_view summary = take(input);
  const std::string_view result = take(input);
  // Thousands of digits make a number infinite, and that traces to nothing.
  if (summary.size() < 4000) {
    require(ungrounded_numbers(summary, "[]", summary).empty(), "a text's figures trace to that text");
  }
  try {
    for (const std::string& figure : ungrounded_numbers(summary, result, take(input))) {
      require(!figure.empty(), "a reported figure has text");
    }
  } catch (const std::invalid_argument&) {
    // The one way to refuse a result.
  }
}
