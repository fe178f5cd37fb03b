#include "cli/vary/writer.hpp"

#include <nlohmann/json.hpp>

#include "cli/json.hpp"
#include "cli/strings.hpp"

namespace copilot_guard::cli::vary {
namespace {

constexpr const char* writer_settings = R"sql(
SELECT set_config(name, value, false) FROM (VALUES
    ('default_transaction_read_only', 'off'), ('statement_timeout', '25s'), ('lock_timeout', '0'),
    ('client_encoding', 'UTF8'), ('DateStyle', 'ISO, MDY'), ('synchronous_commit', 'off'), ('jit', 'off'),
    ('synchronize_seqscans', 'off'), ('max_parallel_workers_per_gather', '0'), ('log_min_messages', 'fatal'),
    ('log_statement', 'none'), ('client_min_messages', 'error'), ('plan_cache_mode', 'force_generic_plan'),
    ('search_path', concat_ws(', ', (SELECT string_agg(quote_ident(name), ', ') FROM unnest($1::text[]) name),
                              nullif(current_setting('search_path'), '""')))) setting(name, value)
)sql";

}  // namespace

Writer::Writer(const EphemeralServer& server, Connection& reader) : connection_(server.as_administrator()) {
  const Reply schemas = reader.ask("SELECT pg_catalog.current_schemas(false)");
  rows(writer_settings, {schemas.error ? "{}" : schemas.table.rows.at(0).at(0).value_or("{}")});
}

std::vector<Row> Writer::rows(const std::string& sql, const Connection::Parameters& parameters) {
  return connection_.rows("vary the data", sql, parameters);
}

void Writer::execute_each(const std::string& query, const Connection::Parameters& parameters) {
  for (const Row& statement : rows(query, parameters)) rows(statement.at(0).value_or(""));
}

std::string json_of(const Row& cells) {
  Json array = Json::array();
  for (const Cell& cell : cells) array.push_back(cell ? Json(*cell) : Json());
  return array.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string json_of(const std::vector<Row>& rows) {
  std::vector<std::string> arrays;
  arrays.reserve(rows.size());
  for (const Row& row : rows) arrays.push_back(json_of(row));
  return "[" + join(arrays, ",") + "]";
}

}  // namespace copilot_guard::cli::vary
