// A connection to one side of a replica. It may write, waits as long as a statement takes, and never reconnects.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "cli/compare/table.hpp"
#include "cli/database/address.hpp"
#include "cli/errors.hpp"
#include "cli/policy/session.hpp"

struct pg_conn;

namespace copilot_guard::cli::replica {

enum class Side { source, target };

// Every call throws a SetupError that names the side and holds no password.
class Session {
 public:
  using Parameters = std::vector<std::string>;

  Session(Database database, Side side);

  std::vector<Row> rows(const std::string& sql, const Parameters& parameters = {});
  // The first cell, or nothing for NULL and for no row.
  std::string value(const std::string& sql, const Parameters& parameters = {});
  bool holds(const std::string& sql, const Parameters& parameters = {}) { return value(sql, parameters) == "t"; }
  std::set<std::string> values(const std::string& sql, const Parameters& parameters = {});

  // Any number of statements.
  void run(const std::string& sql);
  // Gives the server's error instead of throwing it. An open transaction goes on without what failed.
  std::optional<std::string> attempt(const std::string& sql);

  // Undoes what a script of pg_dump's has set.
  void restore_settings();
  // The server records none of the statements of `work`, and errors do not show this text.
  void keep_secret(const std::string& secret, const std::function<void()>& work);

  int major_version() const;
  std::string backend_id() const;
  std::string password() const;
  // The server and login that libpq arrived at, from the URL, the environment and a service file. No password.
  Database address() const;

 private:
  std::string describe(const std::string& message) const;

  Side side_;
  std::vector<std::string> secrets_;
  std::unique_ptr<pg_conn, void (*)(pg_conn*)> handle_;
};

inline constexpr const char* application_name = "copilot-guard replica";

// For a message: SQL without the quotes around plain names.
std::string shown(std::string sql);

}  // namespace copilot_guard::cli::replica
