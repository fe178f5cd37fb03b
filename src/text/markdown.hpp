#pragma once

#include <string>
#include <string_view>

namespace copilot_guard::text {

// One line that CommonMark and its GitHub dialect show as the text itself, in a paragraph or a table cell.
std::string escape_markdown(std::string_view utf8);

}  // namespace copilot_guard::text
