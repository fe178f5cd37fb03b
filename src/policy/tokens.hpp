// Pseudonyms: "p_", 15 characters of a keyed hash of the value, and 5 of a keyed check on those.
#pragma once

#include <array>
#include <cstddef>
#include <string_view>

namespace copilot_guard::policy {

// The tokens of one role and class.
class Tokens {
 public:
  static constexpr std::size_t kLength = 22;

  // The role's name as the server stores it, and the class in UTF-8. Throws if the key file is missing or damaged.
  Tokens(std::string_view role_name, std::string_view class_name);

  // Writes kLength characters, with no terminator.
  void write(std::string_view value, char* out) const noexcept;
  bool is_valid(std::string_view token) const noexcept;
  bool operator==(const Tokens&) const = default;

 private:
  void write_check(const char* hash, char* out) const noexcept;

  // One for the hash and one for the check.
  std::array<unsigned char, 32> keys_{};
};

}  // namespace copilot_guard::policy
