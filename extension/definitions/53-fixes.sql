
-- A finding names the steps that end it. Here they become its fix: a step that would take too much gives the rest
-- back, one that cannot be made safe becomes advice, and none appears twice.
-- Advice is an SQL comment. It holds no name, since a name could end the comment.

-- Grants the role by name what it reads with through a group: the database, schemas, relations and functions.
CREATE OR REPLACE FUNCTION copilot_guard._regrants(role regrole, granted oid) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    WITH wanted (place, privilege, target) AS (
        SELECT 1, 'CONNECT ON DATABASE', quote_ident(name) FROM current_database() AS name
        WHERE has_database_privilege(granted, name, 'CONNECT') AND has_database_privilege(role, name, 'CONNECT')
          AND NOT has_database_privilege('public', name, 'CONNECT')
        UNION ALL
        SELECT 2, 'USAGE ON SCHEMA', quote_ident(nspname) FROM pg_namespace
        WHERE nspname !~ '^pg_' AND has_schema_privilege(granted, oid, 'USAGE')
          AND has_schema_privilege(role, oid, 'USAGE') AND NOT has_schema_privilege('public', oid, 'USAGE')
        UNION ALL
        SELECT 3, kept || ' ON TABLE', path FROM copilot_guard._relations_of(role)
        WHERE kept IS NOT NULL AND has_any_column_privilege(granted, relation, 'SELECT')
        UNION ALL
        SELECT 4, 'EXECUTE ON ROUTINE', o.identity FROM pg_proc p, copilot_guard._identify(p.tableoid, p.oid, 0) o
        WHERE p.oid >= 16384 AND p.proacl IS NOT NULL AND p.pronamespace <> 'copilot_guard'::regnamespace
          AND has_function_privilege(granted, p.oid, 'EXECUTE') AND has_function_privilege(role, p.oid, 'EXECUTE')
          AND NOT has_function_privilege('public', p.oid, 'EXECUTE')
          AND (NOT p.prosecdef OR o.identity IN (SELECT object FROM copilot_guard._wanted_definers(role)))
    )
    SELECT string_agg(command, ' ' ORDER BY place, command COLLATE "C")
    FROM (SELECT place,
                 format('GRANT %s %s TO %s;', privilege, string_agg(target, ', ' ORDER BY target COLLATE "C"), role)
          FROM wanted GROUP BY place, privilege) AS grouped (place, command)
$$;

-- The whole of a step that ends one of the role's own memberships.
CREATE OR REPLACE FUNCTION copilot_guard._leaving(role regrole, granted oid, step text) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    WITH lost AS (SELECT holder FROM copilot_guard._holders(role) WHERE step = ANY (leave))
    SELECT CASE
        WHEN EXISTS (SELECT FROM pg_policy WHERE polcmd IN ('r', '*') AND polroles && ARRAY(TABLE lost))
        THEN '/* Row security has policies for this group, so leaving it would change which rows the role sees. '
             'Take the privilege from the group, or name the role in those policies and audit again. */'
        WHEN EXISTS (SELECT FROM pg_shdepend s JOIN pg_database d ON d.oid = s.dbid
                     WHERE s.refobjid IN (TABLE lost) AND d.datname <> current_database()
                       AND has_database_privilege(role, d.oid, 'CONNECT'))
        THEN '/* The role may depend on this group in another database. Grant it by name what it reads in each one, '
             'and then take it out of the group. */'
        WHEN granted = 'pg_database_owner'::regrole AND dependants IS NOT NULL
        THEN '/* An app''s login owns the database through this role. Give the database to the app''s own role. */'
        ELSE concat_ws(' ', 'GRANT ' || granted::regrole || ' TO ' || dependants || ';', step,
                       copilot_guard._regrants(role, granted))
    END
    FROM copilot_guard._dependants(role) AS dependants
$$;

-- `findings` is a JSON array with an array of steps for each finding. The places count from 1.
CREATE OR REPLACE FUNCTION copilot_guard._fixes(role regrole, findings jsonb) RETURNS TABLE (place bigint, fix text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    WITH asked AS MATERIALIZED (
        SELECT DISTINCT place, step
        FROM jsonb_array_elements(findings) WITH ORDINALITY AS f (steps, place),
             jsonb_array_elements_text(steps) AS step
    ),
    owned AS MATERIALIZED (
        SELECT * FROM copilot_guard._owned_by(role) WHERE fix IN (SELECT step FROM asked) AND fix !~ '^/\*'
    ),
    completed (step, whole) AS MATERIALIZED (
        SELECT m.fix, copilot_guard._leaving(role, m.granted, m.fix) FROM copilot_guard._memberships() m
        WHERE m.member = role AND m.fix IN (SELECT step FROM asked) AND m.fix NOT IN (SELECT fix FROM owned)
        UNION ALL
        SELECT fix, CASE WHEN (SELECT copilot_guard._dependants(role)) IS NOT NULL
                         THEN '/* An app''s login owns this through the role. Give it to the app''s own role, and '
                              'grant this one what it reads. */'
                         WHEN object_type = 'schema'
                         THEN format('%s GRANT USAGE ON SCHEMA %s TO %s;', fix, object, role)
                         ELSE concat(fix, ' GRANT ' || kept || ' ON TABLE ' || path || ' TO ' || role || ';') END
        FROM owned LEFT JOIN copilot_guard._relations_of(role) ON path = object AND object_type ~ 'table|view'
        UNION ALL
        SELECT format('ALTER ROLE %s NOSUPERUSER;', role),
               '/* The server needs this superuser. Give the model a role of its own. */'
        WHERE role = 10 OR pg_get_userbyid(role) IN (current_user, session_user)
    ),
    advice (step, words) AS MATERIALIZED (
        SELECT step, whole FROM completed WHERE whole ~ '^/\*'
        UNION
        SELECT step, step FROM asked WHERE step ~ '^/\*'
    ),
    -- Half a fix would end nothing, so a finding with any advice gets no SQL.
    advised AS (
        SELECT place, string_agg(DISTINCT words, ' ') AS fix FROM asked JOIN advice USING (step) GROUP BY place
    ),
    ordered AS (
        SELECT place, step, place = min(place) OVER (PARTITION BY step) AS is_first
        FROM asked WHERE place NOT IN (SELECT place FROM advised)
    )
    SELECT place,
           CASE WHEN bool_or(is_first)
                THEN concat(string_agg(coalesce(whole, step), ' ' ORDER BY step COLLATE "C") FILTER (WHERE is_first),
                            CASE WHEN NOT bool_and(is_first) THEN ' /* The rest is in a fix above. */' END)
                ELSE '/* A fix above ends this too. */' END
    FROM ordered LEFT JOIN completed USING (step) GROUP BY place
    UNION ALL
    TABLE advised
$$;
