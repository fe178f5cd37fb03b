#include "cli/providers/sql_parser.hpp"

#include <fmt/core.h>

#include "cli/database/connection.hpp"
#include "cli/database/dry_run.hpp"
#include "cli/errors.hpp"
#include "cli/strings.hpp"

namespace copilot_guard::cli {

void ServerParser::count_call() {
  constexpr std::size_t max_calls = 1'000;
  if (++calls_ > max_calls) {
    throw ProviderError(fmt::format("the reply is ambiguous: over {} pieces of it might be SQL", max_calls));
  }
}

Parsed ServerParser::parse(std::string_view text) {
  if (text.find('\0') != std::string_view::npos) return Parsed::invalid;
  count_call();
  const Reply reply = connection_.ask("SELECT copilot_guard.check_query($1)", {std::string(text)});
  if (reply.error) {
    // Unless the text does not fit the database's encoding, the check failed past the parser, as in a slow plan.
    return is_one_of(reply.error->sqlstate, {"22021", "22P05"}) ? Parsed::invalid : Parsed::resolved;
  }
  const DryRun dry = DryRun::from_json(reply.table.rows.at(0).at(0).value_or(""));
  if (!dry.error) return dry.statements.empty() ? Parsed::empty : Parsed::resolved;
  if (!dry.statements.empty()) return dry.error->sqlstate == "42501" ? Parsed::resolved : Parsed::unresolved;
  // A server that speaks another language only costs more calls.
  return dry.error->message.starts_with("syntax error at or near") ? Parsed::invalid : Parsed::unfinished;
}

bool ServerParser::has_relation(std::string_view name) {
  count_call();
  const char* sql = "SELECT FROM pg_catalog.pg_class WHERE pg_catalog.lower(relname) = pg_catalog.lower($1) LIMIT 1";
  return !connection_.ask(sql, {std::string(name)}).table.rows.empty();
}

}  // namespace copilot_guard::cli
