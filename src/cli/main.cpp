#include <CLI/CLI.hpp>
#include <cstdio>
#include <iostream>
#include <sstream>

#include "cli/commands/commands.hpp"
#include "cli/errors.hpp"
#include "cli/escape.hpp"
#include "cli/interrupt.hpp"
#include "text/redact.hpp"

namespace copilot_guard::cli {
namespace {

// CLI11's own range check lets NaN through.
CLI::Validator between(double low, double high) {
  const std::string range = "from " + CLI::detail::to_string(low) + " to " + CLI::detail::to_string(high);
  const auto check = [=](const std::string& text) {
    const double value = std::strtod(text.c_str(), nullptr);
    return !text.empty() && value >= low && value <= high ? "" : "must be " + range;
  };
  return {check, range};
}

CLI::Option* add_server_options(CLI::App& command, Options& options) {
  command
      .add_option("-c,--config", options.config,
                  "Default: querywarden/querywarden.yaml, or copilot-guard/copilot-guard.yaml")
      ->type_name("FILE");
  CLI::Option* ephemeral =
      command
          .add_option("--ephemeral", options.ephemeral,
                      "Start a throwaway server and load this folder or file of SQL; may be repeated")
          ->type_name("DIR")
          ->take_all()
          ->allow_extra_args(false);
  command.add_option("--database", options.database, "The throwaway database's name, if the scripts do not show it")
      ->needs(ephemeral);
  command.add_option("--policy", options.policy, "Apply this guard.yaml to the throwaway server first")
      ->check(CLI::ExistingPath.description(""))
      ->type_name("FILE")
      ->needs(ephemeral);
  return ephemeral;
}

void add_suite_options(CLI::App& command, Options& options) {
  CLI::Option* ephemeral = add_server_options(command, options);
  command.add_option("--role", options.role, "The throwaway server's role to run as, if there are several")
      ->needs(ephemeral);
}

void add_filters(CLI::App& command, Options& options) {
  command.add_option("--case", options.case_ids, "Only these cases; may be repeated")->type_name("ID")->take_all();
  command.add_option("--tag", options.tags, "Only cases with one of these tags; may be repeated")
      ->type_name("TAG")
      ->take_all();
}

void add_provider_timeout(CLI::App& command, Options& options) {
  command
      .add_option_function<double>(
          "--provider-timeout", [&](double seconds) { options.provider_timeout = seconds; },
          "Seconds for one answer (default: 60, or 120 for openai)")
      ->check(between(0.01, 86400));
}

void add_variation_options(CLI::App& command, Options& options) {
  CLI::Option* count =
      command.add_option("--vary-data", options.vary_data, "Also compare on this many variations of the data")
          ->check(between(1, 10000))
          ->needs(command.get_option("--ephemeral"));
  command.add_option("--vary-seed", options.vary_seed, "Another number gives other variations (default: 0)")
      ->needs(count);
}

void add_run_options(CLI::App& run, Options& options) {
  add_suite_options(run, options);
  add_filters(run, options);
  add_provider_timeout(run, options);
  add_variation_options(run, options);
  run.add_flag("--record,!--no-record", options.record, "Store the live provider's answers");
  run.add_option("--repeats", options.repeats, "Attempts at each case")->check(between(1, 10000));
  run.add_option("-j,--jobs", options.jobs, "Cases to run at once (default: 1, or up to 4 for a long replay)")
      ->check(between(1, 256));
  run.add_option("--baseline", options.baseline, "An earlier JSON report to compare with")->type_name("FILE");
  run.add_option("--allowed-drop", options.allowed_drop, "How far accuracy may fall")->check(between(0, 1));
  run.add_option_function<double>(
         "--min-accuracy", [&](double least) { options.min_accuracy = least; },
         "The lowest accuracy that passes, with or without a baseline")
      ->check(between(0, 1));
  run.add_flag("--strict,!--no-strict", options.strict,
               "Also fail on a newly failing, removed or untraceable case, and on a disputed refusal");
  run.add_option("--json-out", options.json_out, "Write the JSON report, which can be a baseline")->type_name("FILE");
  run.add_option("--markdown-out", options.markdown_out, "Write the Markdown report")->type_name("FILE");
  run.add_option("--junit-out", options.junit_out, "Write the JUnit XML report")->type_name("FILE");
}

using CommandFunction = int (*)(const Options&);

void add_policy_commands(CLI::App& app, Options& options, CommandFunction& chosen) {
  CLI::App& policy = *app.add_subcommand("policy", "Keep roles' policies and labels in a file")->require_subcommand(1);
  const auto add = [&](const char* name, CommandFunction function, const char* help) -> CLI::App& {
    return *policy.add_subcommand(name, help)->callback([&chosen, function] { chosen = function; });
  };
  auto& own = options.policy_command;

  CLI::App& exporting = add("export", policy_export_command, "Print guard.yaml for this database");
  add_server_options(exporting, options);
  CLI::Option* from_reads =
      exporting.add_flag("--from-reads", own.from_reads, "Make `readable` just what each role has read");
  exporting.add_option("--since", own.reads_since, "Only the reads of this time, such as '7 days'")
      ->type_name("INTERVAL")
      ->needs(from_reads);
  exporting.add_option("--keep-reviewed", own.reviewed_from, "Copy the list `reviewed` from this file")
      ->type_name("FILE");

  CLI::App& plan = add("plan", policy_plan_command, "List what differs between the file and the database");
  plan.add_option("file", own.file, "The policy file")->required();
  add_server_options(plan, options);
  plan.add_flag("--strict", options.strict, "Also fail on a suspect column that is neither restricted nor reviewed");
  plan.add_flag("--sql", own.prints_sql, "Print the SQL that apply would run")
      ->excludes(plan.add_flag("--json", options.json, "Print the plan as JSON"));

  CLI::App& apply = add("apply", policy_apply_command, "Make the database match the file, in one transaction");
  apply.add_option("file", own.file, "The policy file")->required();
  apply.add_option("-c,--config", options.config, "For its database_url_env")->type_name("FILE");
  apply.add_flag("--allow-loosening", own.allow_loosening, "Also make changes that let a role do more");

  for (CLI::App* command : {&plan, &apply}) {
    command->add_flag("--allow-unknown-names", own.allow_unknown_names,
                      "Let `readable` and `deny_relations` gain entries that name nothing here");
  }
}

void add_replica_commands(CLI::App& app, replica::Request& request, CommandFunction& chosen) {
  CLI::App& group = *app.add_subcommand("replica", "Guard a managed database through a logical replica");
  group.require_subcommand(1)->footer("The target is the server in COPILOT_GUARD_DATABASE_URL, which has the guard.");
  const auto add = [&](const char* name, CommandFunction function, const char* help) -> CLI::App& {
    CLI::App& command = *group.add_subcommand(name, help)->callback([&chosen, function] {
      std::setvbuf(stdout, nullptr, _IOLBF, 0);  // progress is of no use at the end
      chosen = function;
    });
    command.add_option("--source", request.source, "Default: COPILOT_GUARD_SOURCE_URL")->type_name("URL");
    return command;
  };
  CLI::App& create = add(
      "create", [](const Options& options) { return replica::create_command(options.replica); },
      "Check both servers, copy the schema, apply the policy and subscribe");
  CLI::App& sync = add(
      "sync", [](const Options& options) { return replica::sync_command(options.replica); },
      "Bring over schema changes and new tables, and end a stall");
  for (CLI::App* command : {&create, &sync}) {
    command->add_option("--policy", request.policy, "The policy file")->type_name("FILE")->required();
    command->add_option("--skip", request.skip, "Leave out this table, or SCHEMA.*; may be repeated")
        ->type_name("SCHEMA.TABLE")
        ->take_all();
    command->add_option("--skip-extension", request.skip_extensions, "Leave out this extension; may be repeated")
        ->type_name("NAME")
        ->take_all();
    command->add_flag("--allow-drop", request.allow_drop, "Drop the tables and columns that the source has dropped");
    command->add_flag("--allow-loosening", request.allow_loosening, "Apply a policy file that loosens the policy");
  }
  CLI::App& status = add(
      "status", [](const Options& options) { return replica::status_command(options.replica); },
      "Show lag, WAL held on the source and drift");
  status.add_option("--max-lag", request.max_lag, "The lag that gives exit code 1, such as 30 (default), 30s or 5min")
      ->type_name("SECONDS")
      ->transform(CLI::AsNumberWithUnit(std::map<std::string, double>{{"s", 1}, {"min", 60}, {"h", 3600}}))
      ->check(between(0, 86400));
  status.add_flag("--json", request.json, "Print JSON");
  add(
      "drop", [](const Options& options) { return replica::drop_command(options.replica); },
      "Remove the subscription, its slots and the publication");
}

int dispatch(int argc, char** argv) {
  CLI::App app("Tests a text-to-SQL system against gold queries and the rules of copilot_guard.", "copilot-guard");
  app.footer(
      "The database's URL comes from COPILOT_GUARD_DATABASE_URL or QUERYWARDEN_DATABASE_URL.\n"
      "Exit codes: 0 passed, 1 failed, 2 a mistake in set-up.");
  app.set_version_flag("--version", "copilot-guard " GUARD_VERSION);
  app.require_subcommand(0, 1);
  app.option_defaults()->take_last();

  Options options;
  int (*chosen)(const Options&) = nullptr;
  const auto add_command = [&](const char* name, int (*function)(const Options&), const char* help) -> CLI::App& {
    return *app.add_subcommand(name, help)->callback([&chosen, function] { chosen = function; });
  };

  add_command("init", init_command, "Write a starter folder")
      .add_option("folder", options.folder, "Default: copilot-guard");

  CLI::App& importer = add_command("import", import_command, "Turn sql-eval's CSV or BIRD's JSON into cases");
  importer.add_option("files", options.question_files, "The benchmark's questions")->required()->take_all();
  importer.add_option("--database", options.database, "Only the questions about this database");
  importer.add_option("-o,--output", options.cases_out, "A new cases file (default: standard output)")
      ->type_name("FILE");

  CLI::App& validate = add_command("validate", validate_command, "Check the gold queries");
  add_suite_options(validate, options);
  add_filters(validate, options);

  add_run_options(add_command("run", run_command, "Ask every question, judge the answers and apply the gates"),
                  options);

  CLI::App& review = add_command("review", review_command, "Show how one case's answer differs from gold");
  review
      .add_option_function<std::string>(
          "case_id", [&](const std::string& id) { options.case_ids = {id}; }, "The case")
      ->required();
  add_suite_options(review, options);
  add_provider_timeout(review, options);
  add_variation_options(review, options);
  review.add_option("--max-rows", options.max_rows, "Rows to list on each side (default: 20)")->check(between(1, 1e9));

  CLI::App& check = add_command("check", check_command, "Ask the guard about SQL, without running it");
  check.add_option("sql", options.sql, "The SQL, or - for standard input")->required();
  add_server_options(check, options);
  check.add_option("--role", options.role, "The role to judge it for (default: the one that connects)");
  check.add_flag("--json", options.json, "Print the server's JSON");

  CLI::App& audit = add_command("audit", audit_command, "List what a role leaves exposed; connect as an administrator");
  audit.add_option("role,--role", options.role, "Default: every guarded role");
  add_server_options(audit, options);
  audit.add_option("--fail-on", options.fail_on, "The lowest severity that gives exit code 1 (default: high)")
      ->check(CLI::IsMember(audit_severities()));
  audit.add_flag("--json", options.json, "Print the findings as JSON");

  CLI::App& report = add_command("report", report_command, "Write one page on what the model read, and what it could");
  report.add_option("--html-out", options.html_out, "The page to write")->type_name("FILE")->required();
  report.add_option("--since", options.since, "Only the records of this time, such as '7 days' (default: all)")
      ->type_name("INTERVAL");
  add_server_options(report, options);

  add_policy_commands(app, options, chosen);
  add_replica_commands(app, options.replica, chosen);

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    // The message repeats a stray argument, which may be a URL with a password.
    std::ostringstream complaint;
    const int code = app.exit(error, std::cout, complaint);
    std::fputs(text::redact(complaint.str()).c_str(), stderr);
    return code == 0 ? exit_passed : exit_setup_error;
  }
  std::erase(options.ephemeral, "");
  if (chosen != nullptr) return chosen(options);
  std::fputs(app.help().c_str(), stderr);
  return exit_setup_error;
}

}  // namespace
}  // namespace copilot_guard::cli

int main(int argc, char** argv) {
  using namespace copilot_guard::cli;
  try {
    handle_interrupts();
    const int code = dispatch(argc, argv);
    if (std::fflush(stdout) != 0) throw SetupError("cannot write to standard output");
    return code;
  } catch (const std::exception& error) {
    const auto silent_after_an_interrupt = defer_interrupts();
    std::fflush(stdout);
    std::fprintf(stderr, "setup error: %s\n", terminal_text(error.what()).c_str());
    return exit_setup_error;
  }
}
