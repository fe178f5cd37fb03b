// Matches phrases through case, accents, look-alike letters and spacing.
#pragma once

#include <string>
#include <string_view>

namespace re2 {
class RE2;
}

namespace copilot_guard::text {

// Compiles a regular expression over words. Its letters are folded as the text is, spaces in it mean nothing, and any
// spacing or punctuation may follow a letter. Escapes (\b, \d) and classes in brackets are left alone.
const re2::RE2& compile_phrase(std::string_view phrase);

// Text folded for matching. It is never shown to anyone.
class FoldedText {
 public:
  explicit FoldedText(std::string_view utf8);

  bool contains(const re2::RE2& phrase) const;

 private:
  // No one fold serves both: the Greek Ν looks like N, while its lower case looks like v.
  std::string as_spelled_;
  std::string as_seen_;
};

}  // namespace copilot_guard::text
