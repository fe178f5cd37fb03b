// A finished run, in each of its forms. None of them holds a row.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/report/gate.hpp"

namespace copilot_guard::cli {

struct Report {
  std::string title;
  std::string generated_at;
  std::string provider_id;
  std::string prompt_version;
  int repeats = 1;
  std::vector<CaseResult> results;
  Summary summary;
  std::optional<BaselineChange> change;
  Gate gate;
  std::optional<VariedData> varied;
};

void print_report(const Report& report);
std::string json_report(const Report& report);
std::string markdown_report(const Report& report);
std::string junit_report(const Report& report);

// Reads an earlier JSON report. Throws SetupError.
Baseline read_baseline(const Path& path);

}  // namespace copilot_guard::cli
