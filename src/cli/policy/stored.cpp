// Reads the policy that a database has.
#include <fmt/core.h>

#include "cli/errors.hpp"
#include "cli/policy/keys.hpp"
#include "cli/policy/state.hpp"
#include "cli/strings.hpp"

namespace copilot_guard::cli {
namespace {

constexpr const char* standing_sql = R"(
    SELECT (SELECT extversion FROM pg_catalog.pg_extension WHERE extname = 'copilot_guard'), current_user,
           pg_catalog.pg_has_role('pg_monitor', 'USAGE'))";

// Names must come out whole and the same for everyone. A wait for a lock must not last.
constexpr const char* fixed_settings_sql = R"(
    SELECT pg_catalog.set_config('search_path', 'pg_catalog, pg_temp', true),
           pg_catalog.set_config('quote_all_identifiers', 'off', true), pg_catalog.set_config('jit', 'off', true),
           CASE WHEN pg_catalog.current_setting('lock_timeout') = '0'
                THEN pg_catalog.set_config('lock_timeout', '10s', true) END)";

constexpr const char* stored_roles_sql = R"(
    WITH used AS MATERIALIZED (
        SELECT DISTINCT d.datname, s.refobjid FROM pg_shdepend s JOIN pg_database d ON d.oid = s.dbid
        WHERE s.refclassid = 'pg_authid'::regclass
    ), role AS (
        SELECT r.oid, r.rolname AS name, quote_ident(r.rolname) AS quoted, r.rolsuper AS is_superuser,
               l.label IS NOT NULL AS is_guarded, p.policy, p.problem,
               ARRAY(SELECT DISTINCT datname FROM used
                     WHERE datname <> current_database() AND pg_has_role(r.oid, refobjid, 'USAGE')
                     ORDER BY 1) AS others,
               has_database_privilege(r.oid, current_database(), 'CONNECT')
                   OR (current_database(), r.oid) IN (TABLE used)
                   OR EXISTS (SELECT FROM pg_auth_members WHERE roleid = r.oid) AS gets_in
        FROM pg_roles r
        LEFT JOIN pg_shseclabel l
            ON (l.objoid, l.classoid, l.provider) = (r.oid, 'pg_authid'::regclass, 'copilot_guard')
        CROSS JOIN copilot_guard._read_policy(l.label) p
        WHERE l.label IS NOT NULL OR $1::jsonb ? r.rolname
    )
    SELECT to_jsonb(role) || jsonb_build_object('elsewhere', NOT gets_in OR others <> '{}' AND NOT EXISTS (
        SELECT FROM pg_class c
        WHERE c.oid >= 16384 AND c.relkind IN ('r', 'p', 'v', 'm', 'f')
          AND has_any_column_privilege(role.oid, c.oid, 'SELECT')
          AND NOT EXISTS (SELECT FROM pg_depend d WHERE (d.classid, d.objid, d.deptype) = (c.tableoid, c.oid, 'e'))))
    FROM role)";

// A label that this release does not know reads as the strictest one for its kind of object.
constexpr const char* stored_labels_sql = R"(
    SELECT kind, name, keyword, address,
           CASE WHEN label = 'allowed' AND kind IN ('column', 'function') OR label = 'trusted' AND kind = 'function'
                THEN label WHEN kind = 'function' THEN 'denied' ELSE 'restricted' END,
           CASE WHEN kind <> 'function' THEN r.class END, CASE WHEN kind = 'column' THEN r.mask END,
           kind = 'column' AND r.mask_is_free, label ~ '[{,][[:space:]]*"until"'
    FROM (SELECT t.kind, t.name, t.keyword, jsonb_build_array(classoid, objoid, objsubid::text) AS address, label
          FROM pg_seclabel, copilot_guard._label_target(classoid, objoid, objsubid) t WHERE provider = 'copilot_guard'
          UNION ALL
          SELECT object_type, name, '', to_jsonb(array_remove(ARRAY[schema_name, relation_name, column_name], NULL)),
                 label
          FROM copilot_guard.remembered_names) AS stated,
         copilot_guard._read_restriction(label) r
    ORDER BY keyword, label)";

void require_standing(const Ask& ask) {
  const Row standing = ask("look for the extension", standing_sql, {}).at(0);
  if (!standing[0]) throw SetupError("the database lacks the extension; run CREATE EXTENSION copilot_guard there");
  if (standing[0] == "0.1.0") {
    throw SetupError("the database has version 0.1.0 of the extension; run ALTER EXTENSION copilot_guard UPDATE there");
  }
  if (standing[2] != "t") {
    throw SetupError(fmt::format("{} may not read the policy; connect as a superuser or a member of pg_monitor",
                                 standing[1].value_or("")));
  }
}

Json sorted_list(const Json& list, bool ignores_case) {
  std::set<std::string> entries;
  for (const std::string entry : list) entries.insert(ignores_case ? ascii_lower(entry) : entry);
  return entries;
}

// A newer server's key would be lost from an export, and could not be judged.
void require_known_keys(const std::string& role, const Json& policy, const Json& defaults) {
  for (const auto& [key, value] : policy.items()) {
    const bool is_known = std::ranges::find(policy_keys, key, &PolicyKey::name) != policy_keys.end();
    if (!is_known && value != member(defaults, key.c_str())) {
      throw SetupError(fmt::format("role {} sets the key {}, which this command is too old to know", role, key));
    }
  }
}

}  // namespace

Json in_order(Json policy) {
  for (const PolicyKey& key : policy_keys) {
    Json& value = policy[key.name];
    if (key.is_list()) value = sorted_list(value, key.ignores_case);
    // The server reads it as a double, and so does a file.
    if (key.kind == KeyKind::limit && value.is_number() && value > 1e15) value = value.get<double>();
    if (key.kind != KeyKind::readable) continue;
    for (Json& columns : value) {
      if (columns.is_array()) columns = sorted_list(columns, false);
    }
  }
  return policy;
}

std::vector<Json> ask_json(const Ask& ask, std::string_view purpose, const std::string& sql,
                           const std::vector<std::string>& parameters) {
  std::vector<Json> values;
  for (const Row& row : ask(purpose, sql, parameters)) values.push_back(Json::parse(row.at(0).value_or("null")));
  return values;
}

PolicyState stored_state(const Ask& ask, const std::vector<std::string>& more_roles) {
  require_standing(ask);
  ask("prepare the session", fixed_settings_sql, {});
  PolicyState state;
  state.defaults = in_order(ask_json(ask, "read the defaults", "SELECT copilot_guard.effective_policy('{}')").at(0));
  for (const Json& role : ask_json(ask, "read the roles", stored_roles_sql, {Json(more_roles).dump()})) {
    const Json policy = role.at("policy").is_null() ? state.defaults : in_order(role.at("policy"));
    require_known_keys(role.at("name"), policy, state.defaults);
    state.roles[role.at("name")] = {.quoted_name = role.at("quoted"),
                                    .is_superuser = role.at("is_superuser"),
                                    .is_guarded = role.at("is_guarded"),
                                    .policy = policy,
                                    .problem = text_member(role, "problem"),
                                    .other_databases = role.at("others"),
                                    .belongs_elsewhere = role.at("elsewhere")};
  }
  for (const Row& row : ask("read the labels", stored_labels_sql, {})) {
    const auto text = [&](int column) { return row.at(column).value_or(""); };
    state.labels[{text(0), text(1)}] = {
        text(2), Json::parse(text(3)), {text(4), text(5), text(6), text(7) == "t", text(8) == "t"}};
  }
  return state;
}

}  // namespace copilot_guard::cli
