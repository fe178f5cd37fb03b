
-- The audit's findings about the lists in a policy. A policy spans databases, so none of them has a safe fix.

CREATE OR REPLACE FUNCTION copilot_guard._names_in_policy(policy jsonb)
RETURNS TABLE (key text, schemas text[], names text[], columns text[], is_whole boolean)
    LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'copilot_guard_names_in_policy';

-- The entries that name nothing in this database.
CREATE OR REPLACE FUNCTION copilot_guard._unknown_names(policy jsonb) RETURNS TABLE (key text, kind text, object text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    WITH entry AS MATERIALIZED (SELECT * FROM copilot_guard._names_in_policy(policy) WITH ORDINALITY),
    spelling AS MATERIALIZED (
        SELECT ordinality, key, columns, key LIKE '%functions' AS is_function, name,
               -- A bare name allows in pg_catalog only, and denies everywhere.
               coalesce(schema, CASE key WHEN 'allow_functions' THEN 'pg_catalog' END) AS schema
        FROM entry, unnest(coalesce(schemas, '{NULL}')) AS schema, unnest(coalesce(names, '{NULL}')) AS name
    ),
    relation AS MATERIALIZED (
        SELECT c.oid, nspname, relname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
        WHERE relkind IN ('r', 'p', 'v', 'm', 'f', 'S')
    ),
    holder (ordinality, columns, relation) AS MATERIALIZED (
        SELECT ordinality, columns, oid FROM spelling JOIN relation ON (schema, name) = (nspname, relname)
        WHERE NOT is_function
        UNION ALL
        SELECT ordinality, columns, c.oid
        FROM spelling JOIN pg_namespace n ON nspname = schema AND name IS NULL
        LEFT JOIN relation c USING (nspname)
        UNION ALL
        SELECT ordinality, NULL, NULL
        FROM spelling JOIN pg_proc ON proname = name JOIN pg_namespace n ON n.oid = pronamespace
        WHERE is_function AND nspname = coalesce(schema, nspname)
    ),
    missing AS (
        SELECT * FROM entry WHERE columns IS NULL AND ordinality NOT IN (SELECT ordinality FROM holder)
        UNION ALL
        -- The columns of a relation that is missing are not listed again.
        SELECT * FROM entry WHERE columns IS NOT NULL AND ordinality IN (
            SELECT ordinality FROM holder LEFT JOIN pg_attribute a
                ON attrelid = relation AND attname = ANY (columns::name[]) AND attnum > 0 AND NOT attisdropped
            GROUP BY ordinality HAVING count(attnum) = 0)
    )
    SELECT DISTINCT key,
           CASE WHEN key LIKE '%functions' THEN 'function' WHEN columns IS NOT NULL THEN 'column'
                WHEN names IS NULL THEN 'schema' ELSE 'relation' END,
           concat_ws('.', quote_ident(schemas[1]), coalesce(quote_ident(names[1]), '*'), quote_ident(columns[1]))
    FROM missing
$$;

CREATE OR REPLACE FUNCTION copilot_guard._audit_lists(role regrole)
RETURNS TABLE (severity text, finding text, object text, fix text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    -- A misspelt denial leaves something open. Any other mistake leaves it closed.
    SELECT CASE WHEN key LIKE 'deny%' THEN 'high' ELSE 'low' END,
           format('unknown_name: %s lists it, but this database has no such %s', key, kind), object,
           '/* Correct the entry with guard_role, unless it is meant for another database or a later migration. */'
    FROM copilot_guard.guarded_roles guarded,
         LATERAL (SELECT * FROM copilot_guard._unknown_names(guarded.policy)
                  UNION
                  -- A name with a dot is a custom setting, which needs no definition.
                  SELECT key, 'setting', lower(name)
                  FROM unnest('{allow_settings, pinned_settings}'::text[]) AS key,
                       jsonb_array_elements_text(guarded.policy -> key) AS name
                  WHERE strpos(name, '.') = 0 AND current_setting(name, true) IS NULL) AS unknown
    WHERE guarded.role = _audit_lists.role
$$;

-- The settings that the model's SQL could give a value, and that choose rows.
CREATE OR REPLACE FUNCTION copilot_guard._audit_settings(role regrole)
RETURNS TABLE (severity text, finding text, object text, fix text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    WITH listed AS (
        SELECT lower(name) AS name, bool_or(key = 'pinned_settings') AS is_pinned,
               bool_or((policy -> 'strict_pins')::boolean) AS is_strict
        FROM copilot_guard.guarded_roles g, unnest('{pinned_settings, allow_settings}'::text[]) AS key,
             jsonb_array_elements_text(policy -> key) AS name
        WHERE g.role = $1 GROUP BY 1
    ),
    -- A value that a login starts with is pinned for the whole connection.
    fixed AS (
        SELECT lower(split_part(setting, '=', 1)) FROM pg_db_role_setting, unnest(setconfig) AS setting
        WHERE setrole = role AND setting ~ '=.' AND (SELECT rolcanlogin FROM pg_roles WHERE oid = role)
          AND setdatabase IN (0, (SELECT oid FROM pg_database WHERE datname = current_database()))
    ),
    loose AS MATERIALIZED (
        SELECT * FROM listed
        WHERE CASE WHEN is_pinned THEN NOT is_strict AND name NOT IN (TABLE fixed) ELSE name LIKE '%.%' END
    ),
    code (rank, place, text) AS MATERIALIZED (
        SELECT 1, 'row security on ' || polrelid::regclass, pg_get_expr(polqual, polrelid) FROM pg_policy
        WHERE polcmd IN ('r', '*')
        UNION ALL
        SELECT 2, 'function ' || oid::regprocedure, coalesce(pg_get_function_sqlbody(oid), prosrc) FROM pg_proc
        WHERE oid >= 16384 AND pronamespace <> 'copilot_guard'::regnamespace
          AND prorettype NOT IN ('trigger'::regtype, 'event_trigger'::regtype)
        UNION ALL
        SELECT 3, 'view ' || path, pg_get_viewdef(relation) FROM copilot_guard._user_relations() WHERE keyword = 'VIEW'
    )
    SELECT CASE WHEN is_pinned THEN 'medium' WHEN rank = 1 THEN 'high' ELSE 'low' END,
           format(CASE WHEN is_pinned
                       THEN 'loose_pin: %s reads it, and without strict_pins the model can choose its value in a '
                            'transaction that the app has not pinned, or behind a client that splits statements'
                       ELSE 'unpinned_setting: %s reads it, and allow_settings lets the model choose its value' END,
                  place),
           name,
           CASE WHEN is_pinned
                THEN '/* Switch strict_pins on once the app pins in a way that it accepts. Until then it would refuse '
                     'the app''s own SET LOCAL. */'
                ELSE '/* If it decides who sees what, move it from allow_settings to pinned_settings. */' END
    FROM loose, LATERAL (SELECT rank, place FROM code WHERE strpos(lower(text), quote_literal(name)) > 0
                         ORDER BY rank, place COLLATE "C" LIMIT 1) AS reader
$$;
