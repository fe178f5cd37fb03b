#include "analysis/built_ins.hpp"

#include <algorithm>
#include <initializer_list>

namespace copilot_guard::analysis::built_in {
namespace {

bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

bool exports_xml(std::string_view name) {
  return name.find("_to_xml") != std::string_view::npos;
}

}  // namespace

bool is_harmless_volatile_function(std::string_view name) {
  return is_one_of(name, {// Random values and the clock
                          "random", "random_normal", "array_sample", "array_shuffle", "gen_random_uuid", "uuidv4",
                          "uuidv7", "clock_timestamp", "timeofday",
                          // TABLESAMPLE methods
                          "bernoulli", "system",
                          // Sizes
                          "pg_database_size", "pg_indexes_size", "pg_relation_size", "pg_table_size",
                          "pg_tablespace_size", "pg_total_relation_size",
                          // Behind pg_locks
                          "pg_lock_status", "pg_blocking_pids",
                          // Sent by drivers and pools; the settings rule judges the arguments of set_config
                          "pg_advisory_unlock_all", "pg_is_in_recovery", "pg_partition_ancestors", "pg_partition_tree",
                          "set_config"});
}

bool reads_statement_counters(std::string_view name) {
  return name == "pg_stat_statements" || name == "pg_stat_statements_info";
}

bool is_denied_function(std::string_view name) {
  return exports_xml(name) || is_one_of(name, {"txid_current", "pg_current_xact_id", "pg_stat_get_backend_activity"});
}

bool function_reads_tables(std::string_view name) {
  return exports_xml(name) || is_one_of(name, {"pg_sequence_last_value", "ts_stat", "ts_rewrite", "lo_get", "loread",
                                               "pg_read_file", "pg_read_binary_file", "pg_stat_get_backend_activity"});
}

bool reads_column_by_name(std::string_view name) {
  return is_one_of(name, {"_postgis_index_extent", "_postgis_join_selectivity", "_postgis_selectivity",
                          "_postgis_stats", "st_estimated_extent", "st_estimatedextent"});
}

const char* view_over_secret_function(std::string_view name) {
  if (name == "pg_stat_get_activity") return "pg_stat_activity";
  if (name == "pg_stat_get_wal_receiver") return "pg_stat_wal_receiver";
  if (name == "pg_cursor") return "pg_cursors";
  if (name == "pg_prepared_statement") return "pg_prepared_statements";
  if (name == "pg_stat_statements") return "pg_stat_statements";
  return nullptr;
}

bool is_judged_as_written(std::string_view name) {
  return name == "_token" || name == "_mask" || name == "set_config" || name == "pg_sequence_last_value" ||
         view_over_secret_function(name) != nullptr;
}

bool is_secret_column(std::string_view relation, std::string_view column) {
  if (relation == "pg_statistic") return column.starts_with("stavalues") || column.starts_with("stanumbers");
  if (relation == "pg_statistic_ext_data") return column.starts_with("stxd") && column != "stxdinherit";
  constexpr std::pair<std::string_view, std::string_view> kSecrets[] = {
      {"pg_authid", "rolpassword"},
      {"pg_cursors", "statement"},
      {"pg_db_role_setting", "setconfig"},
      {"pg_largeobject", "data"},
      {"pg_prepared_statements", "statement"},
      {"pg_stat_activity", "query"},
      {"pg_stat_statements", "query"},
      {"pg_stat_wal_receiver", "conninfo"},
      {"pg_subscription", "subconninfo"},
      {"pg_user_mapping", "umoptions"},
  };
  return std::find(std::begin(kSecrets), std::end(kSecrets), std::pair(relation, column)) != std::end(kSecrets);
}

bool is_harmless_setting(std::string_view name) {
  return is_one_of(name, {"application_name",
                          "bytea_output",
                          "client_encoding",
                          "client_min_messages",
                          "datestyle",
                          "default_transaction_deferrable",
                          "default_transaction_isolation",
                          "default_transaction_read_only",
                          "extra_float_digits",
                          "idle_in_transaction_session_timeout",
                          "intervalstyle",
                          "jit",
                          "lock_timeout",
                          "quote_all_identifiers",
                          "restrict_nonsystem_relation_kind",
                          "row_security",
                          "search_path",
                          "standard_conforming_strings",
                          "statement_timeout",
                          "synchronize_seqscans",
                          "timezone",
                          "transaction_deferrable",
                          "transaction_isolation",
                          "transaction_read_only",
                          "transaction_timeout"});
}

bool is_planner_setting(std::string_view name) {
  return name.starts_with("enable_");
}

bool is_secret_setting(std::string_view name) {
  return name.find('.') != std::string_view::npos || name.ends_with("_command") || name == "primary_conninfo";
}

}  // namespace copilot_guard::analysis::built_in
