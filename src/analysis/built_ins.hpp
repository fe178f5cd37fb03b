// What the guard knows about the server's own functions, catalogs and settings.
#pragma once

#include <string_view>

namespace copilot_guard::analysis::built_in {

// Volatile, but it changes nothing and reveals nothing.
bool is_harmless_volatile_function(std::string_view name);

// The same, of the extension pg_stat_statements.
bool reads_statement_counters(std::string_view name);

// Immutable or stable, but it writes, or it reads data that no column names.
bool is_denied_function(std::string_view name);

// It runs a query that it is given, or reads a table or file by name.
bool function_reads_tables(std::string_view name);

// A function of PostGIS that reads the index or the statistics of a column that it is told the name of.
bool reads_column_by_name(std::string_view name);

// For a function with one secret output, the catalog view that offers the rest. Else null.
const char* view_over_secret_function(std::string_view name);

// The rules need to see the call in a query's tree: knowing that it is about to run is not enough.
bool is_judged_as_written(std::string_view name);

bool is_secret_column(std::string_view relation, std::string_view column);

// Setting names are in lower case.
bool is_harmless_setting(std::string_view name);
// It only chooses among plans.
bool is_planner_setting(std::string_view name);
bool is_secret_setting(std::string_view name);

}  // namespace copilot_guard::analysis::built_in
