#include "cli/escape.hpp"

#include <fmt/core.h>
#include <unicode/uchar.h>
#include <unistd.h>

#include "cli/strings.hpp"
#include "text/markdown.hpp"
#include "text/unicode.hpp"

namespace copilot_guard::cli {
namespace {

bool is_unprintable(UChar32 character) {
  return (U_GET_GC_MASK(character) & (U_GC_CC_MASK | U_GC_ZL_MASK | U_GC_ZP_MASK)) != 0 ||
         u_hasBinaryProperty(character, UCHAR_BIDI_CONTROL) ||
         u_hasBinaryProperty(character, UCHAR_NONCHARACTER_CODE_POINT);
}

std::string_view entity_for(char byte) {
  return byte == '&' ? "&amp;" : byte == '<' ? "&lt;" : byte == '>' ? "&gt;" : byte == '"' ? "&quot;" : "";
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
  return text::escape_markdown(terminal_text(text), text::MarkdownPlace::within_comment);
}

std::string xml_text(std::string_view text) {
  std::string escaped;
  for (const char byte : terminal_text(text)) {
    const std::string_view entity = entity_for(byte);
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
