#pragma once

#include <string>
#include <string_view>

namespace copilot_guard::pg {

// Valid UTF-8 for text in the database's encoding; what cannot be read becomes U+FFFD. It needs no transaction and
// raises no server error, so it also serves while an error is being reported.
std::string to_utf8(std::string_view text);

// The longest prefix of text in the database's encoding that fits in `bytes` and splits no character.
std::string_view clip(std::string_view text, std::size_t bytes);

}  // namespace copilot_guard::pg
