// What the text functions share of ICU.
#pragma once

#include <unicode/normalizer2.h>
#include <unicode/unistr.h>
#include <unicode/utf8.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace copilot_guard::text {

// Throws if an ICU call failed: std::bad_alloc, or else std::runtime_error.
void require_success(UErrorCode status);

const icu::Normalizer2& nfkc();
const icu::Normalizer2& nfkc_casefold();
const icu::Normalizer2& nfd();

std::string normalize(const icu::Normalizer2& form, std::string_view utf8);

icu::UnicodeString to_icu(std::string_view utf8);
void append(std::string& utf8, UChar32 character);
bool is_ascii(std::string_view text);
std::size_t count_characters(std::string_view utf8);

// The first `characters` characters.
std::string_view prefix(std::string_view utf8, std::size_t characters);

// Without spaces at either end.
std::string_view trim(std::string_view text);

// Calls visit(character) for each character, and skips bytes that are not UTF-8.
template <typename Visit>
void for_each_character(std::string_view utf8, Visit visit) {
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(utf8.data());
  for (std::size_t at = 0; at < utf8.size();) {
    UChar32 character = 0;
    U8_NEXT(bytes, at, utf8.size(), character);
    if (character >= 0) visit(character);
  }
}

}  // namespace copilot_guard::text
