#include "policy/token_key.hpp"

#include <sodium.h>
#include <unistd.h>

#include <fstream>
#include <optional>
#include <system_error>

extern "C" {
#include "access/xlog.h"
#include "storage/fd.h"
}

namespace copilot_guard::policy {
namespace {

// Relative to the data directory, where the server runs.
constexpr const char* kKeyFile = "copilot_guard_token.key";
// While this exists, a missing key is a lost one, and none is made in its place.
constexpr const char* kMarkerFile = "copilot_guard_token.expected";

// The file is one line: this, in hexadecimal.
struct Stored {
  TokenKey key;
  std::array<unsigned char, crypto_generichash_BYTES_MIN> checksum;
};
constexpr std::size_t kDigits = 2 * sizeof(Stored);

TokenKey loaded_key;
std::optional<pg::Error> fault;

pg::Error key_error(const std::string& problem) {
  return {ERRCODE_CONFIG_FILE_ERROR,
          std::string("copilot_guard: the token key file \"") + kKeyFile + "\" in the data directory " + problem,
          std::string("Copy it from the primary, a backup or the cluster before pg_upgrade, and restart. For a new "
                      "key, which ends all earlier tokens, remove it and \"") +
              kMarkerFile + "\" on the primary, and restart."};
}

std::string last_failure() {
  return std::generic_category().message(errno);
}

bool is_absent(const char* file) {
  return access(file, F_OK) != 0 && errno == ENOENT;
}

Stored with_checksum(const TokenKey& key) {
  Stored stored{key, {}};
  crypto_generichash(stored.checksum.data(), stored.checksum.size(), key.data(), key.size(), nullptr, 0);
  return stored;
}

// Whole or not at all. The server's umask sets the permissions.
bool write_durably(const char* name, const std::string& line) {
  const std::string temporary = std::string(name) + ".tmp";
  std::ofstream file(temporary);
  file << line << '\n';
  file.close();
  return file && pg::call([&] { return durable_rename(temporary.c_str(), name, LOG); }) == 0;
}

void make_key() {
  TokenKey key;
  if (!pg_strong_random(key.data(), key.size())) throw key_error("could not be made: there is no source of randomness");
  const Stored stored = with_checksum(key);
  std::array<char, kDigits + 1> digits{};
  sodium_bin2hex(digits.data(), digits.size(), reinterpret_cast<const unsigned char*>(&stored), sizeof stored);
  if (!write_durably(kKeyFile, digits.data())) throw key_error("could not be written: " + last_failure());
}

TokenKey read_key() {
  std::ifstream file(kKeyFile);
  if (!file) throw key_error(errno == ENOENT ? "is missing" : "could not be read: " + last_failure());
  std::array<char, 2 * kDigits> text{};
  file.read(text.data(), text.size());
  Stored stored{};
  std::size_t length = 0;
  const bool is_hex = sodium_hex2bin(reinterpret_cast<unsigned char*>(&stored), sizeof stored, text.data(),
                                     file.gcount(), " \r\n", &length, nullptr) == 0;
  if (!is_hex || length != sizeof stored || stored.checksum != with_checksum(stored.key).checksum) {
    throw key_error("is damaged");
  }
  return stored.key;
}

// Such a cluster continues another one, whose tokens must stay valid here.
bool inherits_its_key() {
  return IsBinaryUpgrade || !is_absent(STANDBY_SIGNAL_FILE) || !is_absent(RECOVERY_SIGNAL_FILE);
}

}  // namespace

void load_token_key() {
  try {
    if (sodium_init() < 0) throw key_error("cannot be used, as libsodium failed to start");
    if (is_absent(kMarkerFile)) {
      if (is_absent(kKeyFile) && !inherits_its_key()) make_key();
      // If this fails, the next start tries again.
      write_durably(kMarkerFile, std::string("While this file exists, no new ").append(kKeyFile).append(" is made."));
    }
    loaded_key = read_key();
  } catch (const pg::Error& error) {
    fault = error;
    pg::call([&] { ereport(LOG, errmsg("%s", error.what()), errhint("%s", error.hint.c_str())); });
  }
}

const TokenKey& token_key() {
  if (fault) throw pg::Error(*fault);
  return loaded_key;
}

}  // namespace copilot_guard::policy
