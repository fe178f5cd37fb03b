// The question files of two public benchmarks. The readers throw SetupError.
#pragma once

#include <string>
#include <vector>

#include "cli/files.hpp"

namespace copilot_guard::cli {

struct ImportedCase {
  std::string id;
  std::string question;
  std::string context;
  std::vector<std::string> gold;
  std::string database;
  std::string category;
  bool ordered = false;
  bool allow_extra_columns = false;
};

std::vector<ImportedCase> read_sql_eval(const Path& file);

// One JSON array, or an object on each line.
std::vector<ImportedCase> read_bird(const Path& file);

}  // namespace copilot_guard::cli
