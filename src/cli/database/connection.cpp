#include "cli/database/connection.hpp"

#include <fmt/core.h>
#include <libpq-fe.h>
#include <poll.h>
#include <sys/ioctl.h>

#include <array>
#include <thread>

#include "cli/errors.hpp"
#include "cli/strings.hpp"
#include "text/redact.hpp"
#include "text/rules.hpp"
#include "text/unicode.hpp"

namespace copilot_guard::cli {
namespace {

// SET, and not start-up options, so that the URL's own options stay. The last two fix the forms that decode() reads.
constexpr const char* session_settings =
    "SET statement_timeout = 5000; SET lock_timeout = 1000; SET idle_in_transaction_session_timeout = 10000; "
    "SET default_transaction_read_only = on; SET IntervalStyle = postgres; SET extra_float_digits = 1";

// Well past statement_timeout: only a server that hangs gets this far.
constexpr Seconds max_silence{30};
constexpr Seconds max_rate_limit_wait{300};

// libpq gathers a whole row before it shows any of it, so one huge value has to be noticed on the socket.
constexpr std::size_t max_bytes_on_wire = 6 * max_result_characters;

const ServerError connection_lost = {"", "the connection was lost"};

using Result = std::unique_ptr<PGresult, decltype(&PQclear)>;

std::string field_of(const PGresult* result, int field) {
  const char* value = PQresultErrorField(result, field);
  return value == nullptr ? "" : value;
}

void on_notice(void* cut_by_guard, const PGresult* notice) {
  const std::string message = field_of(notice, PG_DIAG_MESSAGE_PRIMARY);
  if (message.starts_with(text::prefix_of(text::name_of(text::Rule::row_cap))))
    *static_cast<bool*>(cut_by_guard) = true;
}

void cancel(PGconn* connection) {
  const std::unique_ptr<PGcancel, decltype(&PQfreeCancel)> request(PQgetCancel(connection), PQfreeCancel);
  std::array<char, 256> ignored{};
  PQcancel(request.get(), ignored.data(), ignored.size());
}

// Reads one pipeline's results into a Reply.
class ReplyReader {
 public:
  ReplyReader(PGconn* connection, bool limited) : connection_(connection), limited_(limited) {}

  // Reads the next statement's result, and keeps it or only its error. False if the connection is of no more use.
  bool read_statement(bool keep) {
    if (keep && limited_) PQsetSingleRowMode(connection_);
    while (wait_for_result()) {
      const Result result(PQgetResult(connection_), PQclear);
      if (!result) {
        if (PQstatus(connection_) == CONNECTION_OK) return true;
        fail(connection_lost);
        return false;
      }
      switch (PQresultStatus(result.get())) {
        case PGRES_PIPELINE_SYNC:
          return true;
        case PGRES_FATAL_ERROR:
          fail({field_of(result.get(), PG_DIAG_SQLSTATE), field_of(result.get(), PG_DIAG_MESSAGE_PRIMARY)});
          if (PQstatus(connection_) != CONNECTION_OK) return false;
          break;
        case PGRES_COPY_IN:
        case PGRES_COPY_OUT:
          reply.command = "COPY";
          return false;
        default:
          if (keep && !take_rows(result.get())) return false;
      }
    }
    return false;
  }

  Reply reply;

 private:
  void fail(const ServerError& error) {
    if (!reply.error) reply.error = error;
  }

  bool wait_for_result() {
    while (PQisBusy(connection_) != 0) {
      pollfd socket{PQsocket(connection_), POLLIN, 0};
      if (poll(&socket, 1, milliseconds_until(deadline_)) == 0) {
        throw SetupError(fmt::format("the database did not answer within {:g} s", max_silence.count()));
      }
      if (int waiting = 0; limited_ && waits_++ > 0 && ioctl(socket.fd, FIONREAD, &waiting) == 0)
        bytes_seen_ += waiting;
      if (bytes_seen_ > max_bytes_on_wire) {
        reply.table.truncated = true;
        return false;
      }
      if (PQconsumeInput(connection_) == 0) {
        fail(connection_lost);
        return false;
      }
    }
    return true;
  }

  bool take_rows(PGresult* result) {
    Table& table = reply.table;
    const int width = PQnfields(result);
    for (int column = static_cast<int>(table.columns.size()); column < width; ++column) {
      table.columns.push_back({PQfname(result, column), PQftype(result, column)});
    }
    for (int index = 0; index < PQntuples(result); ++index) {
      Row row(width);
      for (int column = 0; column < width; ++column) {
        const bool is_null = PQgetisnull(result, index, column) != 0;
        const std::string_view value(PQgetvalue(result, index, column), PQgetlength(result, index, column));
        characters_ += text::count_characters(is_null ? "NULL" : value);
        if (!is_null && !is_over_limit()) row[column] = value;
      }
      table.truncated = is_over_limit();
      if (table.truncated) return false;
      table.rows.push_back(std::move(row));
    }
    reply.command = PQcmdStatus(result);
    return true;
  }

  bool is_over_limit() const {
    return limited_ && (reply.table.rows.size() == max_result_rows || characters_ > max_result_characters);
  }

