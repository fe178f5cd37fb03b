#include "cli/policy/session.hpp"

#include <fmt/core.h>
#include <libpq-fe.h>

#include "cli/errors.hpp"
#include "cli/strings.hpp"
#include "text/redact.hpp"

namespace copilot_guard::cli {
namespace {

std::string failure_in(const PGresult* result, const PGconn* connection) {
  const char* message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
  if (message == nullptr) return text::redact(strip(PQerrorMessage(connection)));
  const char* hint = PQresultErrorField(result, PG_DIAG_MESSAGE_HINT);
  return hint == nullptr ? message : fmt::format("{}. {}", message, hint);
}

}  // namespace

AdminSession::AdminSession(const Database& database) {
  database.check_hosts();
  handle_.reset(PQconnectdb(database.connection_string().c_str()), PQfinish);
  if (PQstatus(handle_.get()) != CONNECTION_OK) {
    throw SetupError("could not connect to the database: " + failure_in(nullptr, handle_.get()));
  }
  database.check_connected_host(PQhost(handle_.get()), PQhostaddr(handle_.get()));
  PQsetNoticeReceiver(
      handle_.get(), [](void*, const PGresult*) {}, nullptr);
}

std::vector<Row> AdminSession::rows(std::string_view purpose, const std::string& sql,
                                    const std::vector<std::string>& parameters) {
  std::vector<const char*> values;
  values.reserve(parameters.size());
  for (const std::string& parameter : parameters) values.push_back(parameter.c_str());
  const int count = static_cast<int>(values.size());
  const std::unique_ptr<PGresult, decltype(&PQclear)> result(
      PQexecParams(handle_.get(), sql.c_str(), count, nullptr, values.data(), nullptr, nullptr, 0), PQclear);
  const ExecStatusType status = PQresultStatus(result.get());
  if (status != PGRES_TUPLES_OK && status != PGRES_COMMAND_OK) {
    throw SetupError(fmt::format("could not {}: {}", purpose, failure_in(result.get(), handle_.get())));
  }
  std::vector<Row> all(PQntuples(result.get()), Row(PQnfields(result.get())));
  for (int row = 0; row < std::ssize(all); ++row) {
    for (int column = 0; column < std::ssize(all[row]); ++column) {
      if (PQgetisnull(result.get(), row, column) == 0) all[row][column] = PQgetvalue(result.get(), row, column);
    }
  }
  return all;
}

Ask AdminSession::ask() {
  return std::bind_front(&AdminSession::rows, this);
}

std::string sql_literal(std::string_view text) {
  std::string literal = text.find('\\') == std::string_view::npos ? "'" : "E'";
  for (const char byte : text) literal.append(byte == '\'' || byte == '\\' ? 2 : 1, byte);
  return literal + '\'';
}

}  // namespace copilot_guard::cli
