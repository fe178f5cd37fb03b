// The catalog queries behind an Inventory. $1 is what is left out, and $2 the roles' names on the target.
#pragma once

namespace copilot_guard::cli::replica {

inline constexpr const char* carried_objects = R"(
WITH left_out AS (
    SELECT split_part(entry, ' ', 1)::oid, split_part(entry, ' ', 2)::oid FROM json_array_elements_text($1::json) entry
), role AS (
    SELECT r.oid, r.rolsuper, r.rolname, quote_ident(m.value) AS name
    FROM json_each_text($2::json) m JOIN pg_roles r ON r.rolname = m.key
    UNION ALL SELECT 0, false, '', 'PUBLIC'
), candidate (catalog, oid, namespace, owner, acl) AS (
    SELECT tableoid, oid, oid, nspowner, coalesce(nspacl, acldefault('n', nspowner)) FROM pg_namespace
    UNION ALL SELECT tableoid, oid, relnamespace, relowner, relacl FROM pg_class WHERE relkind IN ('r', 'p', 'v', 'm', 'S')
    UNION ALL SELECT tableoid, oid, pronamespace, proowner, coalesce(proacl, acldefault('f', proowner)) FROM pg_proc
    UNION ALL SELECT tableoid, oid, extnamespace, NULL, NULL FROM pg_extension
    UNION ALL SELECT tableoid, oid, typnamespace, NULL, NULL FROM pg_type
    UNION ALL SELECT tableoid, oid, collnamespace, NULL, NULL FROM pg_collation
    UNION ALL SELECT tableoid, oid, oprnamespace, NULL, NULL FROM pg_operator
    UNION ALL SELECT tableoid, oid, opcnamespace, NULL, NULL FROM pg_opclass
    UNION ALL SELECT tableoid, oid, opfnamespace, NULL, NULL FROM pg_opfamily
    UNION ALL SELECT tableoid, oid, cfgnamespace, NULL, NULL FROM pg_ts_config
    UNION ALL SELECT tableoid, oid, dictnamespace, NULL, NULL FROM pg_ts_dict
    UNION ALL SELECT tableoid, oid, 11, NULL, NULL FROM pg_cast
), carried AS MATERIALIZED (
    SELECT c.*, n.nspname FROM candidate c JOIN pg_namespace n ON n.oid = c.namespace
    WHERE (c.oid >= 16384 OR (c.catalog, c.oid) = ('pg_namespace'::regclass::oid, 2200))
      AND n.nspname !~ '^(pg_toast|pg_temp|information_schema$|copilot_guard$)'
      AND NOT EXISTS (SELECT FROM pg_depend d
                      WHERE (d.classid, d.objid, d.objsubid) = (c.catalog, c.oid, 0) AND d.deptype IN ('e', 'i'))
      AND NOT EXISTS (SELECT FROM left_out l (catalog, oid) WHERE (l.catalog, l.oid) = (c.catalog, c.oid))
), relation AS MATERIALIZED (
    SELECT r.*, c.nspname, r.oid::regclass::text AS sql
    FROM carried c JOIN pg_class r ON (r.tableoid, r.oid) = (c.catalog, c.oid) WHERE r.relkind <> 'S'
), identity_index AS (
    SELECT i.indrelid, i.indexrelid, (i.indkey::int2[])[0:i.indnkeyatts - 1] AS key
    FROM relation r JOIN pg_index i ON i.indrelid = r.oid
    WHERE i.indisvalid AND i.indimmediate
      AND CASE r.relreplident WHEN 'd' THEN i.indisprimary WHEN 'i' THEN i.indisreplident END
), called AS NOT MATERIALIZED (
    SELECT d.classid, d.objid, d.objsubid,
           encode(sha256(convert_to(concat(p.prosrc, pg_get_function_sqlbody(p.oid)), 'UTF8')), 'base64') AS body
    FROM pg_depend d JOIN pg_proc p ON (p.tableoid, p.oid) = (d.refclassid, d.refobjid)
))";

