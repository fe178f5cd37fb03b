#include "cli/database/address.hpp"

#include <fmt/core.h>
#include <libpq-fe.h>
#include <netdb.h>
#include <netinet/in.h>

#include <memory>
#include <optional>

#include "cli/errors.hpp"
#include "cli/strings.hpp"

namespace copilot_guard::cli {
namespace {

using Settings = std::map<std::string, std::string>;

std::optional<Settings> take_settings(PQconninfoOption* options) {
  const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> owned(options, PQconninfoFree);
  if (!owned) return std::nullopt;
  Settings settings;
  for (const PQconninfoOption* option = options; option->keyword != nullptr; ++option) {
    if (option->val != nullptr) settings[option->keyword] = option->val;
  }
  return settings;
}

// Nothing if the text is no IP address. The resolver also reads spellings such as 2130706433, so it is asked.
std::optional<bool> is_loopback_address(const std::string& text) {
  addrinfo hints{};
  hints.ai_flags = AI_NUMERICHOST;
  addrinfo* found = nullptr;
  if (getaddrinfo(text.c_str(), nullptr, &hints, &found) != 0) return std::nullopt;
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owned(found, freeaddrinfo);
  if (found->ai_family == AF_INET) {
    return ntohl(reinterpret_cast<const sockaddr_in*>(found->ai_addr)->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
  }
  const in6_addr& address = reinterpret_cast<const sockaddr_in6*>(found->ai_addr)->sin6_addr;
  return IN6_IS_ADDR_LOOPBACK(&address) || (IN6_IS_ADDR_V4MAPPED(&address) && address.s6_addr[12] == IN_LOOPBACKNET);
}

bool is_local_address(const std::string& address) {
  return address.empty() || is_loopback_address(address).value_or(false);
}

bool is_service_name(const std::string& host) {
  return !host.empty() && host != "localhost" && host.find_first_of("./:") == std::string::npos &&
         !is_loopback_address(host);
}

void refuse_remote(const std::vector<std::string>& hosts) {
  if (hosts.empty()) return;
  throw SetupError(
      fmt::format("remote_host: {} is not local, and the gate runs untrusted SQL; if it is a test database, "
                  "set allow_remote: true in the config",
                  join(hosts, ", ")));
}

}  // namespace

bool is_local_host(const std::string& host) {
  if (host.empty() || host.starts_with('/')) return true;
  return is_loopback_address(host).value_or(host.find_first_of(".:") == std::string::npos ||
                                            ascii_lower(host).ends_with(".localhost"));
}

Database Database::from_url(const std::string& url, bool allow_remote) {
  // libpq's own message may quote the password. So may a host or port that an unescaped password has spilled into.
  const std::optional<Settings> parsed = take_settings(PQconninfoParse(url.c_str(), nullptr));
  Settings read = parsed.value_or(Settings());
  const bool spilled =
      url.find("://") != std::string::npos && read["dbname"].find('@') != std::string::npos && read["user"].empty();
  if (!parsed || spilled || read["host"].find('@', 1) != std::string::npos ||
      read["port"].find_first_not_of("0123456789, ") != std::string::npos) {
    throw SetupError(
        "the database URL is malformed; write it as postgresql://user:password@host:port/name, "
        "and percent-encode any @, / or % in the password");
  }
  return {*parsed, allow_remote};
}

std::string Database::connection_string() const {
  Settings all = settings;
  all["client_encoding"] = "UTF8";
  all.try_emplace("connect_timeout", "5");
  all.try_emplace("fallback_application_name", "copilot-guard");
  return Database{all}.keywords();
}

std::string Database::keywords() const {
  std::string text;
  for (const auto& [keyword, value] : settings) {
    text += keyword + "='";
    for (const char byte : value) {
      if (byte == '\\' || byte == '\'') text += '\\';
      text += byte;
    }
    text += "' ";
  }
  return text;
}

std::vector<std::string> Database::secrets() const {
  std::vector<std::string> found;
  for (const auto& [keyword, value] : settings) {
    if (keyword.ends_with("password")) found.push_back(value);
  }
  return found;
}

void Database::check_hosts() const {
  if (allow_remote) return;
  Settings effective = settings;
  if (!settings.contains("service")) effective.merge(take_settings(PQconndefaults()).value_or(Settings()));
  std::vector<std::string> remote;
  for (const std::string& host : split(effective["host"], ',')) {
    if (!is_local_host(host)) remote.push_back(host);
  }
  for (const std::string& address : split(effective["hostaddr"], ',')) {
    if (!is_local_address(address)) remote.push_back(address);
  }
  refuse_remote(remote);
}

void Database::check_connected_host(const std::string& host, const std::string& address) const {
  if (allow_remote) return;
  if (!is_local_host(host)) refuse_remote({host});
  if (!is_local_address(address) && !is_service_name(host)) refuse_remote({address});
}

}  // namespace copilot_guard::cli
