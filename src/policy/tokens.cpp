#include "policy/tokens.hpp"

#include <sodium.h>

#include <bit>
#include <cstring>
#include <string>
#include <type_traits>

#include "pg/server.hpp"
#include "policy/token_key.hpp"

extern "C" {
#include "common/hashfn.h"
}

namespace copilot_guard::policy {
namespace {

constexpr std::string_view kPrefix = "p_";
// Five bits each. Among a billion values two share a hash once in 75,000 keys, and one guess in 33 million is valid.
constexpr std::size_t kHashLength = 15;
constexpr std::size_t kCheckLength = 5;
// Without the letters that are taken for digits.
constexpr const char* kAlphabet = "0123456789abcdefghjkmnpqrstvwxyz";

static_assert(kPrefix.size() + kHashLength + kCheckLength == Tokens::kLength);
static_assert(std::is_trivially_copyable_v<Tokens>);

// A character from each byte.
template <std::size_t length>
void spell(const unsigned char* digest, char* out) {
#pragma GCC unroll 16
  for (std::size_t i = 0; i < length; ++i) out[i] = kAlphabet[digest[i] % 32];
}

const unsigned char* bytes(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

}  // namespace

Tokens::Tokens(std::string_view role_name, std::string_view class_name) {
  static_assert(sizeof keys_ >= crypto_shorthash_siphashx24_KEYBYTES + sizeof(std::uint64_t));
  const TokenKey& key = token_key();
  // No name holds a zero byte, so no two pairs give the same text.
  const std::string scope = std::string(role_name) + '\0' + std::string(class_name);
  crypto_generichash(keys_.data(), keys_.size(), bytes(scope), scope.size(), key.data(), key.size());
}

void Tokens::write(std::string_view value, char* out) const noexcept {
  std::array<unsigned char, crypto_shorthash_siphashx24_BYTES> digest;
  crypto_shorthash_siphashx24(digest.data(), bytes(value), value.size(), keys_.data());
  std::memcpy(out, kPrefix.data(), kPrefix.size());
  char* hash = out + kPrefix.size();
  spell<kHashLength>(digest.data(), hash);
  write_check(hash, hash + kHashLength);
}

bool Tokens::is_valid(std::string_view token) const noexcept {
  if (token.size() != kLength || !token.starts_with(kPrefix)) return false;
  const char* hash = token.data() + kPrefix.size();
  std::array<char, kCheckLength> expected;
  write_check(hash, expected.data());
  return std::memcmp(expected.data(), hash + kHashLength, kCheckLength) == 0;
}

// The check only catches mistakes: a forged one finds no rows. So it takes the server's quickest hash, which stays the
// same from version to version, under a seed that tells nothing about the other key.
void Tokens::write_check(const char* hash, char* out) const noexcept {
  std::uint64_t seed = 0;
  std::memcpy(&seed, keys_.data() + crypto_shorthash_siphashx24_KEYBYTES, sizeof seed);
  const auto digest =
      std::bit_cast<std::array<unsigned char, 8>>(hash_bytes_extended(bytes({hash, kHashLength}), kHashLength, seed));
  spell<kCheckLength>(digest.data(), out);
}

}  // namespace copilot_guard::policy
