// What validate, run and review start from: the team's files, and a database that has passed its checks.
#pragma once

#include <optional>
#include <vector>

#include "cli/commands/commands.hpp"
#include "cli/config.hpp"
#include "cli/database/ephemeral.hpp"
#include "cli/database/examiner.hpp"
#include "cli/providers/provider.hpp"
#include "cli/vary/variations.hpp"

namespace copilot_guard::cli {

class Suite {
 public:
  // Throws SetupError.
  explicit Suite(const Options& options);

  Examiner& examiner() { return examiner_.value(); }
  vary::Variations* variations() { return variations_ ? &*variations_ : nullptr; }  // null without --vary-data
  ProviderOptions provider_options(const Options& options) const;

  Config config;
  Database database;
  Policy policy;
  std::vector<Case> all_cases;
  std::vector<const Case*> selected;  // by --case and --tag, in file order

 private:
  std::optional<EphemeralServer> server_;
  std::optional<Examiner> examiner_;
  std::optional<vary::Variations> variations_;
};

}  // namespace copilot_guard::cli
