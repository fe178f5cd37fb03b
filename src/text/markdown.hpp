#pragma once

#include <string>
#include <string_view>

namespace copilot_guard::text {

enum class MarkdownPlace {
  // Anywhere in a paragraph or a table cell. The text shows as it is.
  anywhere,
  // After the start of a line, in a GitHub comment that people also read as source. Less is escaped, and nobody is
  // mentioned.
  within_comment,
};

// One line that is no markup to CommonMark and its GitHub dialect.
std::string escape_markdown(std::string_view utf8, MarkdownPlace place = MarkdownPlace::anywhere);

}  // namespace copilot_guard::text
