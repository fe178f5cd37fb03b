// Takes from a text what only shapes it, so that its figures can be read.
#include <unicode/uchar.h>

#include <algorithm>

#include "text/figures.hpp"
#include "text/pattern.hpp"
#include "text/sanitize.hpp"
#include "text/unicode.hpp"

namespace copilot_guard::text {
namespace {

std::string with_plain_digits(std::string_view utf8) {
  if (is_ascii(utf8)) return sanitize(utf8);
  std::string plain;
  for_each_character(utf8, [&](UChar32 character) {
    if (u_isdigit(character)) character = '0' + u_charDigitValue(character);
    append(plain, character == U'−' ? '-' : character);
  });
  return sanitize(plain);
}

std::string without_emphasis(std::string line) {
  static const RE2& marks = compile(R"(\*\*+|`)");
  if (line.find_first_of("*`") != std::string::npos) RE2::GlobalReplace(&line, marks, "");
  return line;
}

// The numbers of a list's items, and of a table's rows under a head such as "#", claim nothing. A list may start again,
// or go on after one inside it, but skips no number.
class Numbering {
 public:
  std::string_view strip(std::string_view line) {
    static const RE2& head = compile(R"((?i)^\| *(?:#|no\.?|rank)? *\|.*\pL)");
    static const RE2& row = compile(R"(\| *#?(\d{1,6})\.? *\|)");
    static const RE2& item = compile(R"([#>*_ ]*(\d{1,6})[.)] )");
    in_numbered_table_ = line.starts_with('|') && (in_numbered_table_ || contains(line, head));
    Match<1> match;
    if (!find<1>(in_numbered_table_ ? row : item, line, 0, match, RE2::ANCHOR_START)) return line;
    const int number = std::stoi(std::string(match[1]));
    if (number < 1 || number > highest_ + 1) return line;
    highest_ = std::max(highest_, number);
    return line.substr(match[0].size());
  }

 private:
  int highest_ = 0;
  bool in_numbered_table_ = false;
};

}  // namespace

std::string plain_text(std::string_view utf8) {
  std::string plain;
  Numbering numbering;
  for (std::size_t start = 0; start < utf8.size();) {
    const std::size_t end = std::min(utf8.find('\n', start), utf8.size());
    const std::string line = without_emphasis(with_plain_digits(utf8.substr(start, end - start)));
    plain.append(start == 0 ? "" : "\n").append(numbering.strip(trim(line)));
    start = end + 1;
  }
  return plain;
}

}  // namespace copilot_guard::text
