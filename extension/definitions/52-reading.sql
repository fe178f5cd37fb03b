
-- What a role reads, and which of its grants it should keep.

-- The tables and views that hold users' data, and whether a label restricts one as a whole. The names are those of the
-- caller's snapshot, where a cast of the OID would give a number for a relation that was just dropped.
CREATE OR REPLACE FUNCTION copilot_guard._user_relations()
RETURNS TABLE (relation oid, schema text, path text, keyword text, is_restricted boolean)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT c.oid, quote_ident(n.nspname), format('%I.%I', n.nspname, c.relname), keyword,
           EXISTS (SELECT FROM pg_seclabel l
                   WHERE l.provider = 'copilot_guard' AND l.objsubid = 0
                     AND (l.objoid, l.classoid) IN ((c.oid, c.tableoid), (n.oid, n.tableoid)))
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    JOIN (VALUES ('r', 'TABLE'), ('p', 'TABLE'), ('f', 'FOREIGN TABLE'), ('v', 'VIEW'), ('m', 'MATERIALIZED VIEW'))
         AS kinds (code, keyword) ON code = c.relkind::text
    WHERE n.nspname !~ '^pg_' AND n.nspname NOT IN ('information_schema', 'copilot_guard')
$$;

-- The entries of a policy's lists. Each part has the spellings that it matches, or is null where the entry has none.
-- An entry of `readable` has a row of its own, which is not whole if it lists columns, and one for each of those.
CREATE OR REPLACE FUNCTION copilot_guard._listed_names(role regrole)
RETURNS TABLE (key text, schemas text[], names text[], columns text[], is_whole boolean)
    LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'copilot_guard_listed_names';

-- The columns that a relation's entry of `readable` covers, or else its schema's. The guard may close more in a child.
CREATE OR REPLACE FUNCTION copilot_guard._listed_columns(role regrole) RETURNS TABLE (relation oid, attnum smallint)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    WITH entry AS (
        SELECT schema, name, columns, is_whole
        FROM copilot_guard._listed_names(role), unnest(schemas) AS schema, unnest(coalesce(names, '{""}')) AS name
        WHERE key = 'readable'
    ),
    named AS (SELECT c.oid, nspname::text, relname::text FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace),
    own (id, columns, is_whole) AS (
        SELECT oid, columns, is_whole FROM named JOIN entry ON (schema, name) = (nspname, relname)
    )
    SELECT DISTINCT attrelid, attnum
    FROM (TABLE own
          UNION ALL
          SELECT oid, columns, is_whole FROM named JOIN entry ON (schema, name) = (nspname, '')
          WHERE oid NOT IN (SELECT id FROM own)) AS listed
    JOIN pg_attribute ON attrelid = id AND attnum > 0
    WHERE is_whole AND (columns IS NULL OR attname = ANY (columns))
$$;

-- Each column of the users' relations. It is `usable` if the guard lets the role's SQL have it in some form, and
-- `exposed` if a grant on it is a finding. It is `needed` if something else reads it with the role's rights.
CREATE OR REPLACE FUNCTION copilot_guard._columns_of(role regrole)
RETURNS TABLE (relation oid, path text, keyword text, attnum smallint, column_name name, restricted boolean,
               is_restricted_whole boolean, restricted_by text[], filtered_by text[], is_listed boolean,
               is_usable boolean, is_exposed boolean, is_needed boolean, keeps_grant boolean)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_column
DECLARE
    unguarded CONSTANT regrole := quote_ident(current_user);
    policy CONSTANT jsonb := (SELECT coalesce(g.policy, 'null') FROM copilot_guard.guarded_roles g WHERE g.role = $1);
    viewer CONSTANT regrole := CASE WHEN policy = 'null' THEN unguarded ELSE role END;
    has_list CONSTANT boolean := coalesce(policy -> 'readable' <> 'null', false);