// No generated column is sent, so none can help to find a row. The target goes by its primary key even under
// REPLICA IDENTITY FULL, and a source of version 18 refuses to update a published table whose identity has one.
inline constexpr const char* relations_query = R"(
SELECT json_build_object(
    'oid', r.oid::text, 'schema', r.nspname, 'name', r.relname, 'kind', r.relkind, 'file', r.relfilenode::text,
    'identity', CASE WHEN r.relreplident <> 'f' AND i.key IS NULL THEN 'n'
        WHEN EXISTS (
            SELECT FROM pg_attribute a LEFT JOIN pg_constraint k ON (k.conrelid, k.contype) = (r.oid, 'p')
            WHERE a.attrelid = r.oid AND a.attgenerated <> '' AND NOT a.attisdropped
              AND (a.attnum = ANY (coalesce(i.key, k.conkey))
                   OR r.relreplident = 'f' AND current_setting('server_version_num')::int >= 180000)) THEN 'g'
        ELSE r.relreplident END,
    'key', coalesce(i.key, '{}'), 'last_number', r.relnatts,
    'parents', ARRAY(SELECT inhparent::text FROM pg_inherits WHERE inhrelid = r.oid ORDER BY inhseqno),
    'is_partition', r.relispartition, 'is_populated', r.relispopulated,
    'is_default_partition', coalesce(pg_get_expr(r.relpartbound, r.oid) = 'DEFAULT', false),
    'columns', ARRAY(
        SELECT json_build_object(
            'number', a.attnum, 'name', a.attname,
            'type', format_type(a.atttypid, a.atttypmod) ||
                    coalesce(' COLLATE ' || nullif(a.attcollation, t.typcollation)::regcollation, ''),
            'type_id', concat_ws(' ', a.atttypid, a.atttypmod, a.attcollation), 'version', a.xmin::text,
            'generated', CASE a.attgenerated WHEN 's' THEN 'STORED' WHEN 'v' THEN 'VIRTUAL' ELSE '' END,
            'expression', coalesce(pg_get_expr(d.adbin, d.adrelid), ''),
            'expression_id', concat(d.oid, CASE WHEN a.attgenerated <> '' THEN (
                SELECT string_agg(body, '' ORDER BY body) FROM called
                WHERE (classid, objid, objsubid) IN ((d.tableoid, d.oid, 0), ('pg_class'::regclass::oid, r.oid, a.attnum))) END),
            'not_null', a.attnotnull, 'inherited', a.attinhcount > 0,
            'fill', CASE WHEN a.atthasmissing THEN quote_nullable(array_to_string(a.attmissingval, '')) ELSE 'NULL' END)
        FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid
        LEFT JOIN pg_attrdef d ON (d.adrelid, d.adnum) = (a.attrelid, a.attnum)
        WHERE a.attrelid = r.oid AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum))
FROM relation r LEFT JOIN identity_index i ON i.indrelid = r.oid)";

// pg_dump makes these. The subscription runs the functions of checks, indexes and generated columns with an empty
// search path, so those that set none of their own are given the source's. A type changes with any
// composite type inside it.
inline constexpr const char* dumped_objects_query = R"(
SELECT json_build_object(
    'kind', CASE WHEN t.typtype = 'e' THEN 'enum' ELSE o.type END, 'name', o.identity,
    'handle', c.catalog || ' ' || c.oid, 'relation', coalesce(r.oid::text, ''),
    'schema', c.nspname, 'short_name', coalesce(r.relname, t.typname, ''),
    'digest', encode(sha256(convert_to(CASE
        WHEN r.relkind IN ('v', 'm') THEN concat(pg_get_viewdef(r.oid), r.reloptions)
        WHEN p.prokind <> 'a' THEN pg_get_functiondef(p.oid) || CASE WHEN path.is_needed THEN 'path' ELSE '' END
        WHEN t.typtype IN ('c', 'd') THEN (
            WITH RECURSIVE part (oid) AS (
                SELECT t.oid
                UNION SELECT unnest(ARRAY[y.typelem, y.typbasetype, a.atttypid])
                FROM part JOIN pg_type y USING (oid) LEFT JOIN pg_attribute a ON a.attrelid = y.typrelid)
            SELECT concat(array_agg((attname, atttypid, atttypmod) ORDER BY attrelid, attnum))
            FROM part JOIN pg_class k ON (k.reltype, k.relkind) = (part.oid, 'c')
            JOIN pg_attribute ON attrelid = k.oid AND NOT attisdropped)
        WHEN o.type = 'text search configuration' THEN
            (SELECT concat(array_agg(m ORDER BY maptokentype, mapseqno)) FROM pg_ts_config_map m WHERE mapcfg = c.oid)
        WHEN o.type = 'text search dictionary' THEN (SELECT concat(dictinitoption) FROM pg_ts_dict WHERE oid = c.oid)
        ELSE '' END, 'UTF8')), 'base64'),
    'values', ARRAY(SELECT json_build_array(oid::text, enumlabel) FROM pg_enum WHERE enumtypid = t.oid ORDER BY enumsortorder),
    'entries', (c.catalog || ' ' || c.oid) ||
               ARRAY(SELECT tableoid || ' ' || oid FROM pg_rewrite WHERE ev_class = r.oid AND rulename = '_RETURN'),
    'create', CASE WHEN p.prokind <> 'a' THEN pg_get_functiondef(p.oid) ELSE '' END || CASE WHEN path.is_needed THEN format(
        '; SELECT set_config(''search_path'', %L, true); ALTER FUNCTION %s SET search_path FROM CURRENT',
        (SELECT reset_val FROM pg_settings WHERE name = 'search_path'), o.identity) ELSE '' END,
    'needs_search_path', path.is_needed IS TRUE,
    'drop', format('DROP %s IF EXISTS %s CASCADE', o.type, o.identity))
