#include "cli/database/sql.hpp"

#include <fmt/core.h>
#include <libpq-fe.h>

#include <memory>

#include "cli/strings.hpp"
#include "text/redact.hpp"

namespace copilot_guard::cli {
namespace {

constexpr std::string_view lock_not_available = "55P03";

std::string failure_in(const PGresult* result, const PGconn* connection) {
  const char* message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
  if (message == nullptr) return text::redact(strip(PQerrorMessage(connection)));
  const char* hint = PQresultErrorField(result, PG_DIAG_MESSAGE_HINT);
  if (const char* code = PQresultErrorField(result, PG_DIAG_SQLSTATE); code != nullptr && code == lock_not_available) {
    hint = "Another session holds the lock, perhaps one that is idle in a transaction; end it, and run this again";
  }
  return hint == nullptr ? message : fmt::format("{}. {}", message, hint);
}

Executed take_result(PGresult* result, const PGconn* connection) {
  const std::unique_ptr<PGresult, decltype(&PQclear)> owned(result, PQclear);
  const ExecStatusType status = PQresultStatus(result);
  if (status != PGRES_COMMAND_OK && status != PGRES_TUPLES_OK && status != PGRES_EMPTY_QUERY)
    return {failure_in(result, connection), {}};
  std::vector<Row> rows(PQntuples(result), Row(PQnfields(result)));
  for (int row = 0; row < PQntuples(result); ++row) {
    for (int column = 0; column < PQnfields(result); ++column) {
      if (PQgetisnull(result, row, column) == 0) rows[row][column] = PQgetvalue(result, row, column);
    }
  }
  return {std::nullopt, std::move(rows)};
}

}  // namespace

std::string identifier(const std::string& name) {
  return '"' + join(split(name, '"'), "\"\"") + '"';
}

std::string sql_literal(std::string_view text) {
  std::string literal = text.find('\\') == std::string_view::npos ? "'" : "E'";
  for (const char byte : text) literal.append(byte == '\'' || byte == '\\' ? 2 : 1, byte);
  return literal + '\'';
}

Executed execute_statement(pg_conn* connection, const std::string& sql, const std::vector<std::string>& parameters) {
  std::vector<const char*> values;
  values.reserve(parameters.size());
  for (const std::string& parameter : parameters) values.push_back(parameter.c_str());
  const int count = static_cast<int>(values.size());
  return take_result(PQexecParams(connection, sql.c_str(), count, nullptr, values.data(), nullptr, nullptr, 0),
                     connection);
}

Executed execute_script(pg_conn* connection, const std::string& sql) {
  return take_result(PQexec(connection, sql.c_str()), connection);
}

}  // namespace copilot_guard::cli
