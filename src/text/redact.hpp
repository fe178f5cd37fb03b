#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace copilot_guard::text {

inline constexpr std::string_view redaction_mark = "[redacted]";

// Replaces passwords in URLs and connection strings, bearer tokens and each of `secrets` with the mark.
// It takes one pass over the text for each secret. Empty secrets are ignored.
std::string redact(std::string_view utf8, const std::vector<std::string>& secrets = {});

}  // namespace copilot_guard::text
