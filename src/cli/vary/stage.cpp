#include "cli/vary/stage.hpp"

#include <fmt/core.h>

#include "cli/strings.hpp"

namespace copilot_guard::cli::vary {
namespace {

constexpr int max_repair_rounds = 50;

// A trigger could then write to something other than this server.
constexpr const char* reaches_outside_sql = R"sql(
SELECT FROM pg_foreign_server
UNION SELECT FROM pg_extension WHERE extname IN ('dblink', 'http', 'pg_net', 'pg_background', 'adminpack')
UNION SELECT FROM pg_language WHERE lanispl AND NOT lanpltrusted
UNION SELECT FROM pg_proc WHERE prosrc ~* '\mcopy\M.*\mto\s+(program\M|'')' AND oid >= 16384
)sql";

// After this, session_replication_role decides whether triggers and rules fire. Budgets are about the seed data, and
// background work would make the order of rows differ between runs.
constexpr const char* take_control_sql = R"sql(
SELECT format('ALTER EVENT TRIGGER %I DISABLE', evtname) FROM pg_event_trigger WHERE evtname !~ '^copilot_guard'
UNION ALL SELECT format('DROP PUBLICATION %I', pubname) FROM pg_publication
UNION ALL SELECT format('ALTER TABLE %s %s TRIGGER %I', tgrelid::regclass, CASE tgenabled WHEN 'A' THEN 'ENABLE' ELSE 'DISABLE' END, tgname)
          FROM pg_trigger WHERE tgenabled IN ('A', 'R') AND NOT tgisinternal
UNION ALL SELECT format('ALTER TABLE ONLY %s ENABLE ALWAYS TRIGGER %I', tgrelid::regclass, tgname)
          FROM pg_trigger WHERE tgfoid = 'unique_key_recheck'::regproc
UNION ALL SELECT format('ALTER TABLE %s %s RULE %I', ev_class::regclass, CASE ev_enabled WHEN 'A' THEN 'ENABLE' ELSE 'DISABLE' END, rulename)
          FROM pg_rewrite WHERE ev_enabled IN ('A', 'R')
UNION ALL SELECT format('SELECT copilot_guard.guard_role(%L, %L)', objoid::regrole,
                        '{"queries_per_minute": null, "role_queries_per_minute": null, "rows_per_hour": null,
                          "notice_estimated_rows": null, "max_estimated_rows": null, "max_cost": null}')
          FROM pg_shseclabel JOIN pg_roles r ON r.oid = objoid WHERE provider = 'copilot_guard' AND rolname = $1
UNION ALL VALUES ('ALTER SYSTEM SET autovacuum = off'), ('ALTER SYSTEM SET jit = off'), ('SELECT pg_reload_conf()')
)sql";

// The repairs keep them instead, which lets a cycle be filled one table at a time.
constexpr const char* drop_foreign_keys_sql = R"sql(
SELECT format('ALTER TABLE %s DROP CONSTRAINT %I', conrelid::regclass, conname)
FROM pg_constraint WHERE contype = 'f' AND conparentid = 0
)sql";

std::string columns_as_text(const Relation& relation) {
  std::vector<std::string> columns;
  columns.reserve(relation.fields.size());
  for (const Field& field : relation.fields) columns.push_back(field.quoted + "::text");
  return join(columns, ", ");
}

std::string insert_statement(const Relation& relation) {
  std::vector<std::string> names;
  std::vector<std::string> values;
  for (std::size_t at = 0; at < relation.fields.size(); ++at) {
    const Field& field = relation.fields[at];
    if (field.generated) continue;
    names.push_back(field.quoted);
    values.push_back(fmt::format("(cells ->> {})::{}", at, field.type));
  }
  return fmt::format("INSERT INTO {} ({}) OVERRIDING SYSTEM VALUE SELECT {} FROM jsonb_array_elements($1) cells",
                     relation.quoted, join(names, ", "), join(values, ", "));
}

// One statement, which returns a row if any of them deleted one.
std::string all_at_once(const std::vector<std::string>& deletions) {
  std::vector<std::string> steps;
  std::vector<std::string> outcomes;
  for (const std::string& deletion : deletions) {
    steps.push_back(fmt::format("step_{} AS ({} RETURNING 1)", steps.size(), deletion));
    outcomes.push_back(fmt::format("TABLE step_{}", outcomes.size()));
  }
  return steps.empty() ? "" : fmt::format("WITH {} {} LIMIT 1", join(steps, ", "), join(outcomes, " UNION ALL "));
}

}  // namespace

