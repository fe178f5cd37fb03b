// How the policy code talks to a server.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "cli/database/address.hpp"
#include "cli/database/sql.hpp"

namespace copilot_guard::cli {

// Runs one statement in the caller's transaction. An error is a SetupError that says what could not be done.
using Ask = std::function<std::vector<Row>(std::string_view purpose, const std::string& sql,
                                           const std::vector<std::string>& parameters)>;

// A session that may write and take its time. It never connects again, which would end a transaction unseen.
class AdminSession {
 public:
  explicit AdminSession(const Database& database);

  std::vector<Row> rows(std::string_view purpose, const std::string& sql,
                        const std::vector<std::string>& parameters = {});

  // Valid as long as this object.
  Ask ask();

 private:
  std::shared_ptr<pg_conn> handle_;
};

}  // namespace copilot_guard::cli
