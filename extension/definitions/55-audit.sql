
-- The audit of a role. Each part returns rows of audit(); a finding is a stable code, a colon and a sentence.

CREATE OR REPLACE FUNCTION copilot_guard._audit_role(role regrole)
RETURNS TABLE (severity text, finding text, object text, fix text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    WITH guarded AS (
        SELECT objoid AS oid, p.* FROM pg_shseclabel, copilot_guard._read_policy(label) p
        WHERE provider = 'copilot_guard' AND classoid = 'pg_authid'::regclass
    ),
    this AS (SELECT r.*, g.policy, g.problem FROM pg_roles r LEFT JOIN guarded g USING (oid) WHERE oid = role),
    preload (database, libraries) AS (
        SELECT s.setdatabase, copilot_guard.library_list(substr(setting, strpos(setting, '=') + 1))
        FROM pg_db_role_setting s, unnest(s.setconfig) AS setting
        WHERE s.setrole = role AND starts_with(setting, 'session_preload_libraries=')
    )
    SELECT 'critical', 'superuser: a superuser cannot be guarded', role::text,
           format('ALTER ROLE %s NOSUPERUSER;', role)
    FROM this WHERE rolsuper
    UNION ALL
    SELECT 'critical', 'not_guarded: the role has no policy, so nothing is checked', role::text,
           concat(CASE WHEN rolsuper THEN format('ALTER ROLE %s NOSUPERUSER; ', role) END,
                  format('SELECT copilot_guard.guard_role(%L);', role))
    FROM this WHERE policy IS NULL AND problem IS NULL
    UNION ALL
    SELECT 'high', 'unreadable_policy: the role is refused, and its reading is not audited, because ' || problem,
           role::text, format('SECURITY LABEL FOR copilot_guard ON ROLE %s IS ''{}'';', role)
    FROM this WHERE problem IS NOT NULL
    UNION ALL
    SELECT 'critical', 'observe_mode: violations are recorded, but nothing is refused', role::text,
           format('SELECT copilot_guard.guard_role(%L, ''{"mode": "enforce"}'');', role)
    FROM this WHERE policy ->> 'mode' = 'observe'
    UNION ALL
    SELECT 'high', 'fails_open: session_preload_libraries lacks copilot_guard, so the role could log in unguarded '
                   'if the server lost the library',
           concat(role, ' in database ' || quote_ident(d.datname)),
           format('SELECT copilot_guard.guard_role(%L);', role)
    FROM this, (preload FULL JOIN (VALUES (0::oid)) AS everywhere (database) USING (database)) AS p
    LEFT JOIN pg_database d ON d.oid = p.database
    WHERE policy IS NOT NULL AND rolcanlogin
      AND NOT EXISTS (SELECT FROM unnest(p.libraries) AS library WHERE library ~ '(^|/)copilot_guard(\.so)?$')
    UNION ALL
    SELECT 'medium', 'no_login: the role is reached only by SET ROLE, so it is up to the app to enter the guard, and '
                     'nothing stops it if the server loses the library', role::text,
           format('ALTER ROLE %s LOGIN;', role)
    FROM this WHERE NOT rolcanlogin
    UNION ALL
    SELECT 'medium', format('unguarded_member: this login is a member of %s, but is guarded only after SET ROLE', role),
           m.oid::regrole::text,
           -- A login that can do more than read as the role is an app's, which the guard would stop.
           CASE WHEN (SELECT count(*) > 0 FROM copilot_guard.check_write_privileges(role)
                      WHERE privilege <> 'TEMPORARY')
                  OR EXISTS (SELECT FROM copilot_guard._holders(m.oid)
                             WHERE holder NOT IN (SELECT holder FROM copilot_guard._holders(role))
                               AND (holder IN (SELECT refobjid FROM pg_shdepend)
                                    OR NOT pg_has_role(holder, role, 'MEMBER')))
                THEN '/* Guarding this login would stop its own work. Send the model''s SQL only after SET LOCAL ROLE, '
                     'or over a login of its own. */'
                ELSE format('SELECT copilot_guard.guard_role(%L);', m.oid::regrole) END
    FROM pg_roles m
    WHERE m.rolcanlogin AND NOT m.rolsuper AND m.oid <> role AND pg_has_role(m.oid, role, 'MEMBER')
      AND m.oid NOT IN (SELECT oid FROM guarded)
    UNION ALL
    SELECT 'medium', format('limit_off: the policy switches %s off', key), role::text,
           format('SELECT copilot_guard.guard_role(%L, %L);', role, jsonb_build_object(key, usual))
    FROM this, jsonb_each(copilot_guard.effective_policy('{}')) AS defaults (key, usual)
    WHERE policy -> key = 'null' AND usual <> 'null' AND key <> 'notice_estimated_rows'
    UNION ALL
    SELECT 'low', format('allowed_function: the policy lets the role call %s', policy -> 'allow_functions'), role::text,
           format('SELECT copilot_guard.guard_role(%L, ''{"allow_functions": []}'');', role)
    FROM this WHERE policy -> 'allow_functions' <> '[]'
    UNION ALL
    -- The labels of another database cannot be seen from here.
    SELECT 'low', 'other_database: the role may connect to it, and this database''s restrictions do not apply there',
           quote_ident(d.datname), string_agg(DISTINCT coalesce(h.leave, g.fix), ' ')
    FROM this, pg_database d,
         copilot_guard._grants(coalesce(d.datacl, acldefault('d', d.datdba)), d.datdba,
                               (SELECT copilot_guard._heirs(role)), 'DATABASE ' || quote_ident(d.datname)) g
    JOIN copilot_guard._holders(role) h ON h.holder = g.grantee
    WHERE rolcanlogin AND d.datallowconn AND NOT d.datistemplate AND d.datname <> current_database()
      AND g.privilege = 'CONNECT' AND has_database_privilege(role, d.oid, 'CONNECT')
    GROUP BY d.datname
$$;

CREATE OR REPLACE FUNCTION copilot_guard._audit_labels()
RETURNS TABLE (severity text, finding text, object text, fix text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT kind.severity, kind.finding, o.identity,
           format('SECURITY LABEL FOR copilot_guard ON %s %s IS NULL;', kind.keyword, o.identity)
    FROM pg_seclabel l
    JOIN (VALUES ('pg_class', 'allowed', 'COLUMN', 'medium',
                  'released_column: it may be read even if it derives from a restricted column'),
                 ('pg_proc', 'trusted', 'ROUTINE', 'medium', 'trusted_function: it may read restricted data'),
                 ('pg_proc', 'allowed', 'ROUTINE', 'low',
                  'allowed_function: it may be called even if it is volatile or SECURITY DEFINER'))
         AS kind (catalog, label, keyword, severity, finding)
         ON l.classoid = kind.catalog::regclass AND l.label = kind.label,
         copilot_guard._identify(l.classoid, l.objoid, l.objsubid) o
    WHERE l.provider = 'copilot_guard' AND o.identity IS NOT NULL
    UNION ALL
    -- The fix writes down what the guard already makes of the label.
    SELECT 'medium', format('unreadable_label: this release does not know %L, and takes it for %L', l.label, known[1]),
           o.identity,
           format('SECURITY LABEL FOR copilot_guard ON %s %s IS %L;',
                  CASE WHEN l.objsubid <> 0 THEN 'COLUMN'
                       WHEN catalog = 'pg_proc' THEN 'ROUTINE' ELSE upper(o.type) END,
                  o.identity, known[1])
    FROM pg_seclabel l
    JOIN (VALUES ('pg_class', true, '{restricted, allowed}'::text[]), ('pg_class', false, '{restricted}'),
                 ('pg_namespace', false, '{restricted}'), ('pg_proc', false, '{denied, allowed, trusted}'))
         AS kind (catalog, is_column, known) ON l.classoid = catalog::regclass AND is_column = (l.objsubid <> 0),
         copilot_guard._identify(l.classoid, l.objoid, l.objsubid) o
    WHERE l.provider = 'copilot_guard' AND l.label <> ALL (known) AND o.identity IS NOT NULL
      AND (catalog = 'pg_proc' OR copilot_guard._read_restriction(l.label) IS NULL)
    UNION ALL
    SELECT 'medium', 'nothing_restricted: no column, table or schema of this database is restricted',
           quote_ident(current_database()), 'SELECT * FROM copilot_guard.suggest_restrictions();'
    WHERE NOT EXISTS (SELECT FROM pg_seclabel WHERE provider = 'copilot_guard' AND label <> 'allowed'
                                                AND classoid <> 'pg_proc'::regclass)
$$;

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

CREATE OR REPLACE FUNCTION copilot_guard._audit_relations(role regrole)
RETURNS TABLE (severity text, finding text, object text, fix text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    WITH holder AS MATERIALIZED (SELECT * FROM copilot_guard._holders(role)),
    heirs AS MATERIALIZED (SELECT copilot_guard._heirs(role)),
    lineage AS MATERIALIZED (
        SELECT r.relation, r.schema, r.path, r.keyword, l.*, a.attnum, a.attacl,
               r.path || '.' || quote_ident(l.column_name) AS column_path,
               -- The label's class may be open for this role.
               r.is_restricted AND bool_and(l.restricted) OVER (PARTITION BY r.relation) AS is_restricted,
               -- A pseudonym or a mask is made from the value, with the role's own privileges.
               l.restricted AND l.column_name NOT IN (
                   SELECT t.column_name FROM copilot_guard._treatments(r.relation, role) t
                   WHERE t.treatment IN ('pseudonym', 'mask')) AS needs_no_grant
        FROM copilot_guard._user_relations() r, copilot_guard.column_lineage(r.relation, role) l, pg_attribute a
        WHERE (a.attrelid, a.attname) = (r.relation, l.column_name)
    ),
    sensitive AS MATERIALIZED (
        SELECT relation, path, c.relacl, c.relowner, open_columns
        FROM (SELECT relation, path,
                     string_agg(quote_ident(column_name), ', ' ORDER BY attnum) FILTER (WHERE NOT needs_no_grant)
              FROM lineage GROUP BY relation, path HAVING bool_or(needs_no_grant)) AS s (relation, path, open_columns)
        JOIN pg_class c ON c.oid = relation
        WHERE EXISTS (SELECT FROM holder WHERE holder <> 0 AND has_schema_privilege(holder, c.relnamespace, 'USAGE'))
    ),
    -- Each way to read a sensitive relation, or with attnum one column of it.
    access (relation, attnum, holder, fix) AS (
        SELECT relation, NULL::smallint, g.grantee, g.fix
        FROM sensitive, copilot_guard._grants(relacl, relowner, (TABLE heirs), 'TABLE ' || path) g
        WHERE g.privilege = 'SELECT'
        UNION ALL
        SELECT relation, l.attnum, g.grantee, g.fix
        FROM sensitive JOIN lineage l USING (relation),
             copilot_guard._grants(l.attacl, relowner, (TABLE heirs), 'TABLE ' || l.path, l.column_name) g
        WHERE l.attacl IS NOT NULL AND g.privilege = 'SELECT'
        UNION ALL
        SELECT relation, NULL, relowner, format('ALTER TABLE %s OWNER TO CURRENT_USER;', path) FROM sensitive
        UNION ALL
        SELECT relation, NULL, holder, format('ALTER ROLE %s NOSUPERUSER;', r.oid::regrole)
        FROM sensitive, holder JOIN pg_roles r ON r.oid = holder
        WHERE r.rolname = 'pg_read_all_data' OR (r.rolsuper AND can_become)
    )
    SELECT 'medium', format('%s (via %s)', exposure, string_agg(DISTINCT h.via, ', ')),
           CASE WHEN l.is_restricted THEN l.path ELSE l.column_path END AS object,
           concat_ws(' ', string_agg(DISTINCT coalesce(h.leave, a.fix), ' '),
                     CASE WHEN s.open_columns IS NOT NULL AND bool_or(a.attnum IS NULL) THEN concat(
                         CASE WHEN count(h.leave) > 0 THEN format('GRANT USAGE ON SCHEMA %s TO %s; ', schema, role) END,
                         format('GRANT SELECT (%s) ON TABLE %s TO %s;', s.open_columns, l.path, role)) END)
    FROM lineage l JOIN sensitive s USING (relation) JOIN access a USING (relation) JOIN holder h USING (holder),
         concat(CASE WHEN l.keyword LIKE '%VIEW' AND NOT l.is_restricted
                     THEN format('view_exposes_restricted: it derives from %s, and',
                                 array_to_string(l.restricted_by, ', '))
                     ELSE 'restricted_readable:' END, ' only the guard keeps the role from reading it') AS exposure
    WHERE l.needs_no_grant AND coalesce(a.attnum, l.attnum) = l.attnum
    GROUP BY l.path, object, exposure, schema, s.open_columns
    UNION ALL
    -- Grants do not matter here, since another view may read this one.
    SELECT 'medium', format('view_filters_on_restricted: which rows it shows depends on %s',
                            string_agg(DISTINCT source, ', ')),
           path, format('SECURITY LABEL FOR copilot_guard ON %s %s IS ''restricted'';', keyword, path)
    FROM lineage, unnest(filtered_by) AS source WHERE NOT is_restricted
    GROUP BY path, keyword
    UNION ALL
    -- The server records each column of a partition key, in an expression or not, as internal to its table.
    SELECT 'high', 'restricted_partition_key: the partition that holds a row gives away its range or value',
           column_path, format('SECURITY LABEL FOR copilot_guard ON TABLE %s IS ''restricted'';', path)
    FROM lineage
    WHERE restricted AND NOT is_restricted
      AND EXISTS (SELECT FROM pg_depend d
                  WHERE (d.classid, d.objid, d.objsubid) = ('pg_class'::regclass, relation, attnum)
                    AND (d.refclassid, d.refobjid, d.deptype) = (d.classid, d.objid, 'i'))
$$;

CREATE OR REPLACE FUNCTION copilot_guard._audit_classes(role regrole)
RETURNS TABLE (severity text, finding text, object text, fix text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    WITH treated (class, treatment, removal) AS (
        -- guard_role replaces the classes whole, so the fix looks them up when it runs, and undoes no other fix.
        SELECT key, value, format('SELECT copilot_guard.guard_role(role, jsonb_build_object(''classes'', (policy -> '
                                  '''classes'') - %L)) FROM copilot_guard.guarded_roles WHERE role = %L::regrole;',
                                  key, g.role)
        FROM copilot_guard.guarded_roles g, jsonb_each_text(g.policy -> 'classes') WHERE g.role = _audit_classes.role
    ),
    labelled AS MATERIALIZED (
        SELECT l.objoid, l.objsubid, r.* FROM pg_seclabel l, copilot_guard._read_restriction(l.label) r
        WHERE l.provider = 'copilot_guard' AND r.class IN (SELECT class FROM treated)
    ),
    labelled_relation AS MATERIALIZED (
        SELECT * FROM copilot_guard._user_relations() WHERE relation IN (SELECT objoid FROM labelled)
    ),
    replaced AS MATERIALIZED (
        SELECT l.mask, l.mask_is_free, t.*, format('%s.%I', r.path, t.column_name) AS column_path,
               format('SELECT copilot_guard.restrict_column(%L, %L, class => %L', r.path, a.attname, l.class) AS call
        FROM labelled_relation r, copilot_guard._treatments(r.relation, role) t, pg_attribute a, labelled l
        WHERE (a.attrelid, a.attname) = (r.relation, t.column_name) AND (l.objoid, l.objsubid) = (a.attrelid, a.attnum)
    )
    SELECT 'medium', 'open_class: the role reads the real values of this class', class, removal
    FROM treated WHERE treatment = 'open'
    UNION ALL
    SELECT 'low', 'unused_class: the policy names it, but no label of this database does', class, removal
    FROM treated t WHERE NOT EXISTS (SELECT FROM labelled l WHERE l.class = t.class)
    UNION ALL
    SELECT 'medium', 'free_mask: the role may filter and compute on the masked value, and take the result for real',
           column_path, format('%s, mask => %L);', call, mask)
    FROM replaced WHERE treatment = 'mask' AND mask_is_free
    UNION ALL
    SELECT 'medium', 'unresolved_mask: the column is hidden instead: ' || problem, column_path, call || ');'
    FROM replaced WHERE stated = 'mask' AND treatment = 'hide' AND mask IS NOT NULL
    UNION ALL
    SELECT 'low', 'hidden_pseudonym: the column is hidden instead: ' || problem, column_path,
           '/* Nothing is exposed. For tokens, the column must be text or varchar, with a deterministic collation. */'
    FROM replaced WHERE stated = 'pseudonym' AND treatment = 'hide'
$$;

CREATE OR REPLACE FUNCTION copilot_guard._audit_functions(role regrole)
RETURNS TABLE (severity text, finding text, object text, fix text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    WITH candidate AS MATERIALIZED (
        SELECT p.tableoid AS class, p.oid AS id FROM pg_proc p JOIN pg_language l ON l.oid = p.prolang
        WHERE p.oid >= 16384 AND p.provolatile = 'v' AND p.prokind = 'f' AND NOT p.prosecdef
          AND l.lanname IN ('sql', 'plpgsql') AND p.prorettype NOT IN ('trigger'::regtype, 'event_trigger'::regtype)
          AND has_function_privilege(role, p.oid, 'EXECUTE') AND has_schema_privilege(role, p.pronamespace, 'USAGE')
          -- A dump would lose a change to an extension's function.
          AND NOT EXISTS (SELECT FROM pg_depend d WHERE (d.classid, d.objid, d.deptype) = (p.tableoid, p.oid, 'e'))
    )
    SELECT 'low', 'volatile_reader: it only reads, but the role cannot call it while it is VOLATILE, the default',
           o.identity, format('ALTER FUNCTION %s STABLE;', o.identity)
    FROM candidate, copilot_guard._identify(class, id, 0) o
    WHERE copilot_guard.function_refusal(id, role) !~ 'the policy denies it' AND o.identity IS NOT NULL
      AND copilot_guard._only_reads(id, role, (SELECT copilot_guard._search_path(role)))
$$;

CREATE OR REPLACE FUNCTION copilot_guard.audit(role regrole)
RETURNS TABLE (severity text, finding text, object text, fix text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
    SELECT * FROM (
        SELECT CASE w.privilege WHEN 'SUPERUSER' THEN 'critical' WHEN 'TEMPORARY' THEN 'low' ELSE 'high' END,
               format('write_privilege: only the guard keeps the role from using %s on this %s (via %s)', w.privilege,
                      replace(w.object_type, 'default privileges', 'kind of future object'), w.via),
               w.object, w.fix
        FROM copilot_guard.check_write_privileges(role) w
        UNION ALL SELECT * FROM copilot_guard._audit_role(role)
        UNION ALL SELECT * FROM copilot_guard._audit_labels()
        UNION ALL SELECT * FROM copilot_guard._audit_classes(role)
        UNION ALL
        SELECT * FROM (SELECT * FROM copilot_guard._audit_relations(role)
                       UNION ALL SELECT * FROM copilot_guard._audit_functions(role)) AS by_policy
        WHERE NOT EXISTS (SELECT FROM copilot_guard.guarded_roles g WHERE g.role = audit.role AND g.policy IS NULL)
    ) AS findings (severity, finding, object, fix)
    ORDER BY array_position(ARRAY['critical', 'high', 'medium', 'low'], severity),
             split_part(finding, ':', 1) COLLATE "C", object COLLATE "C", finding COLLATE "C"
$$;

COMMENT ON FUNCTION copilot_guard.audit IS 'what is exposed to the role in this database, with the SQL that ends it';
