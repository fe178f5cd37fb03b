
-- The audit's findings about what a role can read.

-- Each grant or membership by which the role can read one of these relations or, with attnum, one column.
CREATE OR REPLACE FUNCTION copilot_guard._ways_to_read(role regrole, relations oid[])
RETURNS TABLE (relation oid, attnum smallint, holder oid, via text, step text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    WITH holder AS MATERIALIZED (SELECT * FROM copilot_guard._holders(role)),
    target AS MATERIALIZED (
        SELECT relation, path, keyword, c.relacl, c.relowner
        FROM copilot_guard._user_relations() JOIN unnest(relations) AS asked (relation) USING (relation)
        JOIN pg_class c ON c.oid = relation
        WHERE EXISTS (SELECT FROM holder WHERE holder <> 0 AND has_schema_privilege(holder, c.relnamespace, 'USAGE'))
    ),
    granted AS MATERIALIZED (
        SELECT relation, part.attnum, g.grantee, g.fix
        FROM target,
             LATERAL (SELECT NULL::smallint, NULL::name, relacl
                      UNION ALL
                      SELECT attnum, attname, attacl FROM pg_attribute
                      WHERE attrelid = relation AND attacl IS NOT NULL AND NOT attisdropped)
                 AS part (attnum, name, acl),
             copilot_guard._grants(acl, relowner, (SELECT copilot_guard._heirs(role)),
                                   (SELECT copilot_guard._dependants(role)), 'TABLE ' || path, name) g
        WHERE g.privilege = 'SELECT' AND g.grantee IN (SELECT holder FROM holder)
    ),
    -- Who loses a grant gets back what it should keep. With PUBLIC, that is every guarded role.
    loser (grantee, id) AS MATERIALIZED (
        SELECT grantee, id
        FROM (SELECT role::oid UNION SELECT g.role FROM copilot_guard.guarded_roles g) AS guarded (id),
             (SELECT DISTINCT grantee FROM granted) AS g
        WHERE grantee = 0 OR (grantee, id) = (role, role)
    ),
    given_back AS MATERIALIZED (
        SELECT relation, grantee, string_agg(format('GRANT %s ON TABLE %s TO %s;', kept, path, id::regrole), ' '
                                             ORDER BY id) AS regrant
        FROM loser, copilot_guard._relations_of(id) WHERE kept IS NOT NULL GROUP BY relation, grantee
    ),
    access (relation, attnum, holder, fix) AS (
        SELECT relation, attnum, grantee, concat_ws(' ', fix, CASE WHEN attnum IS NULL OR grantee = 0 THEN regrant END)
        FROM granted LEFT JOIN given_back USING (relation, grantee)
        UNION ALL
        SELECT relation, NULL, relowner, o.fix
        FROM target LEFT JOIN copilot_guard._owned_by(role) o ON o.object = path AND o.object_type = lower(keyword)
        UNION ALL
        SELECT relation, NULL, holder, format('ALTER ROLE %s NOSUPERUSER;', r.oid::regrole)
        FROM target, holder JOIN pg_roles r ON r.oid = holder
        WHERE r.rolname = 'pg_read_all_data' OR (r.rolsuper AND can_become)
    )
    SELECT relation, attnum, holder, via, step
    FROM access JOIN holder USING (holder),
         unnest(coalesce(leave, fix || CASE holder WHEN 0 THEN (SELECT copilot_guard._leaving_heirs(role)) END)) AS step
$$;

CREATE OR REPLACE FUNCTION copilot_guard._audit_relations(role regrole)
RETURNS TABLE (severity text, finding text, object text, steps text[])
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    WITH field AS MATERIALIZED (
        SELECT *, path || '.' || quote_ident(column_name) AS column_path FROM copilot_guard._columns_of(role)
    )
    SELECT 'medium', format('%s (via %s)', exposure, string_agg(DISTINCT w.via, ', ')),
           CASE WHEN f.is_restricted_whole THEN f.path ELSE f.column_path END AS object,
           array_agg(DISTINCT CASE WHEN f.is_needed
               THEN '/* A view or a row security policy reads this with the role''s rights, and would fail without '
                    'the grant. Change that one first. */' ELSE w.step END)
    FROM field f
    JOIN copilot_guard._ways_to_read(role, ARRAY(SELECT DISTINCT relation FROM field WHERE is_exposed)) w
        USING (relation),
         concat(CASE WHEN f.keyword LIKE '%VIEW' AND NOT f.is_restricted_whole
                     THEN format('view_exposes_restricted: it derives from %s, and',
                                 array_to_string(f.restricted_by, ', '))
                     ELSE 'restricted_readable:' END, ' only the guard keeps the role from reading it') AS exposure
    WHERE f.is_exposed AND coalesce(w.attnum, f.attnum) = f.attnum
    GROUP BY object, exposure
    UNION ALL
    -- Grants do not matter here, since another view may read this one.
    SELECT 'medium', format('view_filters_on_restricted: which rows it shows depends on %s',
                            string_agg(DISTINCT source, ', ')),
           path, ARRAY['/* If that gives too much away, label the view ''restricted''. */']
    FROM field, unnest(filtered_by) AS source WHERE is_listed AND NOT is_restricted_whole
    GROUP BY path
    UNION ALL
    -- The server records each column of a partition key, in an expression or not, as internal to its table.
    SELECT 'high', 'restricted_partition_key: the partition that holds a row gives away its range or value',
           column_path, ARRAY['/* Partition by another key, or label the whole table ''restricted''. */']
    FROM field
    WHERE restricted AND NOT is_restricted_whole AND relation IN (SELECT relation FROM field WHERE is_listed)
      AND EXISTS (SELECT FROM pg_depend d
                  WHERE (d.classid, d.objid, d.objsubid) = ('pg_class'::regclass, relation, attnum)
                    AND (d.refclassid, d.refobjid, d.deptype) = (d.classid, d.objid, 'i'))
$$;

CREATE OR REPLACE FUNCTION copilot_guard._audit_row_security(role regrole)
RETURNS TABLE (severity text, finding text, object text, steps text[])
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    WITH usable AS MATERIALIZED (
        SELECT r.*, c.relowner, c.relrowsecurity, c.relforcerowsecurity
        FROM copilot_guard._relations_of(role) r JOIN pg_class c ON c.oid = relation
        WHERE EXISTS (SELECT FROM pg_class WHERE relrowsecurity OR oid IN (SELECT polrelid FROM pg_policy))
          AND is_usable AND has_any_column_privilege(role, relation, 'SELECT')
          AND has_schema_privilege(role, c.relnamespace, 'USAGE')
    ),
    this AS (SELECT * FROM pg_roles WHERE oid = role),
    owned AS (
        SELECT * FROM usable
        WHERE relrowsecurity AND NOT relforcerowsecurity AND pg_has_role(role, relowner, 'USAGE')
          AND NOT (SELECT rolsuper FROM this)
    )
    SELECT 'high', format('row_security_bypassed: %s (via %s)', gap, string_agg(DISTINCT via, ', ')), path,
           array_agg(DISTINCT coalesce(invoker_fix, step))
    FROM usable JOIN copilot_guard._ways_to_read(role, ARRAY(SELECT relation FROM usable WHERE gap IS NOT NULL))
        USING (relation)
    GROUP BY path, gap
    UNION ALL
    SELECT 'high', format('row_security_bypassed: it does not bind the table''s owner (via %s)', via), path,
           coalesce(leave, ARRAY[o.fix])
    FROM owned JOIN copilot_guard._holders(role) ON holder = relowner
    LEFT JOIN copilot_guard._owned_by(role) o ON (o.object_type, o.object) = ('table', path)
    UNION ALL
    SELECT 'high', 'row_security_bypassed: the role has BYPASSRLS', role::text,
           ARRAY[format('ALTER ROLE %s NOBYPASSRLS;', role)]
    FROM this WHERE rolbypassrls AND EXISTS (SELECT FROM usable WHERE relrowsecurity)
    UNION ALL
    SELECT 'high', 'row_security_off: the table has policies, but row security is not enabled on it', path,
           ARRAY['/* ALTER TABLE can enable it, for every role. Make sure first that the app has a policy. */']
    FROM usable WHERE NOT relrowsecurity AND relation IN (SELECT polrelid FROM pg_policy)
$$;
