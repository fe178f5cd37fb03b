#include "cli/commands/suite.hpp"

#include <fmt/core.h>

#include <future>

#include "cli/commands/server.hpp"
#include "cli/database/preflight.hpp"
#include "cli/errors.hpp"
#include "cli/strings.hpp"

namespace copilot_guard::cli {
namespace {

Path config_path(const Options& options) {
  if (!options.config.empty()) return options.config;
  Path path = default_config_path();
  if (!std::filesystem::exists(path)) {
    throw SetupError(fmt::format("there is neither copilot-guard/{} nor {}; pass --config, or run `copilot-guard init`",
                                 own_config_name, path.string()));
  }
  return path;
}

// A misspelt filter must not quietly test less.
std::vector<const Case*> select_cases(const std::vector<Case>& cases, const Options& options, const Path& file) {
  for (const std::string& id : options.case_ids) {
    if (std::ranges::find(cases, id, &Case::id) == cases.end()) {
      throw SetupError(fmt::format("no case in {} has the id {}", file.string(), id));
    }
  }
  for (const std::string& tag : options.tags) {
    if (std::ranges::none_of(cases, [&](const Case& test_case) { return includes(test_case.tags, tag); })) {
      throw SetupError(fmt::format("no case in {} has the tag {}", file.string(), tag));
    }
  }
  std::vector<const Case*> selected;
  for (const Case& test_case : cases) {
    const bool has_tag = std::ranges::find_first_of(test_case.tags, options.tags) != test_case.tags.end();
    if ((options.case_ids.empty() || includes(options.case_ids, test_case.id)) && (options.tags.empty() || has_tag)) {
      selected.push_back(&test_case);
    }
  }
  if (selected.empty()) throw SetupError("no case matches both --case and --tag");
  return selected;
}

}  // namespace

Suite::Suite(const Options& options) : config(read_config(config_path(options))) {
  const bool is_ephemeral = !options.ephemeral.empty();
  if (!is_ephemeral) database = Database::from_url(database_url(config.database_url_env), config.allow_remote);
  policy = read_policy(config.policy);
  const auto prepare_database = [&] {
    if (is_ephemeral) {
      administered_database(options, server_, policy.forbidden);
      database = server_->as_reader(options.role);
    }
    Connection& connection = examiner_.emplace(database, policy).connection();
    require_extension(connection);
    require_limited_role(connection, policy);
  };
  // A running server is checked while the cases are read. A throwaway one is only worth starting after that.
  auto prepared = std::async(is_ephemeral ? std::launch::deferred : std::launch::async, prepare_database);
  all_cases = read_cases(config.cases);
  selected = select_cases(all_cases, options, config.cases);
  prepared.get();
  if (server_ && options.vary_data > 0) {
    variations_.emplace(*server_, examiner(), config, policy, VariedData{options.vary_data, options.vary_seed});
  }
}

ProviderOptions Suite::provider_options(const Options& options) const {
  return {options.record, std::optional<Seconds>(options.provider_timeout), database.secrets(),
          server_ ? server_->withheld_variables() : std::vector<std::string>()};
}

}  // namespace copilot_guard::cli
