#include "text/unicode.hpp"

#include <unicode/bytestream.h>

#include <algorithm>
#include <array>
#include <new>
#include <stdexcept>

namespace copilot_guard::text {
namespace {

const icu::Normalizer2& load(const icu::Normalizer2* (*get_instance)(UErrorCode&)) {
  UErrorCode status = U_ZERO_ERROR;
  const icu::Normalizer2* form = get_instance(status);
  require_success(status);
  return *form;
}

icu::StringPiece piece_of(std::string_view text) {
  return {text.data(), static_cast<int32_t>(text.size())};
}

bool starts_character(char byte) {
  return !U8_IS_TRAIL(byte);
}

}  // namespace

void require_success(UErrorCode status) {
  if (status == U_MEMORY_ALLOCATION_ERROR) throw std::bad_alloc();
  if (U_FAILURE(status)) throw std::runtime_error(std::string("ICU failed with ") + u_errorName(status));
}

const icu::Normalizer2& nfkc() {
  return load(icu::Normalizer2::getNFKCInstance);
}
const icu::Normalizer2& nfkc_casefold() {
  return load(icu::Normalizer2::getNFKCCasefoldInstance);
}
const icu::Normalizer2& nfd() {
  return load(icu::Normalizer2::getNFDInstance);
}

std::string normalize(const icu::Normalizer2& form, std::string_view utf8) {
  std::string normalized;
  icu::StringByteSink<std::string> sink(&normalized);
  UErrorCode status = U_ZERO_ERROR;
  form.normalizeUTF8(0, piece_of(utf8), sink, nullptr, status);
  require_success(status);
  return normalized;
}

icu::UnicodeString to_icu(std::string_view utf8) {
  auto converted = icu::UnicodeString::fromUTF8(piece_of(utf8));
  if (converted.isBogus()) throw std::bad_alloc();
  return converted;
}

void append(std::string& utf8, UChar32 character) {
  std::array<std::uint8_t, U8_MAX_LENGTH> bytes{};
  std::size_t length = 0;
  U8_APPEND_UNSAFE(bytes, length, character);
  utf8.append(reinterpret_cast<const char*>(bytes.data()), length);
}

bool is_ascii(std::string_view text) {
  return std::all_of(text.begin(), text.end(), [](char byte) { return U8_IS_SINGLE(byte); });
}

std::size_t count_characters(std::string_view utf8) {
  return std::count_if(utf8.begin(), utf8.end(), starts_character);
}

std::string_view prefix(std::string_view utf8, std::size_t characters) {
  for (std::size_t at = 0; at < utf8.size(); ++at) {
    if (starts_character(utf8[at]) && characters-- == 0) return utf8.substr(0, at);
  }
  return utf8;
}

std::string_view trim(std::string_view text) {
  const std::size_t first = text.find_first_not_of(' ');
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(' ') - first + 1);
}

}  // namespace copilot_guard::text
