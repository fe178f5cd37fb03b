
-- Where a role reads rows that row security would keep from it.

-- What each view reads directly, and with whose rights. `reader` is null for the caller's own.
CREATE OR REPLACE FUNCTION copilot_guard._view_sources()
RETURNS TABLE (view oid, source oid, attnums integer[], reader oid, is_stored boolean)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT v.oid, d.refobjid, array_remove(array_agg(d.refobjsubid), 0),
           CASE WHEN NOT EXISTS (SELECT FROM pg_options_to_table(v.reloptions)
                                 WHERE CASE option_name WHEN 'security_invoker' THEN option_value::boolean END)
                THEN v.relowner END,
           v.relkind = 'm'
    FROM pg_class v JOIN pg_rewrite r ON r.ev_class = v.oid AND r.ev_type = '1'
    JOIN pg_depend d ON (d.classid, d.objid, d.refclassid) = (r.tableoid, r.oid, v.tableoid) AND d.refobjid <> v.oid
    WHERE v.oid >= 16384
    GROUP BY v.oid, d.refobjid, v.reloptions, v.relowner, v.relkind
$$;

-- The policies that decide which rows of a table a role reads.
CREATE OR REPLACE FUNCTION copilot_guard._read_policies(relation oid, role oid)
RETURNS TABLE (policy oid, is_permissive boolean, passes_all boolean)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    -- Printing the expression would wait for the table's lock.
    SELECT oid, polpermissive, polqual::text ~ '^\{CONST .* :constvalue 1 \[[ 0]* 1 '
    FROM pg_policy
    WHERE polrelid = relation AND polcmd IN ('r', '*') AND polqual IS NOT NULL
      AND EXISTS (SELECT FROM unnest(polroles) AS bound
                  WHERE CASE bound WHEN 0 THEN true ELSE pg_has_role(role, bound, 'USAGE') END)
$$;

CREATE OR REPLACE FUNCTION copilot_guard._may_see_more_rows(relation oid, reader oid, role oid) RETURNS boolean
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT r.rolsuper OR r.rolbypassrls OR (pg_has_role(reader, c.relowner, 'USAGE') AND NOT c.relforcerowsecurity)
           OR EXISTS (SELECT FROM copilot_guard._read_policies(relation, reader) theirs
                      FULL JOIN copilot_guard._read_policies(relation, role) ours USING (policy)
                      WHERE (theirs.is_permissive AND ours.policy IS NULL)
                         OR (NOT ours.is_permissive AND theirs.policy IS NULL))
    FROM pg_roles r, pg_class c WHERE r.oid = reader AND c.oid = relation
$$;

-- Each relation that shows the rows of a `protected` table without that table's policies for the role. `way` is
-- 'family' for a partition, child or parent, 'owner' for a view's rights, 'stored' for a materialized view, and
-- 'indirect' for a view over any of these.
CREATE OR REPLACE FUNCTION copilot_guard._row_security_gaps(role regrole)
RETURNS TABLE (relation oid, protected oid, way text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    WITH RECURSIVE protected (id) AS (
        SELECT oid FROM pg_class c
        WHERE relrowsecurity
          AND (SELECT bool_or(is_permissive AND passes_all) AND bool_and(is_permissive OR passes_all)
               FROM copilot_guard._read_policies(c.oid, role)) IS NOT TRUE
    ),
    below (id, protected) AS (
        SELECT id, id FROM protected UNION SELECT inhrelid, protected FROM below JOIN pg_inherits ON inhparent = id
    ),
    above (id, protected) AS (
        SELECT id, id FROM protected UNION SELECT inhparent, protected FROM above JOIN pg_inherits ON inhrelid = id
    ),
    reading AS MATERIALIZED (
        SELECT * FROM copilot_guard._view_sources()
        WHERE is_stored OR has_any_column_privilege(coalesce(reader, role), source, 'SELECT')
    ),
    reached (id, protected, way) AS (
        SELECT id, protected, CASE WHEN id <> protected THEN 'family' END
        FROM (SELECT *, true FROM below UNION SELECT *, false FROM above) AS family (id, protected, is_below)
        JOIN pg_class c ON c.oid = id
        -- A parent whose policy passes every row is no gap: its children are often closed to make it the one way in.
        WHERE id = protected OR NOT c.relrowsecurity OR (is_below AND id NOT IN (TABLE protected))
        UNION
        SELECT view, protected,
               CASE WHEN way IS NOT NULL THEN 'indirect' WHEN is_stored THEN 'stored'
                    WHEN source = protected AND reader <> role
                         AND copilot_guard._may_see_more_rows(source, reader, role) THEN 'owner' END
        FROM reached JOIN reading ON source = id
    )
    SELECT * FROM reached WHERE way IS NOT NULL
$$;
