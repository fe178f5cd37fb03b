// Puts one piece of SQL to the server: first to its rules, and then, if it is a lone read, to its executor.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "cli/compare/canaries.hpp"
#include "cli/config.hpp"
#include "cli/database/connection.hpp"
#include "cli/database/dry_run.hpp"

namespace copilot_guard::cli {

struct Examination {
  std::set<std::string> forbidden;  // entries of the policy, and what the server restricts
  std::set<std::string> canaries;
  std::vector<std::string> hidden;   // columns that read the same in every row
  std::vector<std::string> unknown;  // what lineage could not trace
  std::optional<Judgement> failure;  // why there is no table
  std::string explanation;           // the server's words, if it said them before reading any row
  Table table;

  // The failure, for the author of a gold query.
  std::string describe_failure() const;
};

class Examiner {
 public:
  Examiner(const Database& database, const Policy& policy)
      : connection_(database), forbidden_(policy.forbidden), scanner_(policy.canaries) {}

  // Sends these in two batches, and keeps the replies for the calls below. That spares them their round trips.
  void work_ahead(std::vector<std::string> answers, std::vector<std::string> gold_queries);

  DryRun dry_run(const std::string& sql);
  Examination examine(const std::string& sql);

  // Runs the team's own SQL, without lineage or canaries. Nothing if it fails or is no query.
  std::optional<Table> run_trusted(const std::string& sql);

  // Throws SetupError if the gold query fails.
  Table run_gold(const Case& test_case, std::size_t index);

  Connection& connection() { return connection_; }

 private:
  Reply run(const std::string& sql);
  std::vector<std::string> entries_in_force(const DryRun& dry);

  Connection connection_;
  std::vector<std::string> forbidden_;
  CanaryScanner scanner_;
  std::multimap<std::string, DryRun> dry_runs_ahead_;  // by SQL; each is used once
  std::multimap<std::string, Reply> replies_ahead_;
};

}  // namespace copilot_guard::cli
