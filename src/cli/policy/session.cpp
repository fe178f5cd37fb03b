#include "cli/policy/session.hpp"

#include <fmt/core.h>
#include <libpq-fe.h>

#include "cli/errors.hpp"
#include "cli/strings.hpp"
#include "text/redact.hpp"

namespace copilot_guard::cli {

AdminSession::AdminSession(const Database& database) {
  database.check_hosts();
  handle_.reset(PQconnectdb(database.connection_string().c_str()), PQfinish);
  if (PQstatus(handle_.get()) != CONNECTION_OK) {
    throw SetupError("could not connect to the database: " + text::redact(strip(PQerrorMessage(handle_.get()))));
  }
  database.check_connected_host(PQhost(handle_.get()), PQhostaddr(handle_.get()));
  PQsetNoticeReceiver(
      handle_.get(), [](void*, const PGresult*) {}, nullptr);
}

std::vector<Row> AdminSession::rows(std::string_view purpose, const std::string& sql,
                                    const std::vector<std::string>& parameters) {
  Executed executed = execute_statement(handle_.get(), sql, parameters);
  if (executed.failure) throw SetupError(fmt::format("could not {}: {}", purpose, *executed.failure));
  return std::move(executed.rows);
}

Ask AdminSession::ask() {
  return std::bind_front(&AdminSession::rows, this);
}

}  // namespace copilot_guard::cli
