#pragma once

#include <string>
#include <string_view>

namespace copilot_guard::text {

// One line of valid UTF-8 in NFKC, with nothing in it that a reader cannot see. A tab or a run of line breaks becomes
// a space. No letter is swapped for a look-alike.
std::string sanitize(std::string_view utf8);

}  // namespace copilot_guard::text
