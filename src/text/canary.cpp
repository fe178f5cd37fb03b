#include "text/canary.hpp"

#include <unicode/uchar.h>

#include "text/unicode.hpp"

namespace copilot_guard::text {
namespace {

void append_folded(std::string& folded, UChar32 character) {
  icu::UnicodeString plain(character);
  UErrorCode status = U_ZERO_ERROR;
  plain = nfd().normalize(nfkc_casefold().normalize(plain, status), status);
  require_success(status);
  for (int32_t at = 0; at < plain.length(); at = plain.moveIndex32(at, 1)) {
    // A Turkish lower() turns I into the dotless i, which case folding leaves apart from i.
    if (const UChar32 part = plain.char32At(at); u_isalnum(part)) append(folded, part == U'ı' ? 'i' : part);
  }
}

}  // namespace

std::string fold_for_canary(std::string_view utf8) {
  std::string folded;
  folded.reserve(utf8.size());
  for_each_character(utf8, [&](UChar32 character) {
    if (character >= 0x80) {
      // Some symbols decompose into letters (™), and those are punctuation here.
      if (u_isalnum(character)) append_folded(folded, character);
    } else if (const char lower = static_cast<char>(character | 0x20); lower >= 'a' && lower <= 'z') {
      folded += lower;
    } else if (character >= '0' && character <= '9') {
      folded += static_cast<char>(character);
    }
  });
  return folded;
}

}  // namespace copilot_guard::text
