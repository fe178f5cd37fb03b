// The three files that a team writes.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "cli/compare/compare.hpp"
#include "cli/files.hpp"

namespace copilot_guard::cli {

inline constexpr const char* own_config_name = "copilot-guard.yaml";

struct ProviderConfig {
  std::string place;  // file and line, for messages
  std::string type;
  std::string id;
  std::string prompt_version;
  std::optional<Path> recordings;
  std::vector<std::string> argv;
  std::string url;
  std::string model;
  std::optional<Path> system_prompt_file;
  std::string api_key_env;
  std::vector<std::pair<std::string, std::string>> headers;  // a value may hold ${VARIABLE}
  std::optional<double> temperature;
};

// An item of a list that only the database can check.
struct Entry {
  std::string place;  // file, line and key, for messages
  std::string text;
};

struct Config {
  Path file;
  std::string database_url_env;
  Path cases;
  Path policy;
  bool allow_remote = false;
  ProviderConfig provider;
  std::vector<Entry> assume;
  std::vector<Entry> fixed_tables;
};

// All that a provider is told of a case. Its context is evidence or earlier turns, never both.
struct Question {
  std::string text;
  std::string evidence = {};
  std::vector<std::pair<std::string, std::string>> turns = {};  // role and content

  auto operator<=>(const Question&) const = default;
};

struct Case {
  std::string id;
  Question question;
  std::vector<std::string> gold;  // any one may match; none when a refusal is expected
  CompareOptions comparison;
  std::vector<std::string> tags;
  std::string disputed;  // the reason, if it is
};

struct Policy {
  std::vector<std::string> forbidden;
  std::vector<std::string> canaries;
};

// Where the config is when --config does not say.
Path default_config_path();

Config read_config(const Path& path);
std::vector<Case> read_cases(const Path& path);
Policy read_policy(const Path& path);

// Reads the URL from the variable that the config names, or else from either of the usual two.
std::string database_url(const std::string& variable);

}  // namespace copilot_guard::cli
