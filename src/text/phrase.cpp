#include "text/phrase.hpp"

#include <unicode/uchar.h>
#include <unicode/uspoof.h>

#include <array>
#include <unordered_map>

#include "text/pattern.hpp"
#include "text/unicode.hpp"

namespace copilot_guard::text {
namespace {

constexpr std::string_view gap = R"([\n -/:-@\[-`{-~]*)";

std::string skeleton_of(std::string_view utf8) {
  static const USpoofChecker* const checker = [] {
    UErrorCode status = U_ZERO_ERROR;
    const USpoofChecker* opened = uspoof_open(&status);
    require_success(status);
    return opened;
  }();
  icu::UnicodeString skeleton;
  UErrorCode status = U_ZERO_ERROR;
  uspoof_getSkeletonUnicodeString(checker, 0, to_icu(utf8), skeleton, &status);
  require_success(status);
  std::string converted;
  return skeleton.toUTF8String(converted);
}

// Small capitals, boxed letters and the like have no skeleton, but their names say which letter they show.
UChar32 latin_letter_in(UChar32 character) {
  static const RE2& latin_name = compile(R"((?:LATIN|REGIONAL INDICATOR) .*?LETTER.*? ([A-Z])(?: WITH .*)?$)");
  if (character < 0x80 || (U_GET_GC_MASK(character) & (U_GC_LC_MASK | U_GC_SO_MASK)) == 0) return character;
  std::array<char, 128> name{};
  UErrorCode status = U_ZERO_ERROR;
  u_charName(character, U_UNICODE_CHAR_NAME, name.data(), name.size() - 1, &status);
  Match<1> match;
  return U_SUCCESS(status) && find<1>(latin_name, name.data(), 0, match) ? match[1][0] : character;
}

// Lower-case letters and digits, ASCII punctuation, and a space for any other symbol.
std::string simplify(std::string_view utf8) {
  std::string simple;
  for_each_character(utf8, [&](UChar32 character) {
    character = u_foldCase(latin_letter_in(character), U_FOLD_CASE_DEFAULT);
    if ((U_GET_GC_MASK(character) & (U_GC_M_MASK | U_GC_C_MASK)) != 0) return;
    // The skeleton of a capital I is l, so case-blind matching cannot tell the two apart.
    append(simple, character == 'l' ? 'i' : character < 0x80 || u_isalnum(character) ? character : ' ');
  });
  return simple;
}

struct Folds {
  std::string as_spelled;
  std::string as_seen;
};

// A symbol that looks like a letter (×, 🅰) may stand for it, or may only part two words.
enum class Symbols { as_gaps, as_letters };

std::string fold_spelling(std::string_view utf8, Symbols symbols) {
  std::string folded;
  for_each_character(normalize(nfkc_casefold(), utf8), [&](UChar32 character) {
    std::string part;
    append(part, character);
    if (character >= 0x80 || u_isalpha(character)) part = simplify(skeleton_of(part));
    const bool stays = u_isalnum(character) || part.empty() ||
                       (is_ascii(part) && (symbols == Symbols::as_letters || !u_isalnum(part[0])));
    folded += stays ? part : " ";
  });
  return folded;
}

Folds fold(UChar32 character) {
  if (u_isUWhiteSpace(character)) return u_isblank(character) ? Folds{" ", " "} : Folds{"\n", "\n"};
  if (character == U'。') return {".", "."};
  std::string text;
  append(text, character);
  if (character < 0x80 && u_iscntrl(character)) return {};
  Folds folds{fold_spelling(text, Symbols::as_gaps), {}};

  // Models read tag characters as the ASCII that they mirror, though nobody sees them.
  constexpr UChar32 tags = 0xE0000;
  constexpr std::string_view stand_ins = "013457@$";
  constexpr std::string_view stood_for = "oieastas";
  if (character >= tags + ' ' && character <= tags + '~') {
    folds.as_seen = fold(character - tags).as_spelled;
  } else if (const std::size_t at = stand_ins.find(text); at != std::string_view::npos) {
    folds.as_seen = stood_for.substr(at, 1);
  } else if (character >= 0x80 && u_isupper(character)) {
    folds.as_seen = fold_spelling(simplify(skeleton_of(normalize(nfkc(), text))), Symbols::as_letters);
  } else {
    folds.as_seen = fold_spelling(text, Symbols::as_letters);
  }
  return folds;
}

// Folding one character takes microseconds, and text repeats its characters.
class Folder {
 public:
  const Folds& operator()(UChar32 character) {
    static const auto& ascii = *[] {
      auto* all = new std::array<Folds, 0x80>;
      for (UChar32 each = 0; each < 0x80; ++each) (*all)[each] = fold(each);
      return all;
    }();
    if (character < 0x80) return ascii[character];
    if (!u_isdefined(character) || u_charType(character) == U_PRIVATE_USE_CHAR) return ascii[0];
    const auto known = others_.find(character);
    return known != others_.end() ? known->second : others_.emplace(character, fold(character)).first->second;
  }

 private:
  std::unordered_map<UChar32, Folds> others_;
};

}  // namespace

const RE2& compile_phrase(std::string_view phrase) {
  Folder folder;
  std::string pattern;
  bool escaped = false;
  bool in_class = false;
  for_each_character(phrase, [&](UChar32 character) {
    if (escaped || in_class || !u_isalpha(character)) {
      if (character != ' ' || in_class) append(pattern, character);
      if (character == '(' && !escaped && !in_class) pattern += "?:";
      if (!escaped && (character == '[' || character == ']')) in_class = character == '[';
      escaped = !escaped && character == '\\';
      return;
    }
    pattern += "(?:";
    for_each_character(folder(character).as_spelled, [&](UChar32 part) {
      std::string letter;
      append(letter, part);
      pattern.append(RE2::QuoteMeta(letter)).append(gap);
    });
    pattern += ')';
  });
  return compile(pattern);
}

FoldedText::FoldedText(std::string_view utf8) {
  Folder folder;
  for_each_character(utf8, [&](UChar32 character) {
    const Folds& folds = folder(character);
    as_spelled_ += folds.as_spelled;
    as_seen_ += folds.as_seen;
  });
}

bool FoldedText::contains(const RE2& phrase) const {
  return text::contains(as_spelled_, phrase) || (as_seen_ != as_spelled_ && text::contains(as_seen_, phrase));
}

}  // namespace copilot_guard::text
