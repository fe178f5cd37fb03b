#include "cli/replica/checks.hpp"

#include <fmt/core.h>

#include <span>

#include "cli/replica/subscription.hpp"
#include "cli/strings.hpp"

namespace copilot_guard::cli::replica {
namespace {

// In these, each row with a text is a finding. $1 is the replica's name: what it holds already is free for it.
// One slot, sender and worker follow the changes, and each table that is being copied takes another.
constexpr const char* source_problems_query = R"(
WITH own AS (SELECT count(*) AS slots, count(active_pid) AS senders FROM pg_replication_slots WHERE slot_name = $1)
SELECT unnest(ARRAY[
    CASE WHEN current_setting('wal_level') <> 'logical' THEN format(
        'the source has wal_level = %s; set it to logical, as its vendor describes, and restart it',
        current_setting('wal_level')) END,
    CASE WHEN pg_is_in_recovery() THEN 'the source is a standby; name its primary' END,
    CASE WHEN NOT EXISTS (SELECT FROM pg_roles WHERE rolname = current_user AND (rolreplication OR rolsuper)
                                                  OR rolname = 'rds_replication' AND pg_has_role(oid, 'MEMBER')) THEN format(
        'the source''s user may not replicate; run ALTER ROLE %1$I REPLICATION there, or on RDS GRANT rds_replication TO %1$I',
        current_user) END,
    CASE WHEN NOT has_database_privilege(current_database(), 'CREATE') THEN format(
        'the source''s user may not make a publication; run GRANT CREATE ON DATABASE %I TO %I there',
        current_database(), current_user) END,
    CASE WHEN slots < 2 THEN format(
        'the source has %s free replication slots, and 2 are needed; raise max_replication_slots or drop an unused slot',
        slots) END,
    CASE WHEN senders < 2 THEN format(
        'the source has %s free WAL senders, and 2 are needed; raise max_wal_senders', senders) END])
FROM (SELECT current_setting('max_replication_slots')::int - (SELECT count(*) FROM pg_replication_slots
                                                               WHERE slot_name !~ $2) + own.slots AS slots,
             current_setting('max_wal_senders')::int - (SELECT count(*) FROM pg_stat_replication) + own.senders AS senders
      FROM own) free)";

constexpr const char* target_problems_query = R"(
SELECT format('the target has %s = %s, which leaves %s free, and %s are needed; raise it', name, setting,
              greatest(setting::int - used, 0), needed)
FROM (VALUES ('max_logical_replication_workers', 2, (SELECT count(pid) FROM pg_stat_subscription WHERE subname <> $1)),
             ('max_worker_processes', 4, (SELECT count(pid) FROM pg_stat_subscription WHERE subname <> $1)),
             ('max_sync_workers_per_subscription', 1, 0),
             (CASE WHEN current_setting('server_version_num')::int >= 180000 THEN 'max_active_replication_origins'
                   ELSE 'max_replication_slots' END, 2, (SELECT count(*) FROM pg_subscription WHERE subname <> $1))
     ) need (name, needed, used)
JOIN pg_settings USING (name) WHERE setting::int - used < needed)";

// $1 has the tables that would come.
constexpr const char* table_problems_query = R"(
SELECT unnest(ARRAY[
    CASE WHEN c.relkind = 'r' AND NOT pg_has_role(c.relowner, 'USAGE') THEN format(
        'table %s belongs to %s, and only its owner may publish it; run GRANT %2$s TO %I on the source, or pass --skip %1$s',
        c.oid::regclass, c.relowner::regrole, current_user)
    WHEN NOT has_table_privilege(c.oid, 'SELECT') OR NOT has_schema_privilege(c.relnamespace, 'USAGE') THEN format(
        'the source''s user may not read table %s; grant it SELECT, and USAGE on the schema, or pass --skip %1$s',
        c.oid::regclass) END,
    CASE WHEN c.relkind = 'r' AND row_security_active(c.oid) THEN format(
        'row security would hide rows of table %s from the copy; run ALTER ROLE %I BYPASSRLS on the source, or pass --skip %1$s',
        c.oid::regclass, current_user) END])
