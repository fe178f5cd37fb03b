// Keeps untrusted text from acting as markup, or as commands to a terminal.
#pragma once

#include <string>
#include <string_view>

namespace copilot_guard::cli {

// One line. Control and direction characters are spelled out, as in \u001b.
std::string terminal_text(std::string_view text);

// For the middle of a line or a table cell, on GitHub too.
std::string markdown_text(std::string_view text);

// For an attribute or an element's content.
std::string xml_text(std::string_view text);

// Both write one line to standard output, through terminal_text.
void print_line(std::string_view text = {});
void print_alarm(std::string_view text);

// Writes each line of the text, indented by two spaces.
void print_indented(std::string_view text);

}  // namespace copilot_guard::cli
