#pragma once

#include <string>
#include <string_view>

struct pg_cryptohash_ctx;
struct ResourceOwnerData;

namespace copilot_guard::pg {

// The server's SHA-256. It needs no transaction, and one object serves any number of texts.
class Sha256 {
 public:
  Sha256();
  ~Sha256();
  Sha256(const Sha256&) = delete;
  Sha256& operator=(const Sha256&) = delete;

  // The digest in lower-case hexadecimal.
  std::string hex(std::string_view text);

 private:
  ResourceOwnerData* owner_;
  pg_cryptohash_ctx* context_ = nullptr;
};

}  // namespace copilot_guard::pg
