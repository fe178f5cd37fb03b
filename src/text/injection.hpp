#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace copilot_guard::text {

// The names of the prompt-injection phrasings in the text, such as "ignore_instructions", in a fixed order.
// Give it the text as it came: sanitizing removes hidden letters and the line breaks that start a clause.
std::vector<std::string> find_injections(std::string_view utf8);

}  // namespace copilot_guard::text
