#include "text/markdown.hpp"

#include <unicode/uchar.h>

#include "text/unicode.hpp"

namespace copilot_guard::text {
namespace {

// Joiners and variation selectors stay, unlike in sanitize: people read this, and emoji and Persian need them.
std::string on_one_line(std::string_view utf8) {
  std::string line;
  UChar32 previous = 0;
  for_each_character(utf8, [&](UChar32 character) {
    const bool is_control = u_charType(character) == U_CONTROL_CHAR;
    if (u_isUWhiteSpace(character) && (is_control || !u_isblank(character))) {
      if (previous != '\r' || character != '\n') line += ' ';
    } else if (!is_control && !u_hasBinaryProperty(character, UCHAR_BIDI_CONTROL)) {
      append(line, character);
    }
    previous = character;
  });
  return line;
}

bool is_alphanumeric_at(std::string_view line, std::size_t at) {
  return at < line.size() && U8_IS_SINGLE(line[at]) && u_isalnum(line[at]);
}

bool starts_block(std::string_view line, std::size_t at) {
  if (at == 0) return std::string_view("-+=:").find(line[0]) != std::string_view::npos;
  return line[at] == '.' && (at + 1 == line.size() || line[at + 1] == ' ') &&
         line.find_last_not_of("0123456789", at - 1) == std::string_view::npos;
}

// A bare URL would become a link.
bool starts_link(std::string_view line, std::size_t at) {
  return line.substr(at).starts_with("://") ||
         (line[at] == '.' && at >= 3 && line.substr(at - 3, 3).find_first_not_of("wW") == std::string_view::npos);
}

bool is_markup(std::string_view line, std::size_t at, MarkdownPlace place) {
  const auto is_one_of = [&](std::string_view bytes) { return bytes.find(line[at]) != std::string_view::npos; };
  if (is_one_of(R"(\|[]*~$)") || starts_link(line, at)) return true;
  if (place == MarkdownPlace::anywhere) return is_one_of("`_{}()<>#!&@^") || starts_block(line, at);
  return line[at] == '_' && !(is_alphanumeric_at(line, at - 1) && is_alphanumeric_at(line, at + 1));
}

std::string_view spelling_in_comment(std::string_view line, std::size_t at) {
  const bool starts_word = !is_alphanumeric_at(line, at - 1);
  // GitHub finds @name and #123 after it has undone escapes, so a zero-width space has to part them.
  if (line[at] == '@' && starts_word) return "@&#8203;";
  if (line[at] == '#' && starts_word) return "#&#8203;";
  if (line[at] == ' ' && line[at - 1] == ' ') return "";
  if (line[at] == '`') return "'";
  return line[at] == '&' ? "&amp;" : line[at] == '<' ? "&lt;" : line[at] == '>' ? "&gt;" : line.substr(at, 1);
}

}  // namespace

std::string escape_markdown(std::string_view utf8, MarkdownPlace place) {
  const std::string whole_line = on_one_line(utf8);
  const std::string_view line = trim(whole_line);  // an indent would start a code block
  std::string escaped;
  for (std::size_t at = 0; at < line.size(); ++at) {
    if (is_markup(line, at, place)) escaped += '\\';
    escaped += place == MarkdownPlace::anywhere ? line.substr(at, 1) : spelling_in_comment(line, at);
  }
  return escaped;
}

}  // namespace copilot_guard::text
