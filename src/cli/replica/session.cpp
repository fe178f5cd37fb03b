#include "cli/replica/session.hpp"

#include <fmt/core.h>
#include <libpq-fe.h>
#include <re2/re2.h>

#include "cli/strings.hpp"
#include "text/redact.hpp"

namespace copilot_guard::cli::replica {
namespace {

// Both sides must print the same definition in the same way.
constexpr const char* common_settings =
    "SET search_path = pg_catalog, pg_temp; SET standard_conforming_strings = on; SET DateStyle = ISO; "
    "SET IntervalStyle = postgres; SET extra_float_digits = 3; SET TimeZone = UTC; SET bytea_output = hex; "
    "SET jit = off; SET row_security = on; SET check_function_bodies = off; SET statement_timeout = 0; "
    "SET idle_in_transaction_session_timeout = 0; SET idle_session_timeout = 0; "
    "SET default_transaction_read_only = off; ";

// The settings of a module that is not loaded are accepted too.
const std::map<std::string, std::string> no_records = {
    {"log_min_messages", "panic"},        {"log_min_error_statement", "panic"}, {"log_statement", "none"},
    {"log_min_duration_statement", "-1"}, {"log_min_duration_sample", "-1"},    {"log_transaction_sample_rate", "0"},
    {"track_activities", "off"},          {"pg_stat_statements.track", "none"}, {"pgaudit.log", "none"}};

}  // namespace

Session::Session(Database database, Side side) : side_(side), secrets_(database.secrets()), handle_(nullptr, PQfinish) {
  database.settings["application_name"] = application_name;
  database.settings.try_emplace("connect_timeout", "15");
  handle_.reset(PQconnectdb(database.connection_string().c_str()));
  if (PQstatus(handle_.get()) != CONNECTION_OK) {
    throw SetupError(describe(fmt::format("could not connect: {}", PQerrorMessage(handle_.get()))));
  }
  secrets_.push_back(password());
  PQsetNoticeProcessor(
      handle_.get(), [](void*, const char*) {}, nullptr);
  if (major_version() < 14) {
    throw SetupError(describe(fmt::format("it runs PostgreSQL {}; upgrade it to 14 or later", major_version())));
  }
  restore_settings();
}

std::string Session::describe(const std::string& message) const {
  std::string line = text::redact(strip(message), secrets_);
  RE2::GlobalReplace(&line, R"(\s*\n\s*)", " ");
  return fmt::format("on the {}: {}", side_ == Side::source ? "source" : "target", line);
}

std::vector<Row> Session::rows(const std::string& sql, const Parameters& parameters) {
  Executed executed = execute_statement(handle_.get(), sql, parameters);
  if (executed.failure) throw SetupError(describe(*executed.failure));
  return std::move(executed.rows);
}

std::string Session::value(const std::string& sql, const Parameters& parameters) {
  const std::vector<Row> found = rows(sql, parameters);
  return found.empty() ? "" : found[0].at(0).value_or("");
}

std::set<std::string> Session::values(const std::string& sql, const Parameters& parameters) {
  std::set<std::string> found;
  for (const Row& row : rows(sql, parameters)) found.insert(row.at(0).value_or(""));
  return found;
}

void Session::run(const std::string& sql) {
  if (const auto failure = execute_script(handle_.get(), sql).failure) throw SetupError(describe(*failure));
}

std::optional<std::string> Session::attempt(const std::string& sql) {
  const bool in_transaction = PQtransactionStatus(handle_.get()) == PQTRANS_INTRANS;
  try {
    run(in_transaction ? fmt::format("SAVEPOINT attempt; {}; RELEASE attempt", sql) : sql);
    return std::nullopt;
  } catch (const SetupError& error) {
    if (PQstatus(handle_.get()) != CONNECTION_OK) throw;
    if (in_transaction) run("ROLLBACK TO attempt; RELEASE attempt");
    return error.what();
  }
}

void Session::restore_settings() {
  // On the source, whatever queues behind a statement that waits for a lock waits too.
  // The target's queries too, and its subscription may be paused meanwhile.
  const char* target_timeout =
      "SELECT set_config(name, coalesce(nullif(reset_val, '0'), '1min'), false) FROM pg_settings "
      "WHERE name = 'lock_timeout'";
  run(std::string(common_settings) + (side_ == Side::source ? "SET lock_timeout = '5s'" : target_timeout));
}

void Session::keep_secret(const std::string& secret, const std::function<void()>& work) {
  secrets_.push_back(secret);
  for (const auto& [name, value] : no_records) run(fmt::format("SET {} = {}", name, value));
  work();
  for (const auto& [name, value] : no_records) run("RESET " + name);
}

int Session::major_version() const {
  return PQserverVersion(handle_.get()) / 10000;
}

std::string Session::backend_id() const {
  return std::to_string(PQbackendPID(handle_.get()));
}

std::string Session::password() const {
  return PQpass(handle_.get());
}

Database Session::address() const {
  const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> options(PQconninfo(handle_.get()), PQconninfoFree);
  Database database;
  for (const PQconninfoOption* option = options.get(); option != nullptr && option->keyword != nullptr; ++option) {
    // A default stays unsaid, as the target's libpq may be too old to know its keyword.
    const bool is_default = option->val == nullptr || *option->val == '\0' ||
                            (option->compiled != nullptr && std::string_view(option->val) == option->compiled);
    const std::string_view keyword = option->keyword;
    if (!is_default && !keyword.ends_with("password") && !keyword.ends_with("application_name") &&
        !is_one_of(keyword, {"passfile", "service", "servicefile", "client_encoding", "sslcertmode"})) {
      database.settings[option->keyword] = option->val;
    }
  }
  database.settings.try_emplace("host", PQhost(handle_.get()));
  database.settings.try_emplace("port", PQport(handle_.get()));
  return database;
}

std::string shown(std::string sql) {
  static const RE2 plain_or_other(R"re("([a-z_][a-z0-9_]*)"([^"]|$)|("(?:[^"]|"")*"))re");
  RE2::GlobalReplace(&sql, plain_or_other, R"(\1\2\3)");
  return sql;
}

}  // namespace copilot_guard::cli::replica