Stage::Stage(const EphemeralServer& server, Connection& reader, const Config& config)
    : writer_(server, reader),
      schema_(read_schema(writer_)),
      fixed_tables_(config.fixed_tables),
      assumptions_(resolve_assumptions(writer_, schema_, config.assume)) {
  for (const Entry& entry : fixed_tables_) resolve_table(writer_, schema_, entry);
}

// One that can be a CHECK becomes one, and is then served as well as the schema's own.
void Stage::apply_assumptions() {
  const auto becomes_check = [&](const Assumption& assumption) {
    return assumption.table && !writer_
                                    .ask(fmt::format("ALTER TABLE {} ADD CHECK {} NOT VALID",
                                                     schema_.relations[*assumption.table].quoted, assumption.condition))
                                    .error;
  };
  if (std::erase_if(assumptions_, becomes_check) > 0) schema_ = read_schema(writer_);
  for (const Assumption& assumption : assumptions_) {
    for (const std::size_t index : assumption.reads) {
      Relation& relation = schema_.relations[index];
      relation.needs.insert(assumption.reads.begin(), assumption.reads.end());
      if (assumption.table != index) continue;
      relation.repairs.push_back(fmt::format("DELETE FROM {} WHERE NOT {}", relation.quoted, assumption.condition));
    }
  }
  // The rows of a fixed table cannot be deleted, so what is assumed of them must be kept up by the others.
  for (const Entry& entry : fixed_tables_) schema_.fix(resolve_table(writer_, schema_, entry), "fixed_tables lists it");
  for (Assumption& assumption : assumptions_) {
    if (!assumption.table || schema_.relations[*assumption.table].is_varied()) continue;
    assumption.condition = fmt::format("(NOT EXISTS (SELECT FROM {} WHERE NOT {}))",
                                       schema_.relations[*assumption.table].quoted, assumption.condition);
    assumption.table.reset();
  }
  std::erase_if(assumptions_, [](const Assumption& assumption) { return assumption.table.has_value(); });
}

void Stage::sample_seed(std::size_t index, const CanaryScanner& canaries) {
  Relation& relation = schema_.relations[index];
  relation.seed = writer_
                      .ask(fmt::format("SELECT * FROM (SELECT {} FROM {} LIMIT 20000) start "
                                       "ORDER BY length(start::text) > 10000, md5(start::text) LIMIT 60",
                                       columns_as_text(relation), relation.own_rows))
                      .table.rows;
  std::erase_if(relation.seed, [&](const Row& row) {
    std::set<std::string> found;
    for (const Cell& cell : row) canaries.scan(cell.value_or(""), found);
    return !found.empty();
  });
}

void Stage::take_over(const std::string& reader_role, const CanaryScanner& canaries) {
  writer_.rows("SET session_replication_role = replica");
  fires_triggers_ = writer_.rows(reaches_outside_sql).empty();
  writer_.execute_each(take_control_sql, {reader_role});
  apply_assumptions();
  writer_.execute_each(drop_foreign_keys_sql);
  for (std::size_t index = 0; index < schema_.relations.size(); ++index) {
    const Relation& relation = schema_.relations[index];
    if (relation.form != Relation::Form::table) continue;
    sample_seed(index, canaries);
    if (!relation.is_varied()) continue;
    writer_.rows("TRUNCATE " + relation.own_rows);
    insert_sql_[index] = insert_statement(relation);
  }
  writer_.rows("DELETE FROM pg_statistic WHERE starelid >= 16384");
  if (fires_triggers_) writer_.rows("RESET session_replication_role");
}

// Changing the setting drops every cached plan, so it is only done where it matters.
void Stage::silence_triggers(bool silent) {
  const auto has_triggers = [&](std::size_t index) { return schema_.relations[index].has_triggers; };
  if (!fires_triggers_ || std::ranges::none_of(tables_, has_triggers)) return;
  writer_.rows(silent ? "SET session_replication_role = replica" : "RESET session_replication_role");
}

