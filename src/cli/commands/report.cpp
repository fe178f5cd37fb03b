#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "cli/commands/commands.hpp"
#include "cli/commands/server.hpp"
#include "cli/errors.hpp"
#include "cli/escape.hpp"
#include "cli/files.hpp"
#include "cli/report/html/parts.hpp"
#include "cli/report/html/survey.hpp"

namespace copilot_guard::cli {

// What the page finds is no failure of the command: audit is the one for a build to fail on.
int report_command(const Options& options) {
  if (options.html_out.empty()) throw SetupError("--html-out needs the name of a file");
  prepare_to_write(options.html_out);
  std::optional<EphemeralServer> ephemeral;
  Json survey = survey_database(administered_database(options, ephemeral), options.since);
  const bool has_extension = !survey["server"]["version"].is_null();
  write_text(options.html_out, render_page(std::move(survey)));
  print_line(fmt::format("wrote {}{}", options.html_out,
                         has_extension ? "" : ", which says how to begin: this database lacks the extension"));
  return exit_passed;
}

}  // namespace copilot_guard::cli