FROM carried c CROSS JOIN pg_identify_object(c.catalog, c.oid, 0) o
LEFT JOIN relation r ON c.catalog = 'pg_class'::regclass AND r.oid = c.oid
LEFT JOIN pg_proc p ON (p.tableoid, p.oid) = (c.catalog, c.oid)
LEFT JOIN pg_type t ON (t.tableoid, t.oid) = (c.catalog, c.oid)
LEFT JOIN LATERAL (
    SELECT true FROM pg_depend d
    LEFT JOIN pg_attrdef f ON (f.tableoid, f.oid) = (d.classid, d.objid)
    LEFT JOIN pg_attribute a ON (a.attrelid, a.attnum) = (f.adrelid, f.adnum)
    WHERE (d.refclassid, d.refobjid) = (p.tableoid, p.oid)
      AND NOT EXISTS (SELECT FROM unnest(p.proconfig) setting WHERE starts_with(setting, 'search_path='))
      AND (d.classid IN ('pg_class'::regclass, 'pg_constraint'::regclass) OR a.attgenerated <> '') LIMIT 1
) path (is_needed) ON true
WHERE o.identity IS NOT NULL)";

// What belongs to those. An index or constraint that a partition has from its parent comes with the parent's.
// A domain's NOT VALID check stays behind: the target would apply it to the old values of every row that is updated.
inline constexpr const char* attached_objects_query = R"(
, key_index AS (
    SELECT coalesce(pg_partition_root(indexrelid), indexrelid) AS oid FROM identity_index
), subject AS MATERIALIZED (
    SELECT c.catalog || ' ' || c.oid AS handle, c.catalog, c.oid, 0 AS part, c.owner, c.acl, r.oid AS relation,
           o.type || ' ' || o.identity AS sql, '' AS columns,
           CASE c.catalog WHEN 'pg_class'::regclass THEN 'TABLE ' WHEN 'pg_proc'::regclass THEN 'ROUTINE '
                          ELSE 'SCHEMA ' END || o.identity AS granted
    FROM carried c CROSS JOIN pg_identify_object(c.catalog, c.oid, 0) o
    LEFT JOIN relation r ON c.catalog = 'pg_class'::regclass AND r.oid = c.oid WHERE c.owner IS NOT NULL
    UNION ALL
    SELECT concat_ws(' ', r.oid, a.attnum), 'pg_class'::regclass, r.oid, a.attnum, NULL, a.attacl, r.oid,
           format('column %s.%I', r.sql, a.attname), format(' (%I)', a.attname), 'TABLE ' || r.sql
    FROM relation r JOIN pg_attribute a ON a.attrelid = r.oid
    WHERE a.attnum > 0 AND NOT a.attisdropped AND (a.attacl IS NOT NULL OR col_description(r.oid, a.attnum) IS NOT NULL)
), attached (rank, kind, name, handle, definition, relation, is_key, "create", "drop") AS (
    SELECT 1, 'parent', format('%s of %s', p.sql, r.sql), concat_ws(' ', r.oid, p.oid), b, r.oid, false,
           CASE WHEN r.relispartition THEN format('ALTER TABLE %s ATTACH PARTITION %s %s', p.sql, r.sql, b)
                ELSE format('ALTER TABLE %s INHERIT %s', r.sql, p.sql) END,
           CASE WHEN r.relispartition THEN format('ALTER TABLE %s DETACH PARTITION %s', p.sql, r.sql)
                ELSE format('ALTER TABLE %s NO INHERIT %s', r.sql, p.sql) END
    FROM pg_inherits i JOIN relation r ON r.oid = i.inhrelid JOIN relation p ON p.oid = i.inhparent,
         pg_get_expr(r.relpartbound, r.oid) b
    UNION ALL
    SELECT CASE k.contype WHEN 'f' THEN 4 ELSE 2 END,
           CASE k.contype WHEN 'f' THEN 'foreign key' WHEN 'c' THEN 'check' ELSE 'constraint' END,
           format('%I on %s', k.conname, r.sql), concat_ws(' ', r.oid, k.conname),
           concat(k.contype, k.conkey, k.confrelid, k.confkey, k.conbin, k.conexclop, k.condeferrable), r.oid,
           k.contype = 'p' OR k.contype = 'u' AND k.conindid IN (TABLE key_index),
           format('ALTER TABLE %s ADD CONSTRAINT %I %s', r.sql, k.conname, pg_get_constraintdef(k.oid)),
           format('ALTER TABLE %s DROP CONSTRAINT IF EXISTS %I CASCADE', r.sql, k.conname)
    FROM pg_constraint k JOIN relation r ON r.oid = k.conrelid
    WHERE k.contype IN ('c', 'f', 'p', 'u', 'x') AND k.coninhcount = 0 AND k.conparentid = 0
      AND (k.tableoid, k.oid) NOT IN (TABLE left_out)
    UNION ALL
    SELECT 2, 'check', format('%I on domain %s', k.conname, c.oid::regtype), concat_ws(' ', 'domain', c.oid, k.conname),
           k.conbin::text, NULL, false,
           format('ALTER DOMAIN %s ADD CONSTRAINT %I %s', c.oid::regtype, k.conname, pg_get_constraintdef(k.oid)),
           format('ALTER DOMAIN %s DROP CONSTRAINT IF EXISTS %I', c.oid::regtype, k.conname)
    FROM pg_constraint k JOIN carried c ON c.catalog = 'pg_type'::regclass AND c.oid = k.contypid
    WHERE k.contype = 'c' AND k.convalidated
    UNION ALL
    SELECT 2, 'not null', 'on domain ' || t.oid::regtype, t.oid::text, '', NULL, false,
           format('ALTER DOMAIN %s SET NOT NULL', t.oid::regtype), format('ALTER DOMAIN %s DROP NOT NULL', t.oid::regtype)
    FROM pg_type t JOIN carried c ON (c.catalog, c.oid) = (t.tableoid, t.oid) WHERE t.typnotnull
    UNION ALL
    SELECT 3, 'index', x.oid::regclass::text, concat_ws(' ', r.oid, x.relname),
           concat(x.relam, i.indisunique, i.indkey, i.indclass, i.indoption, i.indexprs, i.indpred,
                  (SELECT string_agg(body, '' ORDER BY body) FROM called WHERE (classid, objid) = (x.tableoid, x.oid))), r.oid,
           x.oid IN (TABLE key_index),
           replace(pg_get_indexdef(x.oid), format(' ON ONLY %s USING ', r.sql), format(' ON %s USING ', r.sql)),
           format('DROP INDEX IF EXISTS %s CASCADE', x.oid::regclass)
    FROM pg_index i JOIN relation r ON r.oid = i.indrelid JOIN pg_class x ON x.oid = i.indexrelid
    WHERE i.indisvalid AND NOT x.relispartition AND (x.tableoid, x.oid) NOT IN (TABLE left_out)
      AND NOT EXISTS (SELECT FROM pg_depend d WHERE (d.classid, d.objid, d.deptype) = (x.tableoid, x.oid, 'i'))
    UNION ALL
    SELECT 3, 'statistics', o.identity, s.oid::text, o.identity, r.oid, false, pg_get_statisticsobjdef(s.oid),
           'DROP STATISTICS IF EXISTS ' || o.identity
    FROM pg_statistic_ext s JOIN relation r ON r.oid = s.stxrelid, pg_identify_object(s.tableoid, s.oid, 0) o
    WHERE (s.tableoid, s.oid) NOT IN (TABLE left_out)
    UNION ALL
    SELECT 5, 'row security', format('%s on %s', f.state, r.sql), concat_ws(' ', r.oid, f.state), '', r.oid, false,
           format('ALTER TABLE %s %s ROW LEVEL SECURITY', r.sql, f.make),
           format('ALTER TABLE %s %s ROW LEVEL SECURITY', r.sql, f.undo)
    FROM relation r, LATERAL (VALUES (r.relrowsecurity, 'enabled', 'ENABLE', 'DISABLE'),
                                     (r.relforcerowsecurity, 'forced', 'FORCE', 'NO FORCE')) f (is_set, state, make, undo)
    WHERE f.is_set
    UNION ALL
    SELECT 5, 'policy', format('%I on %s', p.polname, r.sql), p.oid::text, made, r.oid, false, made,
           format('DROP POLICY IF EXISTS %I ON %s', p.polname, r.sql)
    FROM pg_policy p JOIN relation r ON r.oid = p.polrelid, LATERAL (SELECT concat(
        format('CREATE POLICY %I ON %s', p.polname, r.sql), CASE WHEN NOT p.polpermissive THEN ' AS RESTRICTIVE' END,
        ' FOR ', CASE p.polcmd WHEN 'r' THEN 'SELECT' WHEN 'a' THEN 'INSERT' WHEN 'w' THEN 'UPDATE' WHEN 'd' THEN 'DELETE'
                               ELSE 'ALL' END,
        ' TO ', (SELECT string_agg(name, ', ' ORDER BY name) FROM role WHERE oid = ANY (p.polroles)),
        ' USING (' || pg_get_expr(p.polqual, r.oid) || ')',
        ' WITH CHECK (' || pg_get_expr(p.polwithcheck, r.oid) || ')')) m (made)
    UNION ALL
    SELECT 6, 'owner', format('%s of %s', o.name, s.sql), s.handle, o.name, s.relation, false,
           format('ALTER %s OWNER TO %s', s.sql, o.name), ''
    FROM subject s JOIN role o ON o.oid = s.owner WHERE s.catalog <> 'pg_namespace'::regclass
    UNION ALL
    SELECT DISTINCT 7, 'grant', format('%s TO %s', what, g.name), concat_ws(' ', s.handle, g.name), '', s.relation, false,
           format('GRANT %s TO %s', what, g.name), format('REVOKE %s FROM %s', what, g.name)
    FROM subject s CROSS JOIN aclexplode(s.acl) a
    CROSS JOIN LATERAL (SELECT CASE WHEN s.catalog = 'pg_namespace'::regclass
                                     AND a.grantee = 'pg_database_owner'::regrole
                                    THEN (SELECT datdba FROM pg_database WHERE datname = current_database())
                                    ELSE a.grantee END) w (oid)
    CROSS JOIN LATERAL (SELECT coalesce((SELECT name FROM role WHERE role.oid = w.oid), w.oid::regrole::text)) g (name)
    CROSS JOIN format('%s%s ON %s', a.privilege_type, s.columns, s.granted) what
    WHERE CASE s.catalog WHEN 'pg_namespace'::regclass THEN a.privilege_type = 'USAGE'
                         WHEN 'pg_proc'::regclass THEN a.grantee NOT IN (0, s.owner)
                         ELSE a.privilege_type = 'SELECT' AND a.grantee IS DISTINCT FROM s.owner END
    UNION ALL
    SELECT 7, 'revocation', format('of EXECUTE ON %s FROM PUBLIC', s.granted), s.handle, '', NULL, false,
           format('REVOKE EXECUTE ON %s FROM PUBLIC', s.granted), format('GRANT EXECUTE ON %s TO PUBLIC', s.granted)
    FROM subject s WHERE s.catalog = 'pg_proc'::regclass AND NOT EXISTS (SELECT FROM aclexplode(s.acl) WHERE grantee = 0)
    UNION ALL
    SELECT 8, 'membership', format('of %s in %s', m.name, g.name), concat_ws(' ', m.name, g.name), '', NULL, false,
           format('GRANT %s TO %s', g.name, m.name), format('REVOKE %s FROM %s', g.name, m.name)
    FROM role m, role g
    WHERE CASE WHEN m.oid <> g.oid AND m.oid >= 16384 AND (g.oid >= 16384 OR g.rolname = 'pg_read_all_data')
                AND NOT m.rolsuper AND NOT g.rolsuper THEN pg_has_role(m.oid, g.oid, 'USAGE') END
    UNION ALL
    SELECT 9, 'comment', 'on ' || s.sql, s.handle, d.description, s.relation, false,
           format('COMMENT ON %s IS %L', s.sql, d.description), format('COMMENT ON %s IS NULL', s.sql)
    FROM subject s JOIN pg_description d ON (d.classoid, d.objoid, d.objsubid) = (s.catalog, s.oid, s.part)
)
SELECT json_build_object(
    'kind', kind, 'name', name, 'handle', kind || ' ' || handle, 'relation', coalesce(relation::text, ''),
    'digest', encode(sha256(convert_to(coalesce(definition, ''), 'UTF8')), 'base64'),
    'is_key', is_key, 'create', "create", 'drop', "drop")
FROM attached ORDER BY rank, name COLLATE "C")";

}  // namespace copilot_guard::cli::replica
