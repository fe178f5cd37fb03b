
-- Where restricted data flows, for the report's drawings.

-- What each output reads directly. Output 0 is a view's choice of rows, or a function's result. Column 0 is the whole
-- row, and a negative one is none.
CREATE OR REPLACE FUNCTION copilot_guard._relation_inputs(relation oid)
RETURNS TABLE (output smallint, is_function boolean, source oid, attnum smallint)
    LANGUAGE c STABLE STRICT ROWS 20 AS 'MODULE_PATHNAME', 'copilot_guard_relation_inputs';

CREATE OR REPLACE FUNCTION copilot_guard._function_inputs(function oid, owner oid, search_path text)
RETURNS TABLE (output smallint, is_function boolean, source oid, attnum smallint)
    LANGUAGE c STABLE STRICT ROWS 20 SET lock_timeout = '1s' AS 'MODULE_PATHNAME', 'copilot_guard_function_inputs';

-- A place is `OID.N` for a column, `OID.0` for a view's rows, `OID` for a whole relation and `OID()` for a function.
-- `through` names the user functions that the target calls. What reads a partition or child reads its ancestors too.
CREATE OR REPLACE FUNCTION copilot_guard._flow_steps() RETURNS TABLE (source text, target text, through text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    WITH RECURSIVE input AS MATERIALIZED (
        SELECT c.oid || '.' || output AS target, i.*
        FROM pg_class c, copilot_guard._relation_inputs(c.oid) i
        WHERE c.oid >= 16384 AND NOT c.relispartition AND c.relpersistence <> 't'
          AND (c.relkind IN ('v', 'm') OR c.oid IN (SELECT attrelid FROM pg_attribute WHERE attgenerated <> ''))
        UNION ALL
        SELECT p.oid || '()', i.*
        FROM pg_proc p JOIN pg_language l ON l.oid = p.prolang,
             copilot_guard._function_inputs(p.oid, p.proowner, (
                 SELECT copilot_guard._search_path(min(role)::regrole) FROM copilot_guard.guarded_roles)) i
        WHERE p.oid >= 16384 AND p.prokind = 'f' AND l.lanname IN ('sql', 'plpgsql')
          AND p.prorettype NOT IN ('trigger'::regtype, 'event_trigger'::regtype)
          AND NOT EXISTS (SELECT FROM pg_depend d WHERE (d.classid, d.objid, d.deptype) = (p.tableoid, p.oid, 'e'))
    ),
    lineal (source, ancestor) AS (
        SELECT source, source FROM input WHERE NOT is_function
        UNION
        SELECT source, inhparent FROM lineal JOIN pg_inherits ON inhrelid = ancestor
    ),
    call (target, names) AS (
        SELECT target, string_agg(DISTINCT proname || '()', ', ') FROM input JOIN pg_proc p ON p.oid = source
        WHERE is_function AND output > 0 GROUP BY target
    ),
    step (source, target) AS (
        SELECT ancestor || '.' || above.attnum, target
        FROM input i JOIN lineal USING (source)
        JOIN pg_attribute own ON own.attrelid = source AND own.attnum > 0 AND i.attnum IN (0, own.attnum)
        JOIN pg_attribute above ON (above.attrelid, above.attname) = (ancestor, own.attname)
        WHERE NOT is_function
        UNION
        SELECT ancestor::text, target FROM input JOIN lineal USING (source)
        WHERE NOT is_function AND target NOT LIKE source || '.%'
    )
    SELECT source, target, names FROM step LEFT JOIN call USING (target)
    UNION ALL
    SELECT source || '()', target, NULL FROM input WHERE is_function AND source || '()' <> target
$$;

-- Each step on the way from a restricted column or relation, which has a row without a source itself. The target's
-- `state` is 'restricted', 'released' by an owner, or 'open' where every way to it leads through a release. A step
-- is indirect if the guard knows of the restriction by another way, such as a join on equal values.
CREATE OR REPLACE FUNCTION copilot_guard._flows()
RETURNS TABLE (origin text, source text, target text, name text, kind text, state text, through text,
               is_indirect boolean, depth integer, class text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET jit = off SET enable_nestloop = off AS $$
    WITH RECURSIVE label AS MATERIALIZED (
        SELECT CASE classoid WHEN 'pg_proc'::regclass THEN objoid || '()'
                             ELSE concat_ws('.', objoid, nullif(objsubid, 0)) END AS id,
               classoid = 'pg_namespace'::regclass AS is_schema, objoid, r.class,
               label = CASE classoid WHEN 'pg_proc'::regclass THEN 'trusted' ELSE 'allowed' END AS releases
        FROM pg_seclabel, copilot_guard._read_restriction(label) r WHERE provider = 'copilot_guard'
    ),
    relation AS MATERIALIZED (
        SELECT relation, path, lower(keyword) AS kind, relnamespace, relispartition,
               nspname || '.' || relname AS plain_name
        FROM copilot_guard._user_relations() JOIN pg_class c ON c.oid = relation
        JOIN pg_namespace n ON n.oid = relnamespace
    ),
    place (id, name, kind, plain_name) AS MATERIALIZED (
        SELECT relation || '.' || attnum, path || '.' || quote_ident(attname),
               CASE WHEN attgenerated <> '' THEN 'generated' ELSE kind END || ' column', plain_name || '.' || attname
        FROM relation JOIN pg_attribute ON attrelid = relation AND attnum > 0 AND NOT attisdropped
        UNION ALL SELECT relation::text, path, kind, plain_name FROM relation
        UNION ALL SELECT relation || '.0', path, 'rows', NULL FROM relation
        UNION ALL SELECT oid || '()', oid::regprocedure::text, 'function', NULL FROM pg_proc WHERE oid >= 16384
    ),
    origin (id, class) AS MATERIALIZED (
        SELECT id, class FROM label WHERE NOT releases AND NOT is_schema AND id NOT LIKE '%()'
        UNION ALL
        SELECT relation::text, class FROM label JOIN relation ON relnamespace = objoid
        WHERE is_schema AND NOT relispartition AND relation::text NOT IN (SELECT id FROM label WHERE NOT is_schema)
    ),
    step AS MATERIALIZED (
        SELECT s.*, coalesce(releases, false) AS releases
        FROM copilot_guard._flow_steps() s LEFT JOIN label ON id = target AND NOT is_schema
    ),
    -- Functions can call each other in a circle.
    reached (origin, source, target, through, is_past_release, is_released, depth) AS (
        SELECT id, NULL::text COLLATE "default", id, NULL::text COLLATE "default", false, false, 0 FROM origin
        UNION
        SELECT origin, s.source, s.target, s.through COLLATE "default", is_past_release OR is_released, releases,
               depth + 1
        FROM reached r JOIN step s ON s.source = r.target WHERE depth < 30 AND s.target <> origin
    ),
    known AS MATERIALIZED (
        SELECT r.path || '.' || quote_ident(column_name) AS name, unnest(restricted_by) AS cause, released
        FROM relation r, copilot_guard.column_lineage(relation, quote_ident(current_user)::regrole)
        WHERE r.kind LIKE '%view'
    ),
    indirect AS (
        SELECT o.id AS origin, t.id AS target, released
        FROM origin o JOIN place p USING (id) JOIN known k ON k.cause = p.plain_name JOIN place t ON t.name = k.name
        WHERE p.kind LIKE '%column' AND NOT EXISTS (SELECT FROM reached r WHERE (r.origin, r.target) = (o.id, t.id))
    ),
    found AS (
        SELECT *, false AS is_indirect FROM reached
        UNION ALL
        SELECT origin, origin, target, NULL, false, released, 1, true FROM indirect
    )
    SELECT DISTINCT origin, source, target, p.name, p.kind,
           CASE WHEN is_released THEN 'released' WHEN bool_and(is_past_release) OVER node THEN 'open'
                ELSE 'restricted' END,
           through, is_indirect, min(depth) OVER node, o.class
    FROM found JOIN place p ON p.id = target JOIN origin o ON o.id = origin
    WINDOW node AS (PARTITION BY origin, target)
$$;
