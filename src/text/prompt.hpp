// The fixed parts of a prompt.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "text/sanitize.hpp"

namespace copilot_guard::text {

inline constexpr std::string_view refusal_reply = "CANNOT_ANSWER";

// What a model needs to know of its role's policy. A limit that is off is empty.
struct PromptLimits {
  std::optional<std::int64_t> max_rows;
  bool truncates = false;
  std::optional<std::int64_t> max_result_bytes;
  std::optional<std::int64_t> max_runtime_ms;
  std::optional<std::int64_t> max_estimated_rows;
  std::optional<std::int64_t> queries_per_minute;
  std::optional<std::int64_t> rows_per_hour;
  bool hides = false;
  bool has_pseudonyms = false;
  bool has_masks = false;
};

std::string system_prompt(const PromptLimits& limits);

// Whether a model's reply is the fixed one, also in quotes or a code block, or with an excuse after it.
bool is_refusal(std::string_view reply);

struct Frame {
  std::string text;
  std::vector<std::string> injections;
};

// Three lines: the opening tag with the source, the content, and the closing tag.
Frame frame_untrusted(std::string_view content, std::string_view source, const Storable& storable = {});

}  // namespace copilot_guard::text
