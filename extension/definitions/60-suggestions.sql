
-- Guesses at which columns are personal or secret. No sampled value leaves these functions.

-- What a value looks like, as bits that only _suspect_column reads.
CREATE OR REPLACE FUNCTION copilot_guard._signs_in(value text) RETURNS integer
    LANGUAGE c STABLE STRICT COST 100 AS 'MODULE_PATHNAME', 'copilot_guard_signs_in';

-- Null if nothing speaks against the column.
CREATE OR REPLACE FUNCTION copilot_guard._suspect_column(
    table_name name, column_name name, type oid, signs integer[], OUT reason text, OUT class text)
    LANGUAGE c STABLE COST 100 AS 'MODULE_PATHNAME', 'copilot_guard_suspect_column';

-- For some columns of a table, in their order, the signs of the sampled values as an array's text. Only the server's
-- output functions touch the values, so no code of the table's owner runs.
CREATE OR REPLACE FUNCTION copilot_guard._sample_signs(relation regclass, columns name[], sample_rows integer)
    RETURNS text[]
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET row_security = off SET lock_timeout = '1s' AS $$
DECLARE
    signs text[];
BEGIN
    IF sample_rows = 0 OR EXISTS (
        SELECT FROM pg_foreign_table
        WHERE ftrelid = ANY (relation || ARRAY(SELECT relid FROM pg_partition_tree(relation)))
    ) THEN
        RETURN NULL;
    END IF;
    EXECUTE (
        SELECT format('SELECT ARRAY[%s] FROM (SELECT %s FROM %s %s TABLESAMPLE SYSTEM (%s) REPEATABLE (0) LIMIT %s) s',
                      string_agg(format('(array_agg(copilot_guard._signs_in(c%s)) FILTER (WHERE c%1$s <> ''''))::text',
                                        place), ', ' ORDER BY place),
                      string_agg(format('left(concat(%I), 20000) COLLATE "C" AS c%s', name, place), ', '),
                      CASE WHEN c.relkind = 'r' THEN 'ONLY' END, relation,
                      -- Whole pages are drawn, so ask for plenty, or a small sample could draw none.
                      least(100, 200.0 * greatest(sample_rows, 2000) / greatest(c.reltuples, 1)), sample_rows)
        FROM pg_class c, unnest(columns) WITH ORDINALITY AS listed (name, place)
        WHERE c.oid = relation GROUP BY c.relkind, c.reltuples
    ) INTO signs;
    -- Rolling back lets go of the table's lock, so that ten thousand tables do not fill the lock table.
    RAISE SQLSTATE 'CG000';
EXCEPTION
    WHEN SQLSTATE 'CG000' THEN
        RETURN signs;
    WHEN OTHERS THEN
        IF (copilot_guard._identify('pg_class'::regclass, relation, 0)).identity IS NULL THEN
            RETURN NULL;
        END IF;
        -- The message could quote a value.
        RAISE WARNING 'could not sample % (SQLSTATE %), so only its names and types count', relation, SQLSTATE;
        RETURN NULL;
END
$$;

CREATE OR REPLACE FUNCTION copilot_guard._suggestions(sample_rows integer)
RETURNS TABLE (relation text, column_name name, reason text, class text)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
BEGIN
    IF sample_rows IS NULL OR sample_rows NOT BETWEEN 0 AND 100000 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'sample_rows must be between 0 and 100000';
    END IF;

    RETURN QUERY
    WITH RECURSIVE base_type (type, base) AS (
        SELECT oid, oid FROM pg_type WHERE typtype <> 'd'
        UNION ALL
        SELECT t.oid, b.base FROM base_type b JOIN pg_type t ON t.typbasetype = b.type
    ),
    -- Views and partitions follow their tables, and an extension's tables cannot be labelled.
    candidate_table AS MATERIALIZED (
        SELECT r.relation::regclass AS id, r.path, c.relname
        FROM copilot_guard._user_relations() r JOIN pg_class c ON c.oid = r.relation
        WHERE r.keyword LIKE '%TABLE' AND NOT r.is_restricted AND NOT c.relispartition
          AND NOT EXISTS (SELECT FROM pg_depend d WHERE (d.classid, d.objid, d.deptype) = (c.tableoid, c.oid, 'e'))
    ),
    candidate AS MATERIALIZED (
        SELECT id, path, relname, a.attname, a.attnum, a.atttypid,
               t.typcategory = 'S' OR t.typname IN ('json', 'jsonb', 'xml', 'hstore', '_text', '_varchar', '_json',
                                                    '_jsonb', 'int8') AS has_shape
        FROM candidate_table, copilot_guard.column_lineage(id, quote_ident(current_user)::regrole) l
        JOIN pg_attribute a ON a.attname = l.column_name
        JOIN base_type b ON b.type = a.atttypid JOIN pg_type t ON t.oid = b.base
        WHERE a.attrelid = id AND NOT l.restricted AND NOT l.released
    ),
    sampled AS MATERIALIZED (
        SELECT id, attname, signs
        FROM (SELECT id, array_agg(attname) AS names FROM candidate WHERE has_shape GROUP BY id) AS tables,
             unnest(names, copilot_guard._sample_signs(id, names, sample_rows)) AS s (attname, signs)
    )
    SELECT path, attname, s.reason, s.class
    FROM candidate LEFT JOIN sampled USING (id, attname),
         copilot_guard._suspect_column(relname, attname, atttypid, signs::integer[]) s
    WHERE s.reason IS NOT NULL
    ORDER BY path COLLATE "C", attnum;
END
$$;

CREATE OR REPLACE FUNCTION copilot_guard.suggest_restrictions(sample_rows integer DEFAULT 200)
RETURNS TABLE (relation text, column_name name, reason text, fix text)
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT relation, column_name, reason,
           format('SELECT copilot_guard.restrict_column(%L, %L, class => %L);', relation, column_name, class)
    FROM copilot_guard._suggestions(sample_rows)
$$;

COMMENT ON FUNCTION copilot_guard.suggest_restrictions IS
    'unrestricted columns that look personal or secret, with the SQL that restricts them';
