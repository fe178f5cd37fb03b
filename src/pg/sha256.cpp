#include "pg/sha256.hpp"

#include <array>
#include <new>

#include "pg/boundary.hpp"

extern "C" {
#include "common/cryptohash.h"
#include "common/sha2.h"
#include "utils/builtins.h"
#include "utils/resowner.h"
}

namespace copilot_guard::pg {

// With OpenSSL a context registers with the current resource owner, and outside a transaction there is none.
Sha256::Sha256() : owner_(call([] { return ResourceOwnerCreate(nullptr, "copilot_guard SHA-256"); })) {
  ResourceOwner const outer = std::exchange(CurrentResourceOwner, owner_);
  try {
    context_ = call([] { return pg_cryptohash_create(PG_SHA256); });
    if (context_ == nullptr) throw std::bad_alloc();
  } catch (...) {
    CurrentResourceOwner = outer;
    ResourceOwnerDelete(owner_);
    throw;
  }
  CurrentResourceOwner = outer;
}

Sha256::~Sha256() {
  pg_cryptohash_free(context_);
  ResourceOwnerDelete(owner_);
}

std::string Sha256::hex(std::string_view text) {
  std::array<uint8, PG_SHA256_DIGEST_LENGTH> digest{};
  if (pg_cryptohash_init(context_) < 0 ||
      pg_cryptohash_update(context_, reinterpret_cast<const uint8*>(text.data()), text.size()) < 0 ||
      pg_cryptohash_final(context_, digest.data(), digest.size()) < 0) {
    throw Error(ERRCODE_INTERNAL_ERROR, "could not compute a SHA-256 digest");
  }
  std::string hex(2 * digest.size(), '\0');
  hex_encode(reinterpret_cast<const char*>(digest.data()), digest.size(), hex.data());
  return hex;
}

}  // namespace copilot_guard::pg
