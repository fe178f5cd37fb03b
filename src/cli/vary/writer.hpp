// The one session that writes. It can only be made from a throwaway server, and is never given an answer's SQL.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/database/connection.hpp"
#include "cli/database/ephemeral.hpp"

namespace copilot_guard::cli::vary {

class Writer {
 public:
  // It resolves names as the reader does.
  Writer(const EphemeralServer& server, Connection& reader);

  Reply ask(const std::string& sql, const Connection::Parameters& parameters = {}) {
    return connection_.ask(sql, parameters);
  }
  std::vector<Reply> ask_each(const std::string& sql, const std::vector<Connection::Parameters>& parameter_lists) {
    return connection_.ask_each(sql, parameter_lists);
  }

  // Both throw SetupError. The second runs each statement that its query returns.
  std::vector<Row> rows(const std::string& sql, const Connection::Parameters& parameters = {});
  void execute_each(const std::string& query, const Connection::Parameters& parameters = {});

 private:
  Connection connection_;
};

// Parameters that hold many values.
std::string json_of(const Row& cells);
std::string json_of(const std::vector<Row>& rows);

}  // namespace copilot_guard::cli::vary