  PGconn* connection_;
  bool limited_;
  Clock::time_point deadline_ = deadline_after(max_silence);
  std::size_t characters_ = 0;
  std::size_t bytes_seen_ = 0;
  std::size_t waits_ = 0;  // most replies need one, and are spared the count
};

// The extended protocol takes one statement only, whatever the text holds.
bool send(PGconn* connection, const std::string& sql) {
  return PQsendQueryParams(connection, sql.c_str(), 0, nullptr, nullptr, nullptr, nullptr, 0) == 1;
}

bool send_sync(PGconn* connection) {
  return PQpipelineSync(connection) == 1;
}

bool send_prepared(PGconn* connection, const std::string& name, const Connection::Parameters& parameters) {
  std::vector<const char*> values;
  for (const std::string& parameter : parameters) values.push_back(parameter.c_str());
  const int count = static_cast<int>(values.size());
  return PQsendQueryPrepared(connection, name.c_str(), count, values.data(), nullptr, nullptr, 0) == 1;
}

}  // namespace

void Connection::Closer::operator()(pg_conn* connection) const {
  PQfinish(connection);
}

void Connection::connect() {
  database_.check_hosts();
  std::unique_ptr<pg_conn, Closer> handle(PQconnectdb(database_.connection_string().c_str()));
  const auto fail = [&](std::string_view what) {
    throw SetupError(fmt::format("{}: {}", what, text::redact(strip(PQerrorMessage(handle.get())))));
  };
  if (PQstatus(handle.get()) != CONNECTION_OK) fail("could not connect to the database");
  database_.check_connected_host(PQhost(handle.get()), PQhostaddr(handle.get()));
  PQsetNoticeReceiver(handle.get(), on_notice, &cut_by_guard_);
  const Result set(PQexec(handle.get(), session_settings), PQclear);
  if (PQresultStatus(set.get()) != PGRES_COMMAND_OK || PQenterPipelineMode(handle.get()) != 1) {
    fail("could not set the session's limits");
  }
  handle_ = std::move(handle);
  prepared_.clear();
}

// Reads one request's part of the pipeline: the statements that lead up to it, its own result and the sync.
Reply Connection::receive(int leading_statements, bool untrusted) {
  cut_by_guard_ = false;
  ReplyReader reader(handle_.get(), untrusted);
  bool usable = true;
  for (int index = 0; usable && index < leading_statements + 2; ++index) {
    usable = reader.read_statement(index == leading_statements);
  }
  if (!usable) {
    if (PQstatus(handle_.get()) == CONNECTION_OK) cancel(handle_.get());
    handle_.reset();
  }
  if (reader.reply.error) reader.reply.table = {};
  reader.reply.table.truncated |= cut_by_guard_;
  return std::move(reader.reply);
}

std::vector<Reply> Connection::run_each(const std::vector<std::string>& statements) {
  if (statements.empty()) return {};
  if (!handle_) connect();
  PGconn* connection = handle_.get();
  // After an error the server skips to the next sync, so each rollback comes behind one.
  const char* opening = "BEGIN READ ONLY";
  for (const std::string& sql : statements) {
    if (!send(connection, opening) || !send(connection, sql) || !send_sync(connection)) return {lose()};
    opening = "ROLLBACK AND CHAIN";
  }
  if (!send(connection, "ROLLBACK") || !send_sync(connection)) return {lose()};
  std::vector<Reply> replies;
  while (handle_ && replies.size() < statements.size()) replies.push_back(receive(1, true));
  if (handle_) receive(0, false);
  return replies;
}

std::vector<Reply> Connection::ask_each(const std::string& sql, const std::vector<Parameters>& parameter_lists) {
  if (!handle_) connect();
  PGconn* connection = handle_.get();
  if (!prepared_.contains(sql)) {
    const std::string name = fmt::format("copilot_guard_{}", prepared_.size());
    if (PQsendPrepare(connection, name.c_str(), sql.c_str(), 0, nullptr) != 1 || !send_sync(connection))
      return {lose()};
    if (Reply reply = receive(0, false); reply.error) return {reply};
    prepared_[sql] = name;
  }
  for (const Parameters& parameters : parameter_lists) {
    if (!send_prepared(connection, prepared_[sql], parameters) || !send_sync(connection)) return {lose()};
  }
  std::vector<Reply> replies;
  while (handle_ && replies.size() < parameter_lists.size()) replies.push_back(receive(0, false));
  return replies;
}

Reply Connection::lose() {
  handle_.reset();
  return {{}, "", connection_lost};
}

Reply Connection::with_retries(const std::function<std::vector<Reply>()>& exchange) {
  Seconds waited{0};
  for (bool reconnected = false;;) {
    Reply reply = std::move(exchange().at(0));
    if (!reply.error) return reply;
    // Trying once more tells an idle session that was closed, a server that is gone and a fatal query apart.
    if (!handle_ && !std::exchange(reconnected, true)) continue;
    const std::optional<Seconds> wait = reply.error->rate_limit_wait();
    if (!wait) return reply;
    waited += *wait;
    if (waited > max_rate_limit_wait) {
      throw SetupError(fmt::format("the role's rate limit holds one query up for over {:g} s: {}",
                                   max_rate_limit_wait.count(), reply.error->message));
    }
    std::this_thread::sleep_for(*wait);
  }
}

Reply Connection::run(const std::string& sql) {
  return with_retries([&] { return run_each({sql}); });
}

Reply Connection::ask(const std::string& sql, const Parameters& parameters) {
  return with_retries([&] { return ask_each(sql, {parameters}); });
}

std::vector<Row> Connection::rows(std::string_view purpose, const std::string& sql, const Parameters& parameters) {
  Reply reply = ask(sql, parameters);
  if (reply.error) throw SetupError(fmt::format("could not {}: {}", purpose, reply.error->message));
  if (reply.table.truncated) throw SetupError(fmt::format("could not {}: the role's row cap cut the answer", purpose));
  return std::move(reply.table.rows);
}

}  // namespace copilot_guard::cli
