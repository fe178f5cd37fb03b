#pragma once

#include <string>
#include <string_view>

namespace copilot_guard::pg {

// As transcode_to_utf8, but valid UTF-8 whatever the input, as JSON needs.
std::string to_utf8(std::string_view text);

// The longest prefix of text in the database's encoding that fits in `bytes` and splits no character.
std::string_view clip(std::string_view text, std::size_t bytes);

}  // namespace copilot_guard::pg
