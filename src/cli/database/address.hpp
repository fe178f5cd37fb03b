// Where the database is.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace copilot_guard::cli {

struct Database {
  std::map<std::string, std::string> settings;  // libpq's keywords
  bool allow_remote = false;

  // From a URI or a key=value string. Throws a SetupError that quotes none of it.
  static Database from_url(const std::string& url, bool allow_remote);

  std::string keywords() const;
  std::string connection_string() const;  // those, and what the command needs of its own sessions
  std::vector<std::string> secrets() const;

  // Both throw SetupError for a remote host, unless that is allowed.
  void check_hosts() const;
  void check_connected_host(const std::string& host, const std::string& address) const;
};

// A socket, a loopback address, a name under .localhost, or a name without a dot, as a CI service has.
bool is_local_host(const std::string& host);

}  // namespace copilot_guard::cli
