#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace copilot_guard::text {

// Whether the database's encoding can hold this UTF-8 text. Empty if it holds everything.
using Storable = std::function<bool(std::string_view)>;

// One line of valid UTF-8 in NFKC, with nothing in it that a reader cannot see. A tab or a run of line breaks becomes
// a space. No letter is swapped for a look-alike. Powers, indices, fractions, units and the spelling of words stay as
// they are, and so does a character whose normal form is not storable, such as the ¨ of LATIN1.
std::string sanitize(std::string_view utf8, const Storable& storable = {});

}  // namespace copilot_guard::text
