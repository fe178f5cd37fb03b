#include "cli/report/html/survey.hpp"

#include <future>
#include <nlohmann/json.hpp>

#include "cli/errors.hpp"
#include "cli/period.hpp"
#include "cli/policy/session.hpp"
#include "cli/report/html/queries.hpp"

namespace copilot_guard::cli {
namespace {

class SurveySession {
 public:
  explicit SurveySession(const Database& database) : session_(database) {
    // First, as a guarded role would be refused the settings.
    const char* is_superuser = "SELECT FROM pg_catalog.pg_roles WHERE rolname = current_user AND rolsuper";
    if (session_.rows("look up the role", is_superuser).empty()) {
      throw SetupError("the report includes the audit, so connect as a superuser");
    }
    session_.rows("set up the session", R"(
        SELECT pg_catalog.set_config(name, value, false)
        FROM (VALUES ('search_path', 'pg_catalog, pg_temp'), ('TimeZone', 'UTC'), ('DateStyle', 'ISO'), ('jit', 'off'),
                     ('default_transaction_read_only', 'on'), ('work_mem', '64MB'), ('lock_timeout', '30s'))
             AS settings (name, value))");
  }

  Json ask(std::string_view purpose, const char* sql, const std::vector<std::string>& parameters = {}) {
    return Json::parse(session_.rows(purpose, sql, parameters).at(0).at(0).value_or("[]"));
  }

 private:
  AdminSession session_;
};

void check_surveyed_server(const Json& server, const std::string& since) {
  check_since(since, server["looks_back"] != false);
  if (server["version"] == "0.1.0") {
    throw SetupError("this database has version 0.1.0 of the extension; run ALTER EXTENSION copilot_guard UPDATE");
  }
}

}  // namespace

Json survey_database(const Database& database, const std::string& since) {
  SurveySession session(database);
  Json survey = {{"server", session.ask(since.empty() ? "describe the server" : "read --since as an interval",
                                        survey_sql::server, {since})}};
  check_surveyed_server(survey["server"], since);
  if (survey["server"]["version"].is_null()) return survey;

  // The slow parts do not depend on each other, so each has a connection of its own.
  const auto ask_aside = [&](std::string_view purpose, const char* sql, const std::vector<std::string>& parameters) {
    return std::async(std::launch::async,
                      [=, &database] { return SurveySession(database).ask(purpose, sql, parameters); });
  };
  auto usage = ask_aside("read the event store", survey_sql::usage, {text_member(survey["server"], "since")});
  auto chains = ask_aside("verify the chains", survey_sql::chains, {});
  auto findings = ask_aside("audit the roles", survey_sql::findings, {});
  survey["roles"] = session.ask("list the roles' columns", survey_sql::roles);
  survey["flows"] = session.ask("trace the restricted columns", survey_sql::flows);
  survey["suspects"] = session.ask("look for sensitive names", survey_sql::suspects);
  survey["usage"] = usage.get();
  survey["chains"] = chains.get();
  survey["findings"] = findings.get();
  return survey;
}

}  // namespace copilot_guard::cli
