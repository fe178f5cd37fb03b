// Which files of a schema's folder run, and in what order, by the conventions of the tools that write them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/files.hpp"

namespace copilot_guard::cli {

struct ScriptFile {
  Path path;
  bool is_migration = false;  // by its name, so its tool would run it in one transaction
};

// The source is a folder or one file. No down migration is listed. Throws SetupError.
std::vector<ScriptFile> list_scripts(const Path& source);

// Says which file runs before one with a lower number, if any does.
std::string surprise_in_order(const std::vector<ScriptFile>& files);

enum class Section { up, down };

// The section that the line starts, in a file that holds both directions.
std::optional<Section> section_started_by(const std::string& line);

}  // namespace copilot_guard::cli
