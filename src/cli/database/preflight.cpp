#include "cli/database/preflight.hpp"

#include <fmt/core.h>

#include "cli/errors.hpp"
#include "cli/strings.hpp"

namespace copilot_guard::cli {
namespace {

// Asks for the role's effective rights, so membership and PUBLIC count.
constexpr const char* role_findings_sql = R"sql(
WITH user_schema AS (
    SELECT oid, nspname, nspowner FROM pg_catalog.pg_namespace
    WHERE nspname NOT IN ('pg_catalog', 'information_schema') AND nspname !~ '^pg_(toast|temp)'
), relation AS (
    SELECT c.oid, s.nspname || '.' || c.relname AS name, c.relkind, c.relowner
    FROM pg_catalog.pg_class c JOIN user_schema s ON s.oid = c.relnamespace
), routine AS (
    SELECT p.oid, n.nspname || '.' || p.proname AS name, p.prosecdef, p.pronamespace, p.proname = ANY (d.names) AS dangerous
    FROM pg_catalog.pg_proc p JOIN pg_catalog.pg_namespace n ON n.oid = p.pronamespace,
         (SELECT '{pg_read_file, pg_read_binary_file, pg_ls_dir, pg_stat_file, pg_file_write, lo_import, lo_export,
                   dblink, dblink_connect, dblink_connect_u, dblink_exec, dblink_send_query}'::name[]) d(names)
    WHERE (p.prosecdef OR p.proname = ANY (d.names)) AND pg_catalog.has_function_privilege(p.oid, 'EXECUTE')
), finding(place, code, text) AS (
    SELECT 1, 'role_attribute', 'the role has ' || attribute
    FROM pg_catalog.pg_roles r,
         LATERAL (VALUES ('superuser', r.rolsuper), ('createrole', r.rolcreaterole), ('createdb', r.rolcreatedb),
                         ('replication', r.rolreplication), ('bypassrls', r.rolbypassrls)) a(attribute, held)
    WHERE r.rolname = current_user AND held
    UNION
    -- Whichever predefined roles this server has, but those that only watch it, own the database or let a client in.
    SELECT 2, 'role_membership', 'the role is a member of ' || rolname FROM pg_catalog.pg_roles
    WHERE rolname ~ '^pg_' AND pg_catalog.pg_has_role(oid, 'MEMBER')
      AND rolname NOT IN ('pg_monitor', 'pg_read_all_settings', 'pg_read_all_stats', 'pg_stat_scan_tables',
                          'pg_database_owner', 'pg_use_reserved_connections')
    UNION
    SELECT 3, 'owns_object', 'the role owns schema ' || nspname FROM user_schema
    WHERE pg_catalog.pg_has_role(nspowner, 'USAGE')
    UNION
    SELECT 3, 'owns_object', 'the role owns ' || name FROM relation WHERE pg_catalog.pg_has_role(relowner, 'USAGE')
    UNION
    SELECT 4, 'can_create', 'the role has ' || privilege || ' on database ' || pg_catalog.current_database() ||
                            ' (revoke it from PUBLIC too)'
    FROM (VALUES ('CREATE'), ('TEMP')) p(privilege)
    WHERE pg_catalog.has_database_privilege(pg_catalog.current_database(), privilege)
    UNION
    SELECT 4, 'can_create', 'the role has CREATE on schema ' || nspname FROM user_schema
    WHERE pg_catalog.has_schema_privilege(oid, 'CREATE')
    UNION
    SELECT 5, 'can_write', 'the role can change ' || name FROM relation
    WHERE CASE WHEN relkind = 'S' THEN pg_catalog.has_sequence_privilege(oid, 'UPDATE, USAGE')
               WHEN relkind IN ('r', 'p', 'v', 'm', 'f')
               THEN pg_catalog.has_table_privilege(oid, 'INSERT, UPDATE, DELETE, TRUNCATE, REFERENCES, TRIGGER')
                    OR pg_catalog.has_any_column_privilege(oid, 'INSERT, UPDATE, REFERENCES') END
    UNION
    SELECT 6, 'dangerous_function', 'the role can call ' || name FROM routine WHERE dangerous
    UNION
    SELECT 7, 'security_definer', 'the role can call ' || name || ', which runs as its owner' FROM routine
    WHERE prosecdef AND (dangerous OR pronamespace IN (SELECT oid FROM user_schema))
)
SELECT code || ': ' || text FROM finding ORDER BY place, text COLLATE "C"
)sql";

// Gives no row if the relation or column does not exist. $3 is empty for a whole relation.
constexpr const char* is_readable_sql = R"sql(
SELECT pg_catalog.has_schema_privilege(n.oid, 'USAGE') AND
       coalesce(pg_catalog.has_column_privilege(c.oid, a.attnum, 'SELECT'),
                pg_catalog.has_any_column_privilege(c.oid, 'SELECT'))
FROM pg_catalog.pg_class c
JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
LEFT JOIN pg_catalog.pg_attribute a ON a.attrelid = c.oid AND a.attname = $3::text AND a.attnum > 0
WHERE n.nspname = $1::text AND c.relname = $2::text AND c.relkind IN ('r', 'p', 'v', 'm', 'f')
  AND ($3::text = '' OR a.attnum IS NOT NULL)
)sql";

// A pseudonym or a mask needs the grant.
constexpr const char* is_replaced_sql = R"sql(
SELECT 1 WHERE copilot_guard.check_query(pg_catalog.format('SELECT %I FROM %I.%I', $3::text, $1::text, $2::text))
               -> 'masked' <> '[]'
)sql";

std::optional<std::string> forbidden_entry_finding(Connection& connection, const std::string& entry) {
  std::vector<std::string> parts = split(entry, '.');
  if ((parts.size() != 2 && parts.size() != 3) || includes(parts, "")) {
    return fmt::format("bad_forbidden_entry: {} is neither schema.table nor schema.table.column", entry);
  }
  parts.resize(3);
  const std::vector<Row> readable = connection.rows("check the forbidden list", is_readable_sql, parts);
  if (readable.empty()) return fmt::format("bad_forbidden_entry: {} does not exist (case matters)", entry);
  if (readable[0][0] != "t") return std::nullopt;
  if (!parts[2].empty() && !connection.rows("check the forbidden list", is_replaced_sql, parts).empty()) {
    return std::nullopt;
  }
  return fmt::format("forbidden_readable: the role's grants let it read {}", entry);
}

}  // namespace

void require_extension(Connection& connection) {
  const char* sql = "SELECT FROM pg_catalog.pg_extension WHERE extname = 'copilot_guard'";
  if (connection.rows("look for the extension", sql).empty()) {
    throw SetupError(
        "the database lacks the copilot_guard extension, which judges the SQL; run `make install` in its source, add "
        "copilot_guard to shared_preload_libraries, restart the server and run CREATE EXTENSION copilot_guard as a "
        "superuser. With --ephemeral, only the first step is needed");
  }
  connection.rows("call copilot_guard.check_query", "SELECT copilot_guard.check_query('SELECT 1')");
}

void require_limited_role(Connection& connection, const Policy& policy) {
  std::vector<std::string> findings;
  for (const Row& row : connection.rows("check the role", role_findings_sql)) findings.push_back(row[0].value_or(""));
  for (const std::string& entry : policy.forbidden) {
    if (auto finding = forbidden_entry_finding(connection, entry)) findings.push_back(std::move(*finding));
  }
  if (!findings.empty()) throw SetupError(join(findings, "; "));
}

}  // namespace copilot_guard::cli
