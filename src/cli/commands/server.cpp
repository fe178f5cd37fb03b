// check and audit print the server's own answers. They run no untrusted SQL, so any host and role will do.
#include "cli/commands/server.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "cli/commands/commands.hpp"
#include "cli/config.hpp"
#include "cli/database/dry_run.hpp"
#include "cli/database/ephemeral.hpp"
#include "cli/database/preflight.hpp"
#include "cli/errors.hpp"
#include "cli/escape.hpp"
#include "cli/json.hpp"
#include "cli/policy/plan.hpp"
#include "cli/strings.hpp"

namespace copilot_guard::cli {
namespace {

Database configured_database(const Options& options) {
  const Path config = options.config.empty() ? default_config_path() : Path(options.config);
  const bool has_config = !options.config.empty() || std::filesystem::exists(config);
  return Database::from_url(database_url(has_config ? read_config(config).database_url_env : ""), true);
}

struct Server {
  explicit Server(const Options& options)
      : connection(administered_database(options, ephemeral)),
        role(ephemeral ? ephemeral->as_reader(options.role).settings["user"] : options.role) {
    require_extension(connection);
  }

  std::optional<EphemeralServer> ephemeral;
  Connection connection;
  std::string role;  // empty if none is named
};

// In ASCII, so that it is as safe for a terminal as for a parser.
void print_json(const Json& json) {
  fmt::print("{}\n", json.dump(2, ' ', true));
}

void print_list(std::string_view label, const std::vector<std::string>& names) {
  if (!names.empty()) print_line(fmt::format("{}: {}", label, join(names, ", ")));
}

void print_dry_run(const DryRun& dry, bool would_run) {
  for (const Violation& violation : dry.violations) print_line(violation.refusal());
  if (dry.error) print_line(fmt::format("error: {} (SQLSTATE {})", dry.error->message, dry.error->sqlstate));
  if (!dry.missing_privilege.empty()) print_line("missing privilege: " + dry.missing_privilege);
  print_list("relations", dry.relations);
  print_list("columns", dry.columns);
  print_list("unknown", dry.unknown);
  if (dry.estimated_rows) print_line(fmt::format("estimated rows: {:.0f}", *dry.estimated_rows));
  would_run ? print_line("ALLOWED") : print_alarm("REFUSED");
}

std::vector<std::string> roles_to_audit(Server& server) {
  if (!server.role.empty()) return {server.role};
  const char* sql = R"(SELECT r.rolname FROM pg_catalog.pg_roles r
                       JOIN pg_catalog.pg_shseclabel l ON l.objoid = r.oid AND l.provider = 'copilot_guard' ORDER BY 1)";
  std::vector<std::string> roles;
  for (const Row& row : server.connection.rows("list the guarded roles", sql)) roles.push_back(row[0].value_or(""));
  if (roles.empty()) throw SetupError("no role is guarded; name the role to audit");
  return roles;
}

// A severity that this command does not know counts as the worst.
bool is_at_least(const std::string& severity, const std::string& threshold) {
  const std::vector<std::string>& known = audit_severities();
  return !includes(known, severity) || std::ranges::find(known, severity) <= std::ranges::find(known, threshold);
}

}  // namespace

Database administered_database(const Options& options, std::optional<EphemeralServer>& ephemeral,
                               const std::vector<std::string>& forbidden) {
  if (options.ephemeral.empty()) return configured_database(options);
  if (options.policy.empty()) return ephemeral.emplace(options.ephemeral, options.database).as_administrator();
  const PolicyFile file = read_policy_file(options.policy);
  std::set<std::string> roles;
  for (const PolicyFile::Role& role : file.roles) roles.insert(role.place.key);
  EphemeralServer& server = ephemeral.emplace(options.ephemeral, options.database);
  server.add_policy_roles(roles);
  impose_policy(server.as_administrator(), file);
  for (const std::string& role : server.grant_to_policy_roles(forbidden)) {
    fmt::print(stderr, "warning: the scripts grant role {} nothing, so it was given SELECT on every table and view\n",
               terminal_text(role));
  }
  return server.as_administrator();
}

const std::vector<std::string>& audit_severities() {
  static const std::vector<std::string> severities = {"critical", "high", "medium", "low"};
  return severities;
}

int check_command(const Options& options) {
  const std::string sql = options.sql == "-" ? read_text("/dev/stdin") : options.sql;
  if (strip(sql).empty()) throw SetupError("there is no SQL to check");
  Server server(options);
  const char* query =
      "SELECT copilot_guard.check_query($1, pg_catalog.quote_ident(coalesce(nullif($2, ''), current_user))::regrole)";
  const std::string answer =
      server.connection.rows("check the SQL", query, {sql, server.role}).at(0).at(0).value_or("");
  const DryRun dry = DryRun::from_json(answer);
  const bool would_run = dry.allowed && !dry.error && dry.missing_privilege.empty();
  options.json ? print_json(parse_json(answer)) : print_dry_run(dry, would_run);
  return would_run ? exit_passed : exit_failed;
}

int audit_command(const Options& options) {
  Server server(options);
  const char* query = "SELECT to_jsonb(a) FROM copilot_guard.audit(pg_catalog.quote_ident($1)::regrole) a";
  Json findings = Json::array();
  for (const std::string& role : roles_to_audit(server)) {
    for (const Row& row : server.connection.rows("audit the role, which takes an administrator", query, {role})) {
      findings.emplace_back(parse_json(row[0].value_or("")))["role"] = role;
    }
  }
  const auto serious = std::ranges::count_if(
      findings, [&](const Json& finding) { return is_at_least(text_member(finding, "severity"), options.fail_on); });
  if (options.json) {
    print_json(findings);
  } else {
    for (const Json& finding : findings) {
      const auto field = [&](const char* key) { return text_member(finding, key); };
      print_line(fmt::format("{}: {}: {}: {}", field("severity"), field("role"), field("object"), field("finding")));
      if (!field("fix").empty()) print_line("  fix: " + field("fix"));
    }
    print_line(fmt::format("{} findings, {} of them {} or worse", findings.size(), serious, options.fail_on));
  }
  return serious == 0 ? exit_passed : exit_failed;
}

}  // namespace copilot_guard::cli