void Stage::set_scene(const std::set<std::size_t>& relations) {
  clear();
  scene_ = schema_.in_load_order(relations);
  tables_.clear();
  std::vector<std::string> names;
  std::vector<std::string> deletions;
  std::vector<std::string> repairs;
  for (const std::size_t index : scene_) {
    const Relation& relation = schema_.relations[index];
    if (!relation.is_varied()) continue;
    tables_.push_back(index);
    names.push_back(relation.own_rows);
    deletions.push_back("DELETE FROM " + relation.own_rows);
    repairs.insert(repairs.end(), relation.repairs.begin(), relation.repairs.end());
  }
  clear_sql_ = all_at_once(deletions);
  repair_sql_ = all_at_once(repairs);
  if (tables_.empty()) return;
  // New files, so that where a row lands does not hang on earlier cases.
  silence_triggers(true);
  writer_.rows("TRUNCATE " + join(names, ", "));
  silence_triggers(false);
}

void Stage::clear() {
  if (tables_.empty()) return;
  silence_triggers(true);
  writer_.rows(clear_sql_);
  silence_triggers(false);
}

bool Stage::holds(const Assumption& assumption) {
  const Reply breach = writer_.ask("SELECT WHERE NOT " + assumption.condition);
  return !breach.error && breach.table.rows.empty();
}

// In a transaction, as a deferred constraint only speaks at its end.
std::optional<ServerError> Stage::try_change(const std::string& sql, const Connection::Parameters& parameters,
                                             const Assumption* assumption) {
  writer_.rows("BEGIN");
  std::optional<ServerError> error = writer_.ask(sql, parameters).error;
  if (!error && assumption != nullptr && !holds(*assumption)) error = {"23514", "an assumption is broken"};
  const Reply end = writer_.ask(error ? "ROLLBACK" : "COMMIT");
  return error ? error : end.error;
}

std::vector<std::optional<ServerError>> Stage::insert(std::size_t relation, const std::vector<Row>& rows) {
  const auto attempt = [&](const std::vector<Row>& some) {
    const std::string& sql = insert_sql_.at(relation);
    return schema_.relations[relation].has_triggers ? try_change(sql, {json_of(some)})
                                                    : writer_.ask(sql, {json_of(some)}).error;
  };
  std::vector<std::optional<ServerError>> errors(rows.size());
  if (rows.empty() || !attempt(rows)) return errors;
  std::ranges::transform(rows, errors.begin(), [&](const Row& row) { return attempt({row}); });
  return errors;
}

// Empties the last table that this helps in, and puts back each row that does no harm.
void Stage::thin_out(const Assumption& assumption) {
  for (auto table = tables_.rbegin(); table != tables_.rend(); ++table) {
    if (!assumption.reads.contains(*table)) continue;
    const std::vector<Row> rows = rows_of(*table);
    if (try_change("DELETE FROM " + schema_.relations[*table].own_rows, {}, &assumption)) continue;
    for (const Row& row : rows) try_change(insert_sql_.at(*table), {json_of(std::vector{row})}, &assumption);
    return;
  }
}

bool Stage::repair() {
  for (int round = 0; round < max_repair_rounds; ++round) {
    const Reply deleted = repair_sql_.empty() ? Reply() : writer_.ask(repair_sql_);
    if (deleted.error) return false;
    if (!deleted.table.rows.empty()) continue;
    const auto broken = std::ranges::find_if(assumptions_, [&](const Assumption& assumption) {
      return std::ranges::find_first_of(assumption.reads, tables_) != assumption.reads.end() && !holds(assumption);
    });
    if (broken == assumptions_.end()) return true;
    thin_out(*broken);
    if (!holds(*broken)) return false;
  }
  return false;
}

bool Stage::settle() {
  silence_triggers(true);
  const bool repaired = repair();
  silence_triggers(false);
  return repaired && std::ranges::none_of(scene_, [&](std::size_t index) {
           const Relation& relation = schema_.relations[index];
           return relation.form == Relation::Form::materialized_view &&
                  writer_.ask("REFRESH MATERIALIZED VIEW " + relation.quoted).error;
         });
}

bool Stage::load(const Dataset& dataset) {
  clear();
  for (const std::size_t table : tables_) {
    if (dataset.contains(table)) insert(table, dataset.at(table));
  }
  return settle();
}

bool Stage::restore(const Dataset& dataset) {
  clear();
  silence_triggers(true);
  for (const auto& [table, rows] : dataset) insert(table, rows);
  return settle();
}

std::vector<Row> Stage::rows_of(std::size_t index) {
  const Relation& relation = schema_.relations[index];
  return writer_.rows(fmt::format("SELECT {} FROM {}", columns_as_text(relation), relation.own_rows));
}

}  // namespace copilot_guard::cli::vary
