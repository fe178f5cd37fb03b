// guard.yaml as it is written. Whether its names and values hold is for a server to say.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "cli/json.hpp"
#include "cli/policy/label.hpp"
#include "cli/yaml.hpp"

namespace copilot_guard::cli {

struct PolicyFile {
  // A policy of one key, or of one entry of a key, by which the server's complaint finds its line.
  struct Piece {
    YamlValue place;
    Json policy;
  };
  struct Role {
    YamlValue place;  // its key is the role's name
    Json policy;
    std::vector<Piece> pieces;  // an entry comes before its key
  };
  struct Entry {
    YamlValue place;  // its key is the object's name
    std::string kind;
    Label label;
  };

  std::vector<Role> roles;
  std::vector<Entry> labels;
  std::vector<Entry> reviewed;
  // Without that section, the database's remembered names stay as they are.
  bool lists_remembered = false;
};

// Throws a SetupError that names the line.
PolicyFile read_policy_file(const Path& path);

}  // namespace copilot_guard::cli
