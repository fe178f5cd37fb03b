// SQL that the command writes itself: quoting, and running it on an open connection for as long as it takes.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/compare/table.hpp"

struct pg_conn;

namespace copilot_guard::cli {

std::string identifier(const std::string& name);
// It reads the same whatever standard_conforming_strings is.
std::string sql_literal(std::string_view text);

struct Executed {
  std::optional<std::string> failure;  // the server's message and hint, or libpq's
  std::vector<Row> rows;
};

Executed execute_statement(pg_conn* connection, const std::string& sql, const std::vector<std::string>& parameters);
// Any number of statements.
Executed execute_script(pg_conn* connection, const std::string& sql);

}  // namespace copilot_guard::cli
