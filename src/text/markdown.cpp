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

}  // namespace

std::string escape_markdown(std::string_view utf8) {
  constexpr std::string_view always_markup = R"(\`*_{}[]()<>#!|~&$@^)";
  const std::string whole_line = on_one_line(utf8);
  const std::string_view line = trim(whole_line);  // an indent would start a code block
  const std::size_t after_number = line.find_first_not_of("0123456789");
  std::string escaped;
  for (std::size_t at = 0; at < line.size(); ++at) {
    const char byte = line[at];
    const std::string_view rest = line.substr(at + 1);
    const bool starts_block = (at == 0 && (byte == '-' || byte == '+' || byte == '=' || byte == ':')) ||
                              (at == after_number && at > 0 && byte == '.' && (rest.empty() || rest[0] == ' '));
    const bool starts_link =
        (byte == ':' && rest.starts_with("//")) ||
        (byte == '.' && at >= 3 && line.substr(at - 3, 3).find_first_not_of("wW") == std::string_view::npos);
    if (starts_block || starts_link || always_markup.find(byte) != std::string_view::npos) escaped += '\\';
    escaped += byte;
  }
  return escaped;
}

}  // namespace copilot_guard::text
