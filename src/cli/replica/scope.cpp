#include "cli/replica/scope.hpp"

#include <fmt/core.h>

namespace copilot_guard::cli::replica {
namespace {

constexpr const char* skipped_tables_query = R"(
SELECT typed, c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace,
     unnest(ARRAY[n.nspname::text, quote_ident(n.nspname), '"' || n.nspname || '"']) schema,
     unnest(ARRAY[c.relname::text, quote_ident(c.relname), '"' || c.relname || '"', '*']) name,
     concat(schema, '.', name) typed
WHERE c.oid >= 16384 AND c.relkind IN ('r', 'p', 'v', 'm', 'f', 'S')
  AND typed IN (SELECT json_array_elements_text($1::json)))";

// A table is not carried without its policies, defaults and checks, nor a view without its rule.
constexpr const char* left_out_query = R"(
WITH RECURSIVE left_out (catalog, oid) AS (
    SELECT tableoid, oid FROM pg_class
    WHERE oid::text IN (SELECT json_array_elements_text($1::json))
       OR relkind = 'f' OR relkind = 'r' AND relpersistence = 'u'
    UNION SELECT tableoid, oid FROM pg_extension WHERE extname IN (SELECT json_array_elements_text($2::json))
    UNION
    SELECT next.* FROM left_out l, LATERAL (
        SELECT classid, objid FROM pg_depend
        WHERE (refclassid, refobjid) = (l.catalog, l.oid) AND NOT EXISTS (
            SELECT FROM pg_sequence WHERE classid = 'pg_class'::regclass AND seqrelid = objid)
        UNION ALL
        SELECT refclassid, refobjid FROM pg_depend
        WHERE (classid, objid) = (l.catalog, l.oid)
          AND (deptype = 'i' OR deptype = 'a' AND (
                   classid IN ('pg_policy'::regclass, 'pg_attrdef'::regclass)
                   OR EXISTS (SELECT FROM pg_constraint k WHERE (k.tableoid, k.oid, k.contype) = (classid, objid, 'c'))))
    ) next
)
SELECT l.catalog || ' ' || l.oid, c.oid, '"' || replace(n.nspname, '"', '""') || '"."' || replace(c.relname, '"', '""') || '"',
       CASE WHEN c.oid::text IN (SELECT json_array_elements_text($1::json)) THEN 'skipped'
            WHEN c.relkind = 'f' THEN 'a foreign table' WHEN c.relpersistence = 'u' THEN 'unlogged'
            ELSE 'it needs something that is left out' END,
       EXISTS (SELECT FROM pg_inherits
               WHERE inhrelid = c.oid AND ('pg_class'::regclass::oid, inhparent) NOT IN (TABLE left_out))
FROM left_out l
LEFT JOIN pg_class c ON (c.tableoid, c.oid) = (l.catalog, l.oid) AND c.relkind IN ('r', 'p', 'v', 'm', 'f')
LEFT JOIN pg_namespace n ON n.oid = c.relnamespace ORDER BY 3)";

// Those that own or are granted something, or that a policy names; and those that are guarded on the target.
constexpr const char* roles_query = R"(
WITH database AS (SELECT oid, datdba FROM pg_database WHERE datname = current_database()), used (oid) AS (
    SELECT refobjid FROM pg_shdepend, database WHERE dbid = database.oid AND refclassid = 'pg_authid'::regclass
    UNION SELECT datdba FROM database
    UNION SELECT relowner FROM pg_class WHERE oid >= 16384
    UNION SELECT proowner FROM pg_proc WHERE oid >= 16384
    UNION SELECT nspowner FROM pg_namespace
    UNION SELECT unnest(polroles) FROM pg_policy
)
SELECT rolname, rolsuper, rolbypassrls FROM pg_roles
WHERE oid IN (TABLE used) OR rolname ~ '^pg_' OR rolname IN (SELECT json_array_elements_text($1::json)) ORDER BY 1)";

void match_skips(Session& source, Scope& scope) {
  scope.unmatched = scope.skips.tables;
  for (const Row& row : source.rows(skipped_tables_query, {as_parameter(scope.skips.tables)})) {
    scope.unmatched.erase(*row[0]);
    scope.skips.matched.insert(*row[1]);
  }
  const std::set<std::string> installed = source.values("SELECT extname FROM pg_extension");
  for (const std::string& name : scope.skips.extensions) {
    if (!installed.contains(name)) scope.unmatched.insert(name);
  }
}

// A view reads with its owner's rights. So a role whose namesake on the target gets around row security, as `postgres`
// does, needs a stand-in there unless it gets around it on the source too.
void map_roles(Session& source, Session& target, Scope& scope) {
  const auto present = target.values("SELECT rolname FROM pg_roles");
  const auto superusers = target.values("SELECT rolname FROM pg_roles WHERE rolsuper");
  const auto bypassing = target.values("SELECT rolname FROM pg_roles WHERE rolbypassrls");
  const auto logins = target.values("SELECT rolname FROM pg_roles WHERE rolcanlogin");
  for (const Row& row : source.rows(roles_query, {as_parameter(logins)})) {
    const std::string& name = *row[0];
    const bool is_superuser = row[1] == "t";
    const bool bypasses = is_superuser || row[2] == "t";
    const bool would_gain = (superusers.contains(name) && !is_superuser) || (bypassing.contains(name) && !bypasses);
    const std::string here = would_gain ? target.value("SELECT ('source_' || $1)::name", {name}) : name;
    scope.roles[name] = here;
    if (present.contains(here)) continue;
    scope.missing_roles.push_back(fmt::format("CREATE ROLE {} NOLOGIN{}{}", identifier(here),
                                              bypasses ? " BYPASSRLS" : "",
                                              is_superuser ? " IN ROLE pg_read_all_data" : ""));
  }
}

}  // namespace

RoleNames Scope::target_roles() const {
  RoleNames same;
  for (const auto& [there, here] : roles) same[here] = here;
  return same;
}

Scope read_scope(Session& source, Session& target, const Skips& skips) {
  Scope scope;
  scope.skips = skips;
  match_skips(source, scope);
  const Session::Parameters seeds = {as_parameter(scope.skips.matched), as_parameter(skips.extensions)};
  for (const Row& row : source.rows(left_out_query, seeds)) {
    scope.left_out.insert(*row[0]);
    if (row[1]) scope.omissions.push_back({*row[1], *row[2], *row[3], row[4] == "t" && row[3] != "skipped"});
  }
  map_roles(source, target, scope);
  return scope;
}

}  // namespace copilot_guard::cli::replica
