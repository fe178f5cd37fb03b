
-- What the policy commands ask of the server. Nothing here locks a user's relation, and only _run_each writes.

-- A null policy is the role's own, and null labels are the database's. A label is {class, id, part, text}.
CREATE OR REPLACE FUNCTION copilot_guard._treatments_under(role regrole, policy jsonb, labels text[])
    RETURNS TABLE (relation regclass, column_number integer, column_name name, treatment text, detail text,
                   granted boolean, restricted_by text[], mask_is_free boolean)
    LANGUAGE c VOLATILE ROWS 10000 AS 'MODULE_PATHNAME', 'copilot_guard_treatments_under';

CREATE OR REPLACE FUNCTION copilot_guard.column_treatments(role regrole)
    RETURNS TABLE (relation regclass, column_number integer, column_name name, treatment text, detail text,
                   granted boolean, restricted_by text[], mask_is_free boolean)
    LANGUAGE sql BEGIN ATOMIC SELECT * FROM copilot_guard._treatments_under(role, NULL, NULL); END;
COMMENT ON FUNCTION copilot_guard.column_treatments IS
    'Every column of the database, and what the role gets of it while its policy is enforced.';

-- Fails as SECURITY LABEL would for a superuser. With an id of 0 it checks only the label's JSON.
CREATE OR REPLACE FUNCTION copilot_guard._check_label(class oid, id oid, part integer, label text) RETURNS void
    LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'copilot_guard_check_label';

-- An object's name in a policy file, and the word before it in SECURITY LABEL. A temporary one has no row.
CREATE OR REPLACE FUNCTION copilot_guard._label_target(class oid, id oid, part integer)
RETURNS TABLE (kind text, name text, keyword text) LANGUAGE sql STABLE BEGIN ATOMIC
    SELECT 'schema', quote_ident(nspname), 'SCHEMA' FROM pg_namespace WHERE (tableoid, oid) = (class, id)
    UNION ALL
    SELECT 'function', oid::regprocedure::text, 'ROUTINE' FROM pg_proc WHERE (tableoid, oid) = (class, id)
    UNION ALL
    SELECT CASE part WHEN 0 THEN 'relation' ELSE 'column' END,
           concat_ws('.', quote_ident(n.nspname), quote_ident(c.relname),
                     (SELECT quote_ident(attname) FROM pg_attribute WHERE (attrelid, attnum) = (id, part))),
           CASE WHEN part <> 0 THEN 'COLUMN' WHEN c.relkind = 'v' THEN 'VIEW' WHEN c.relkind = 'S' THEN 'SEQUENCE'
                WHEN c.relkind = 'm' THEN 'MATERIALIZED VIEW' WHEN c.relkind = 'f' THEN 'FOREIGN TABLE' ELSE 'TABLE' END
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE (c.tableoid, c.oid) = (class, id) AND c.relpersistence <> 't';
END;

-- The schema, relation or column with these parts of a name.
CREATE OR REPLACE FUNCTION copilot_guard._object_named(parts name[], OUT class oid, OUT id oid, OUT part integer)
RETURNS SETOF record LANGUAGE sql STABLE BEGIN ATOMIC
    SELECT tableoid, oid, 0 FROM pg_namespace WHERE cardinality(parts) = 1 AND nspname = parts[1]
    UNION ALL
    SELECT c.tableoid, c.oid, coalesce(a.attnum, 0)
    FROM pg_namespace n JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = parts[2]
    LEFT JOIN pg_attribute a ON a.attrelid = c.oid AND a.attname = parts[3] AND NOT a.attisdropped
    WHERE n.nspname = parts[1] AND c.relkind IN ('r', 'p', 'v', 'm', 'f', 'S') AND (parts[3] IS NULL OR a.attnum <> 0);
END;

-- Finds what a policy file names, and says what is wrong with the name or with the label for it. An object that does
-- not exist has a null id. A name is read as in SQL and then, if it has no quotes, with its case kept.
CREATE OR REPLACE FUNCTION copilot_guard._look_up_label(
    kind text, written text, label text,
    OUT class oid, OUT id oid, OUT part integer, OUT parts name[], OUT name text, OUT problem text)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    wanted CONSTANT integer := array_position(ARRAY['schema', 'relation', 'column'], kind);
    mask text;
BEGIN
    IF kind = 'function' THEN
        IF written !~ '\)\s*$' THEN
            RAISE 'a function needs the types of its arguments, as in schema.name(integer, text)';
        END IF;
        SELECT 'pg_proc'::regclass, to_regprocedure(written), 0, written INTO class, id, part, name;
    ELSE
        parts := parse_ident(written);
        IF cardinality(parts) NOT BETWEEN coalesce(wanted, 1) AND coalesce(wanted, 3) THEN
            RAISE 'write it as %, with double quotes around a part that holds a dot',
                array_to_string((ARRAY['schema', 'table', 'column'])[:coalesce(wanted, 3)], '.');
        END IF;
        name := array_to_string(ARRAY(SELECT quote_ident(p) FROM unnest(parts) p), '.');
        SELECT * INTO class, id, part FROM copilot_guard._object_named(parts);
        IF id IS NULL AND strpos(written, '"') = 0 THEN
            SELECT * INTO class, id, part FROM copilot_guard._object_named(string_to_array(written, '.')::name[]);
        END IF;
    END IF;
    PERFORM copilot_guard._check_label(coalesce(class, 0), coalesce(id, 0), coalesce(part, 0), label);
    mask := (copilot_guard._read_restriction(label)).mask;
    IF mask IS NOT NULL AND part <> 0 THEN
        PERFORM copilot_guard._check_mask(id, attname, mask) FROM pg_attribute WHERE (attrelid, attnum) = (id, part);
    END IF;
EXCEPTION WHEN OTHERS THEN
    problem := regexp_replace(SQLERRM, '^copilot_guard: ', '');
END
$$;

-- One round trip for any number of statements.
CREATE OR REPLACE FUNCTION copilot_guard._run_each(statements text[]) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    statement text;
BEGIN
    FOREACH statement IN ARRAY statements LOOP
        EXECUTE statement;
    END LOOP;
END
$$;