FROM pg_class c WHERE c.oid::text IN (SELECT json_array_elements_text($1::json)) ORDER BY c.oid::regclass::text)";

// As this session was given them, before it changed any.
constexpr const char* answer_settings_query = R"(
SELECT name, reset_val FROM pg_settings WHERE name = 'search_path'
UNION ALL SELECT name, regexp_replace(reset_val, '^(Etc/)?(UTC|GMT)$', 'UTC') FROM pg_settings WHERE name = 'TimeZone'
UNION ALL SELECT 'the encoding', current_setting('server_encoding')
UNION ALL SELECT 'the collation', coalesce(j ->> 'datlocale', j ->> 'daticulocale', j ->> 'datcollate')
FROM pg_database d, to_jsonb(d) j WHERE datname = current_database() ORDER BY 1)";

void collect(const std::vector<Row>& rows, std::vector<std::string>& findings) {
  for (const Row& row : rows) {
    if (row[0]) findings.push_back(*row[0]);
  }
}

void compare_settings(Replica& replica, Findings& findings) {
  const std::vector<Row> there = replica.source.rows(answer_settings_query);
  const std::vector<Row> here = replica.target.rows(answer_settings_query);
  for (std::size_t index = 0; index < there.size(); ++index) {
    if (there[index] == here.at(index)) continue;
    findings.warnings.push_back(
        fmt::format("{} is {} on the source and {} on the target, so some answers may differ; "
                    "give the target's database the same",
                    *there[index][0], *there[index][1], *here[index][1]));
  }
}

void check_identity(Session& source, const Relation& table, Findings& findings) {
  const std::string name = shown(table.sql());
  if (table.identity == "n") {
    findings.problems.push_back(fmt::format(
        "table {0} has no replica identity, so publishing it would make its UPDATE and DELETE fail on the source; give "
        "it a primary key, or run ALTER TABLE {0} REPLICA IDENTITY FULL, or pass --skip {0}",
        name));
  }
  if (table.identity == "g") {
    findings.problems.push_back(fmt::format(
        "table {0} has a generated column in its replica identity, so the target could not find its rows, and from "
        "PostgreSQL 18 on its UPDATE and DELETE would fail on the source; give it a key of plain columns as its "
        "identity, or pass --skip {0}",
        name));
  }
  if (table.identity != "f") return;
  const char* has_key = "SELECT true FROM pg_index WHERE indrelid = $1 AND indisprimary AND indimmediate";
  if (source.holds(has_key, {table.oid})) return;
  // Without a key, the target finds a row by comparing all its columns.
  if (const auto error = source.attempt(
          fmt::format("PREPARE probe AS SELECT DISTINCT * FROM ONLY {}; DEALLOCATE probe", table.sql()))) {
    findings.problems.push_back(
        fmt::format("table {0} has REPLICA IDENTITY FULL, but its rows cannot be compared ({1}); give it a primary "
                    "key, or pass --skip {0}",
                    name, *error));
  }
}

}  // namespace

std::optional<std::string> wal_warning(Session& source) {
  if (source.value("SHOW max_slot_wal_keep_size") != "-1") return std::nullopt;
  return "nothing limits the WAL that a slot holds on the source, so a stopped or stalled replica can fill its disk; "
         "set max_slot_wal_keep_size there";
}

void check_source(Session& source, const State& state, Findings& findings) {
  collect(source.rows(source_problems_query, {state.name, "^" + state.copy_slots + "$"}), findings.problems);
}

