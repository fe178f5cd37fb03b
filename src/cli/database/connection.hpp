// A session in which every statement is read-only, bounded and rolled back.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cli/compare/table.hpp"
#include "cli/database/address.hpp"
#include "cli/database/server_error.hpp"

struct pg_conn;

namespace copilot_guard::cli {

inline constexpr std::size_t max_result_rows = 10'000;
inline constexpr std::size_t max_result_characters = 10'000'000;

struct Reply {
  Table table;
  std::string command;  // the server's tag, such as "SELECT 3"; empty for a result that was abandoned
  std::optional<ServerError> error;
};

// It connects when first used, and again after a connection is lost or abandoned. It waits out the guard's rate limit.
// Every call throws SetupError if the server cannot be reached.
class Connection {
 public:
  using Parameters = std::vector<std::string>;

  explicit Connection(Database database) : database_(std::move(database)) {}

  void connect();

  // Runs one untrusted statement in a transaction of its own, and stops reading at the limits above.
  Reply run(const std::string& sql);

  // Runs one of the command's own queries.
  Reply ask(const std::string& sql, const Parameters& parameters = {});

  // The same, but an error is a SetupError that says what could not be done.
  std::vector<Row> rows(std::string_view purpose, const std::string& sql, const Parameters& parameters = {});

  // Both send everything before they read anything, and retry nothing. The replies stop short if the connection does.
  std::vector<Reply> run_each(const std::vector<std::string>& statements);
  std::vector<Reply> ask_each(const std::string& sql, const std::vector<Parameters>& parameter_lists);

 private:
  struct Closer {
    void operator()(pg_conn* connection) const;
  };

  Reply receive(int leading_statements, bool untrusted);
  Reply lose();
  Reply with_retries(const std::function<std::vector<Reply>()>& exchange);

  Database database_;
  std::unique_ptr<pg_conn, Closer> handle_;
  std::map<std::string, std::string> prepared_;  // the names of the command's own queries
  bool cut_by_guard_ = false;                    // set by a warning
};

}  // namespace copilot_guard::cli
