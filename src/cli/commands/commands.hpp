// The subcommands. Each returns its exit code, or throws for a mistake in set-up.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/replica/commands.hpp"

namespace copilot_guard::cli {

// The command line. An empty text means that the option was not given.
struct Options {
  replica::Request replica;

  std::string config;
  std::vector<std::string> ephemeral;
  std::string database;
  std::string role;
  std::string policy;  // a guard.yaml to apply

  std::vector<std::string> case_ids;
  std::vector<std::string> tags;
  std::optional<double> provider_timeout;
  int vary_data = 0;
  int vary_seed = 0;

  bool record = false;
  int repeats = 1;
  int jobs = 0;  // 0 lets the command choose
  std::string baseline;
  double allowed_drop = 0;
  std::optional<double> min_accuracy;
  bool strict = false;
  std::string json_out;
  std::string markdown_out;
  std::string junit_out;
  std::string html_out;
  std::string since;

  int max_rows = 20;
  std::string sql;
  bool json = false;
  std::string fail_on = "high";
  std::string folder = "copilot-guard";

  std::vector<std::string> question_files;
  std::string cases_out;

  struct {
    std::string file;
    bool prints_sql = false;
    bool allow_loosening = false;
    bool allow_unknown_names = false;
    bool from_reads = false;
    std::string reads_since;
    std::string reviewed_from;
  } policy_command;
};

// From the most to the least severe.
const std::vector<std::string>& audit_severities();

int validate_command(const Options& options);
int run_command(const Options& options);
int review_command(const Options& options);
int check_command(const Options& options);
int audit_command(const Options& options);
int report_command(const Options& options);
int init_command(const Options& options);
int import_command(const Options& options);
int policy_export_command(const Options& options);
int policy_plan_command(const Options& options);
int policy_apply_command(const Options& options);

}  // namespace copilot_guard::cli