BEGIN
    RETURN QUERY
    WITH lineage AS MATERIALIZED (
        SELECT r.relation, r.path, r.keyword, a.attnum, l.column_name, l.restricted,
               -- The label's class may be open for this role.
               r.is_restricted AND bool_and(l.restricted) OVER (PARTITION BY r.relation) AS is_restricted_whole,
               l.restricted_by, l.filtered_by
        FROM copilot_guard._user_relations() r, copilot_guard.column_lineage(r.relation, viewer) l, pg_attribute a
        WHERE (a.attrelid, a.attname) = (r.relation, l.column_name)
    ),
    touched AS MATERIALIZED (SELECT DISTINCT relation FROM lineage WHERE restricted),
    -- A pseudonym or a mask is made from the value, with the role's own privileges.
    replaced AS MATERIALIZED (
        SELECT relation, column_name FROM touched, copilot_guard._treatments(relation, viewer) t
        WHERE policy -> 'classes' <> '{}' AND t.treatment IN ('pseudonym', 'mask')
    ),
    -- What `readable` alone closes is no secret, so its grants are left as they are.
    labelled AS MATERIALIZED (
        SELECT relation, column_name FROM touched, copilot_guard.column_lineage(relation, unguarded) l
        WHERE has_list AND l.restricted
    ),
    needed (relation, attnum) AS MATERIALIZED (
        SELECT source, unnest(attnums) FROM copilot_guard._view_sources()
        WHERE coalesce(reader, role) = role AND NOT is_stored AND has_any_column_privilege(role, view, 'SELECT')
        UNION
        SELECT d.refobjid, d.refobjsubid
        FROM pg_policy p
        JOIN pg_depend d ON (d.classid, d.objid, d.refclassid) = (p.tableoid, p.oid, 'pg_class'::regclass)
        WHERE d.refobjid <> p.polrelid AND has_any_column_privilege(role, p.polrelid, 'SELECT')
          AND p.oid IN (SELECT own.policy FROM copilot_guard._read_policies(p.polrelid, role) own)
    ),
    judged AS MATERIALIZED (
        SELECT l.*, NOT has_list OR listed.relation IS NOT NULL AS is_listed,
               NOT l.restricted OR replaced.relation IS NOT NULL AS is_usable,
               NOT has_list OR labelled.relation IS NOT NULL AS is_labelled, needed.relation IS NOT NULL AS is_needed
        FROM lineage l LEFT JOIN copilot_guard._listed_columns(viewer) listed USING (relation, attnum)
        LEFT JOIN needed USING (relation, attnum) LEFT JOIN replaced USING (relation, column_name)
        LEFT JOIN labelled USING (relation, column_name)
    )
    SELECT relation, path, keyword, attnum, column_name, restricted AND is_labelled, is_restricted_whole,
           restricted_by, filtered_by, is_listed, is_usable AND is_listed,
           NOT is_usable AND is_labelled AND is_listed, is_needed, is_usable OR NOT is_labelled OR is_needed
    FROM judged;
END
$$;

-- The same by relation. `gap` says how it gets around row security, and `invoker_fix` mends a view that nobody else
-- reads. `kept` is the SELECT privilege that the role has and should still have after any fix.
CREATE OR REPLACE FUNCTION copilot_guard._relations_of(role regrole)
RETURNS TABLE (relation oid, path text, is_usable boolean, gap text, invoker_fix text, kept text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    WITH field AS MATERIALIZED (
        SELECT *, keeps_grant AND has_column_privilege(role, relation, attnum, 'SELECT') AS is_kept
        FROM copilot_guard._columns_of(role)
    ),
    whole AS MATERIALIZED (
        SELECT relation, path, bool_or(is_usable) AS is_usable,
               bool_and(is_kept) AND has_table_privilege(role, relation, 'SELECT') AS keeps_all,
               string_agg(quote_ident(column_name), ', ' ORDER BY attnum) FILTER (WHERE is_kept) AS names,
               coalesce(array_agg(attnum::integer) FILTER (WHERE is_kept AND is_usable), '{}') AS open_attnums
        FROM field GROUP BY relation, path
    ),
    gap AS MATERIALIZED (SELECT * FROM copilot_guard._row_security_gaps(role)),
    source AS MATERIALIZED (SELECT * FROM copilot_guard._view_sources()),
    described AS (
        SELECT g.relation, bool_and(way = 'owner') AS is_by_owner,
               format(CASE min(way)
                          WHEN 'family' THEN 'it shares rows with %s, whose row security does not apply to it'
                          WHEN 'owner' THEN 'it reads %s with its owner''s rights, not under the role''s row security'
                          WHEN 'stored' THEN 'it stores rows of %s, where row security does not reach them'
                          ELSE 'it reads %s through a relation that gets around row security' END,
                      string_agg(DISTINCT protected::regclass::text, ', ')) AS gap
        FROM gap g JOIN whole USING (relation) WHERE is_usable GROUP BY g.relation
    ),
    mendable (relation) AS (
        SELECT relation FROM described JOIN pg_class c ON c.oid = relation
        WHERE is_by_owner AND current_setting('server_version_num')::integer >= 150000
          AND relation NOT IN (SELECT source FROM source) AND copilot_guard._dependants(role) IS NULL
          AND NOT EXISTS (SELECT FROM pg_roles r
                          WHERE r.oid NOT IN (role, c.relowner) AND NOT r.rolsuper AND r.rolname !~ '^pg_'
                            AND has_any_column_privilege(r.oid, relation, 'SELECT, INSERT, UPDATE'))
          AND NOT EXISTS (SELECT FROM source s LEFT JOIN whole w ON w.relation = s.source
                          WHERE s.view = c.oid AND (s.attnums <@ w.open_attnums AND w.names > '') IS NOT TRUE)
    )
    SELECT relation, path, is_usable, gap,
           CASE WHEN m.relation IS NOT NULL THEN format('ALTER VIEW %s SET (security_invoker);', path) END,
           CASE WHEN gap IS NOT NULL AND m.relation IS NULL THEN NULL
                WHEN keeps_all THEN 'SELECT' ELSE 'SELECT (' || names || ')' END
    FROM whole LEFT JOIN described USING (relation) LEFT JOIN mendable m USING (relation)
$$;
