// The four replica commands. Each returns its exit code, or throws for a mistake in set-up.
#pragma once

#include <string>
#include <vector>

namespace copilot_guard::cli::replica {

struct Request {
  std::string source;
  std::string policy;
  std::vector<std::string> skip;
  std::vector<std::string> skip_extensions;
  bool allow_drop = false;
  bool allow_loosening = false;
  double max_lag = 30;
  bool json = false;
};

int create_command(const Request& request);
int sync_command(const Request& request);
int status_command(const Request& request);
int drop_command(const Request& request);

}  // namespace copilot_guard::cli::replica
