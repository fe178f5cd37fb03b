#include <unicode/uchar.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>

#include "text/canary.hpp"
#include "text/unicode.hpp"

namespace copilot_guard::text {
namespace {

void append_folded(std::string& folded, UChar32 character) {
  // Some symbols decompose into letters (™), and those are punctuation here.
  if (!u_isalnum(character)) return;
  icu::UnicodeString plain(character);
  UErrorCode status = U_ZERO_ERROR;
  plain = nfd().normalize(nfkc_casefold().normalize(plain, status), status);
  require_success(status);
  for (int32_t at = 0; at < plain.length(); at = plain.moveIndex32(at, 1)) {
    // A Turkish lower() turns I into the dotless i, which case folding leaves apart from i.
    if (const UChar32 part = plain.char32At(at); u_isalnum(part)) append(folded, part == U'ı' ? 'i' : part);
  }
}

// Zero for what is dropped.
constexpr auto kFoldedAscii = [] {
  std::array<char, 128> folded{};
  for (char digit = '0'; digit <= '9'; ++digit) folded[digit] = digit;
  for (char letter = 'a'; letter <= 'z'; ++letter) folded[letter] = folded[letter - 'a' + 'A'] = letter;
  return folded;
}();

constexpr std::size_t kWord = sizeof(std::uint64_t);

bool is_ascii_word(const std::uint8_t* bytes) {
  std::uint64_t word = 0;
  std::memcpy(&word, bytes, kWord);
  return (word & 0x8080808080808080) == 0;
}

// Without a branch, which punctuation would make unpredictable.
char* fold_ascii(char* out, std::uint8_t byte) {
  const char form = kFoldedAscii[byte];
  *out = form;
  return out + (form != 0 ? 1 : 0);
}

// The folded forms of consecutive characters. ICU is asked once for each, when a text first uses the block.
struct Block {
  static constexpr UChar32 kCharacters = 128;

  explicit Block(UChar32 first) {
    for (UChar32 offset = 0; offset < kCharacters; ++offset) {
      append_folded(forms, first + offset);
      starts[offset + 1] = static_cast<std::uint16_t>(forms.size());
    }
    forms.append(kWord, '\0');
  }

  std::string forms;
  std::array<std::uint16_t, kCharacters + 1> starts{};
};

// Blocks live as long as the process: a backend runs no destructors at exit.
std::array<std::atomic<const Block*>, (UCHAR_MAX_VALUE + 1) / Block::kCharacters> blocks;

const Block& block_of(UChar32 character) {
  std::atomic<const Block*>& slot = blocks[character / Block::kCharacters];
  const Block* known = slot.load(std::memory_order_acquire);
  if (known != nullptr) return *known;
  auto made = std::make_unique<const Block>(character - character % Block::kCharacters);
  return slot.compare_exchange_strong(known, made.get()) ? *made.release() : *known;
}

}  // namespace

std::string fold_for_canary(std::string_view utf8) {
  // There is always room for the rest of the text at its present length, and for one word more.
  std::string folded(utf8.size() + kWord, '\0');
  char* out = folded.data();
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(utf8.data());
  for (std::size_t at = 0; at < utf8.size();) {
    if (U8_IS_SINGLE(bytes[at])) {
      out = fold_ascii(out, bytes[at++]);
      for (; at + kWord <= utf8.size() && is_ascii_word(bytes + at); at += kWord) {
#pragma GCC unroll 8
        for (std::size_t next = 0; next < kWord; ++next) out = fold_ascii(out, bytes[at + next]);
      }
      continue;
    }
    const std::size_t begin = at;
    UChar32 character = 0;
    U8_NEXT(bytes, at, utf8.size(), character);
    if (character < 0) continue;
    const Block& block = block_of(character);
    const std::size_t offset = character & (Block::kCharacters - 1);
    const char* form = block.forms.data() + block.starts[offset];
    const std::size_t length = block.starts[offset + 1] - block.starts[offset];
    if (length <= at - begin) {
      std::memcpy(out, form, kWord);  // one instruction, unlike a copy of the exact length
    } else {
      const std::size_t written = out - folded.data();
      folded.resize(std::max(folded.size(), written + length + (utf8.size() - at) + kWord));
      out = folded.data() + written;
      std::memcpy(out, form, length);
    }
    out += length;
  }
  folded.resize(out - folded.data());
  return folded;
}

}  // namespace copilot_guard::text