void check_servers(Replica& replica, Findings& findings) {
  const State& state = replica.state;
  const std::size_t known = findings.problems.size();
  check_source(replica.source, state, findings);
  const bool source_is_fit = findings.problems.size() == known;
  collect(replica.target.rows(target_problems_query, {state.name}), findings.problems);
  if (const auto error = source_is_fit ? probe_connection(replica) : std::nullopt) {
    findings.problems.push_back(fmt::format(
        "the target's server cannot reach the source for replication ({}); use an address that it can reach too, "
        "and no pooler",
        *error));
  }
  const char* server = "SELECT concat(system_identifier, pg_postmaster_start_time()) FROM pg_control_system()";
  if (replica.source.value(server) == replica.target.value(server)) {
    findings.problems.emplace_back(
        "the source and the target are one server, where a new subscription would wait for itself; use another "
        "server, or guard the source's database directly");
  }
  if (replica.source.major_version() > replica.target.major_version()) {
    findings.problems.push_back(fmt::format(
        "the source runs PostgreSQL {0} and the target the older version {1}, which may not take its schema; use a "
        "target of version {0} or later",
        replica.source.major_version(), replica.target.major_version()));
  }
  if (const auto warning = wal_warning(replica.source)) findings.warnings.push_back(*warning);
  if (replica.source.holds("SELECT reset_val <> '0' FROM pg_settings WHERE name = 'statement_timeout'")) {
    findings.warnings.emplace_back(
        "the source's user has a statement_timeout, which also ends the copy of a large table; set it to 0 for that "
        "user");
  }
  compare_settings(replica, findings);
}

void check_schema(Replica& replica, const Scope& scope, const Inventory& source, Findings& findings) {
  const std::set<std::string> available = replica.target.values("SELECT name FROM pg_available_extensions");
  std::set<std::string> titles;
  for (const std::string& name : available) titles.insert("extension " + identifier(name));
  for (const Object& object : source.objects) {
    if (object.kind != "extension" || titles.contains(object.title())) continue;
    findings.problems.push_back(
        fmt::format("the target lacks the extension {0}; install it there, or pass --skip-extension {0} to leave out "
                    "all that needs it",
                    shown(object.name)));
  }
  Oids tables;
  for (const auto& [oid, relation] : source.relations) {
    if (relation.is_table()) tables.insert(oid);
    if (relation.holds_rows()) check_identity(replica.source, relation, findings);
  }
  collect(replica.source.rows(table_problems_query, {as_parameter(tables)}), findings.problems);
  for (const Omission& omission : scope.omissions) {
    if (!omission.leaves_gap) continue;
    findings.problems.push_back(
        fmt::format("table {0} cannot be replicated ({1}), and its parent would lack its rows; skip the parent, or "
                    "accept that with --skip {0}",
                    shown(omission.sql), omission.reason));
  }
}

std::vector<std::string> what_does_not_replicate(Session& source, const Scope& scope, const Inventory& inventory) {
  std::map<std::string, std::vector<std::string>> groups;
  for (const Omission& omission : scope.omissions) {
    groups[fmt::format("left out ({})", omission.reason)].push_back(shown(omission.sql));
  }
  for (const Object& object : inventory.objects) {
    if (!is_one_of(object.kind, {"materialized view", "sequence"})) continue;
    groups[object.kind + "s, which only `sync` brings up to date"].push_back(shown(object.name));
  }
  const char* others = R"(
      SELECT 'left out (sequences of identity columns)', objid::regclass::text FROM pg_depend JOIN pg_sequence ON seqrelid = objid
      WHERE classid = 'pg_class'::regclass AND deptype = 'i'
      UNION ALL SELECT 'left out (rows of extensions'' tables)', unnest(extconfig)::regclass::text FROM pg_extension
      UNION ALL (SELECT 'left out', 'large objects' FROM pg_largeobject_metadata LIMIT 1) ORDER BY 1, 2)";
  for (const Row& row : source.rows(others)) groups[*row[0]].push_back(*row[1]);
  std::vector<std::string> lines;
  lines.reserve(groups.size());
  for (const auto& [heading, names] : groups) lines.push_back(fmt::format("{}: {}", heading, first_few(names, 20)));
  return lines;
}

}  // namespace copilot_guard::cli::replica
