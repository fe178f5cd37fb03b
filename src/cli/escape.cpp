#include "cli/escape.hpp"

#include <fmt/core.h>
#include <unicode/uchar.h>
#include <unistd.h>

#include <cctype>

#include "cli/strings.hpp"
#include "text/unicode.hpp"

namespace copilot_guard::cli {
namespace {

bool is_unprintable(UChar32 character) {
  return (U_GET_GC_MASK(character) & (U_GC_CC_MASK | U_GC_ZL_MASK | U_GC_ZP_MASK)) != 0 ||
         u_hasBinaryProperty(character, UCHAR_BIDI_CONTROL) ||
         u_hasBinaryProperty(character, UCHAR_NONCHARACTER_CODE_POINT);
}

std::string_view entity_for(char byte) {
  return byte == '&' ? "&amp;" : byte == '<' ? "&lt;" : byte == '>' ? "&gt;" : "";
}

bool is_alphanumeric_at(std::string_view text, std::size_t at) {
  return at < text.size() && std::isalnum(static_cast<unsigned char>(text[at])) != 0;
}

bool needs_backslash(std::string_view line, std::size_t at) {
  switch (line[at]) {
    case '_':
      return !is_alphanumeric_at(line, at - 1) || !is_alphanumeric_at(line, at + 1);
    case ':':  // a bare URL would become a link
      return line.substr(at).starts_with("://");
    case '.':
      return at >= 3 && ascii_lower(line.substr(at - 3, 3)) == "www";
    default:
      return std::string_view(R"(\|[]*~$)").find(line[at]) != std::string_view::npos;
  }
}

}  // namespace

std::string terminal_text(std::string_view text) {
  std::string line;
  text::for_each_character(text, [&](UChar32 character) {
    if (character == '\n' || character == '\r' || character == '\t') {
      line += ' ';
    } else if (is_unprintable(character)) {
      line += fmt::format("\\u{:04x}", character);
    } else {
      text::append(line, character);
    }
  });
  return line;
}

std::string markdown_text(std::string_view text) {
  const std::string line(strip(terminal_text(text)));
  std::string escaped;
  for (std::size_t at = 0; at < line.size(); ++at) {
    const char byte = line[at];
    if (byte == ' ' && escaped.ends_with(' ')) continue;
    if (const std::string_view entity = entity_for(byte); !entity.empty()) {
      escaped += entity;
      continue;
    }
    if (needs_backslash(line, at)) escaped += '\\';
    escaped += byte == '`' ? '\'' : byte;
    // GitHub finds @name and #123 after it has undone escapes, so a zero-width space has to part them.
    if ((byte == '@' || byte == '#') && !is_alphanumeric_at(line, at - 1)) escaped += "&#8203;";
  }
  return escaped;
}

std::string xml_text(std::string_view text) {
  std::string escaped;
  for (const char byte : terminal_text(text)) {
    const std::string_view entity = byte == '"' ? "&quot;" : entity_for(byte);
    escaped += entity.empty() ? std::string_view(&byte, 1) : entity;
  }
  return escaped;
}

void print_line(std::string_view text) {
  fmt::print("{}\n", terminal_text(text));
}

void print_alarm(std::string_view text) {
  if (isatty(STDOUT_FILENO) == 0 || !environment("NO_COLOR").empty()) return print_line(text);
  fmt::print("\033[31m{}\033[0m\n", terminal_text(text));
}

void print_indented(std::string_view text) {
  for (const std::string& line : split(strip(text), '\n')) print_line("  " + line);
}

}  // namespace copilot_guard::cli
