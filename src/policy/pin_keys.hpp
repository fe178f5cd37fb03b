// A role's pin keys. Their hashes are a setting of the role, so dumps and standbys have them, and no policy does.
#pragma once

#include <string>
#include <string_view>

#include "pg/boundary.hpp"

namespace copilot_guard::policy {

void define_pin_key_setting();

class PinKeys {
 public:
  PinKeys() = default;
  explicit PinKeys(Oid role);

  bool any() const { return !hashes_.empty(); }
  bool include(std::string_view key) const;

 private:
  std::string hashes_;  // SHA-256 in hexadecimal, the newest first, with a space between
};

// Overwrites the secret part of any key in the text, whole or cut short.
void blot_out_pin_keys(char* text) noexcept;

}  // namespace copilot_guard::policy
