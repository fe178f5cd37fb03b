// Which files of a schema's folder run, and in what order, by the conventions of the tools that write them.
#pragma once

#include <vector>

#include "cli/files.hpp"

namespace copilot_guard::cli {

struct ScriptFile {
  Path path;
  bool is_migration = false;  // by its name, so its tool would run it in one transaction
};

// The source is a folder or one file. No down migration is listed. Throws SetupError.
std::vector<ScriptFile> list_scripts(const Path& source);

}  // namespace copilot_guard::cli
