// policy export, plan and apply. They run no untrusted SQL, so any host will do.
#include <fmt/core.h>

#include "cli/commands/commands.hpp"
#include "cli/commands/server.hpp"
#include "cli/errors.hpp"
#include "cli/escape.hpp"
#include "cli/policy/export.hpp"
#include "cli/policy/from_reads.hpp"
#include "cli/policy/listed_names.hpp"
#include "cli/policy/print.hpp"

namespace copilot_guard::cli {
namespace {

// A session in its one transaction, which ends with it unless it is committed.
struct PolicySession {
  PolicySession(const Options& options, const char* begin) : session(administered_database(options, ephemeral)) {
    session.rows("begin a transaction", begin);
  }

  std::optional<EphemeralServer> ephemeral;
  AdminSession session;
};

constexpr const char* begin_reading = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY";

PolicyPlan checked_plan(const Ask& ask, const PolicyFile& file, const Options& options) {
  PolicyPlan plan = plan_policy(ask, file, options.strict);
  std::ranges::move(check_listed_names(ask, file, options.policy_command.allow_unknown_names),
                    std::back_inserter(plan.notes));
  return plan;
}

}  // namespace

int policy_export_command(const Options& options) {
  std::set<std::string> reviewed;
  if (!options.policy_command.reviewed_from.empty()) {
    for (const auto& entry : read_policy_file(options.policy_command.reviewed_from).reviewed)
      reviewed.insert(entry.place.key);
  }
  PolicySession server(options, begin_reading);
  PolicyState state = stored_state(server.session.ask());
  state.reviewed = reviewed;
  if (options.policy_command.from_reads) {
    for (const std::string& warning : limit_to_reads(server.session.ask(), options.policy_command.reads_since, state)) {
      fmt::print(stderr, "warning: {}\n", terminal_text(warning));
    }
  }
  fmt::print("{}", policy_yaml(state));
  return exit_passed;
}

int policy_plan_command(const Options& options) {
  const PolicyFile file = read_policy_file(options.policy_command.file);
  const PolicyPlan plan = checked_plan(PolicySession(options, begin_reading).session.ask(), file, options);
  (options.json ? print_plan_json : options.policy_command.prints_sql ? print_plan_sql : print_plan)(plan);
  return plan.differences.empty() && plan.unreviewed.empty() ? exit_passed : exit_failed;
}

int policy_apply_command(const Options& options) {
  const PolicyFile file = read_policy_file(options.policy_command.file);
  PolicySession server(options, "BEGIN ISOLATION LEVEL READ COMMITTED");
  const Ask ask = server.session.ask();
  lock_policy(ask);
  const PolicyPlan plan = checked_plan(ask, file, options);
  const bool may_apply = options.policy_command.allow_loosening || !plan.loosens();
  if (may_apply) apply_policy(ask, file, plan);
  // Before anything is printed, so that no lock waits for a pager.
  server.session.rows("end the transaction", may_apply ? "COMMIT" : "ROLLBACK");
  print_plan(plan);
  if (!may_apply) {
    std::fflush(stdout);
    fmt::print(stderr, "Nothing was changed. To loosen the policy, pass --allow-loosening.\n");
  }
  if (may_apply && !plan.differences.empty()) print_line("Applied.");
  return may_apply ? exit_passed : exit_failed;
}

}  // namespace copilot_guard::cli
