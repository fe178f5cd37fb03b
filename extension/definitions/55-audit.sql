
-- The audit of a role. A finding is a stable code, a colon and a sentence. Each part gives it a step, or several, from
-- which _fixes makes the fix.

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
           format('SELECT copilot_guard.guard_role(%L);', role)
    FROM this WHERE policy IS NULL AND problem IS NULL AND NOT rolsuper
    UNION ALL
    SELECT 'high', 'unreadable_policy: the role is refused, and its reading is not audited, because ' || problem,
           role::text, '/* Install the release that wrote the policy, or correct its text, which copilot_guard.labels '
                       'shows, with SECURITY LABEL. The defaults would lift its lists and limits. */'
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
           '/* If the app can connect as this role, give it LOGIN and a password, and call guard_role again. */'
    FROM this WHERE NOT rolcanlogin
    UNION ALL
    SELECT 'medium', format('unguarded_member: this login is a member of %s, but is guarded only after SET ROLE', role),
           m.oid::regrole::text,
           '/* Guarding this login would stop its own work. Send the model''s SQL only after SET LOCAL ROLE, '
           'or over a login of its own. */'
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
           '/* If the role does not need one of these, take it out of allow_functions. */'
    FROM this WHERE policy -> 'allow_functions' <> '[]'
$$;

-- The labels of another database cannot be seen from here.
CREATE OR REPLACE FUNCTION copilot_guard._audit_databases(role regrole)
RETURNS TABLE (severity text, finding text, object text, steps text[])
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    WITH holder AS MATERIALIZED (SELECT * FROM copilot_guard._holders(role)),
    -- The other guarded roles keep CONNECT only where they seem to have work.
    working (database, id) AS MATERIALIZED (
        SELECT d.oid, g.id
        FROM pg_database d, (SELECT role::oid UNION SELECT g.role FROM copilot_guard.guarded_roles g) AS g (id)
        WHERE pg_has_role(g.id, 'pg_read_all_data', 'USAGE')
           OR EXISTS (SELECT FROM pg_shdepend s
                      WHERE s.dbid = d.oid AND s.refclassid = 'pg_authid'::regclass
                        AND pg_has_role(g.id, s.refobjid, 'USAGE'))
    )
    SELECT 'low', 'other_database: the role may connect to it, and this database''s restrictions do not apply there',
           quote_ident(d.datname),
           CASE WHEN (d.oid, $1::oid) IN (TABLE working)
                THEN ARRAY['/* The role has privileges there. Audit it there too, or revoke its CONNECT. */']
                ELSE array_agg(step) END
    FROM pg_database d,
         copilot_guard._grants(
             coalesce(d.datacl, acldefault('d', d.datdba)), d.datdba,
             concat_ws(', ', (SELECT copilot_guard._heirs(role)),
                       (SELECT string_agg(id::regrole::text, ', ' ORDER BY id) FROM working WHERE database = d.oid)),
             (SELECT copilot_guard._dependants(role)), 'DATABASE ' || quote_ident(d.datname)) g
    JOIN holder h ON h.holder = g.grantee,
         unnest(coalesce(h.leave,
                         g.fix || CASE h.holder WHEN 0 THEN (SELECT copilot_guard._leaving_heirs(role)) END)) AS step
    WHERE (SELECT rolcanlogin FROM pg_roles WHERE oid = role) AND d.datallowconn AND NOT d.datistemplate
      AND d.datname <> current_database() AND g.privilege = 'CONNECT' AND has_database_privilege(role, d.oid, 'CONNECT')
    GROUP BY d.oid, d.datname
$$;

CREATE OR REPLACE FUNCTION copilot_guard._audit_labels()
RETURNS TABLE (severity text, finding text, object text, fix text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT kind.severity, kind.finding, o.identity,
           '/* An owner chose this. If it is no longer wanted, remove the label, and audit again. */'
    FROM pg_seclabel l
    JOIN (VALUES ('pg_class', 'allowed', 'medium',
                  'released_column: it may be read even if it derives from a restricted column'),
                 ('pg_proc', 'trusted', 'medium', 'trusted_function: it may read restricted data'),
                 ('pg_proc', 'allowed', 'low',
                  'allowed_function: it may be called even if it is volatile or SECURITY DEFINER'))
         AS kind (catalog, label, severity, finding)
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
$$;

CREATE OR REPLACE FUNCTION copilot_guard._audit_classes(role regrole)
RETURNS TABLE (severity text, finding text, object text, fix text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    WITH treated (class, treatment) AS (
        SELECT key, value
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
    SELECT 'medium', 'open_class: the role reads the real values of this class', class,
           '/* An owner chose this. If it is no longer wanted, give the class another treatment, and audit again. */'
    FROM treated WHERE treatment = 'open'
    UNION ALL
    SELECT 'low', 'unused_class: the policy names it, but no label of this database does', class,
           '/* Correct its spelling in the policy or the labels, unless it is in use in another database. */'
    FROM treated t WHERE NOT EXISTS (SELECT FROM labelled l WHERE l.class = t.class)
    UNION ALL
    SELECT 'medium', 'free_mask: the role may filter and compute on the masked value, and take the result for real',
           column_path, format('%s, mask => %L);', call, mask)
    FROM replaced WHERE treatment = 'mask' AND mask_is_free
    UNION ALL
    SELECT 'medium', 'unresolved_mask: the column is hidden instead: ' || problem, column_path,
           '/* Nothing is exposed. Put back what the mask needs, or set another with restrict_column. */'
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
    WITH policy AS (SELECT policy FROM copilot_guard.guarded_roles g WHERE g.role = audit.role),
    listed (severity, finding, object, steps) AS (
        SELECT CASE w.privilege WHEN 'SUPERUSER' THEN 'critical' WHEN 'TEMPORARY' THEN 'low' ELSE 'high' END,
               format('write_privilege: only the guard keeps the role from using %s on this %s (via %s)', w.privilege,
                      replace(w.object_type, 'default privileges', 'kind of future object'), w.via),
               w.object, w.steps
        FROM copilot_guard._write_privileges(role) w WHERE (w.privilege, w.via) <> ('SUPERUSER', 'direct')
        UNION ALL SELECT severity, finding, object, ARRAY[fix] FROM copilot_guard._audit_role(role)
        UNION ALL SELECT * FROM copilot_guard._audit_databases(role)
        UNION ALL SELECT severity, finding, object, ARRAY[fix] FROM copilot_guard._audit_labels()
        UNION ALL SELECT severity, finding, object, ARRAY[fix] FROM copilot_guard._audit_classes(role)
        UNION ALL
        SELECT 'medium', 'nothing_restricted: no column, table or schema of this database is restricted',
               quote_ident(current_database()), ARRAY['/* copilot_guard.suggest_restrictions() lists likely ones. */']
        WHERE NOT EXISTS (SELECT FROM pg_seclabel WHERE provider = 'copilot_guard' AND label <> 'allowed'
                                                    AND classoid <> 'pg_proc'::regclass)
          AND NOT EXISTS (SELECT FROM policy WHERE policy -> 'readable' <> 'null')
        UNION ALL
        SELECT * FROM (SELECT * FROM copilot_guard._audit_relations(role)
                       UNION ALL SELECT * FROM copilot_guard._audit_row_security(role)
                       UNION ALL SELECT severity, finding, object, ARRAY[fix] FROM copilot_guard._audit_functions(role)
                       UNION ALL SELECT severity, finding, object, ARRAY[fix] FROM copilot_guard._audit_lists(role)
                       UNION ALL SELECT severity, finding, object, ARRAY[fix] FROM copilot_guard._audit_settings(role)
                      ) AS by_policy
        WHERE NOT EXISTS (SELECT FROM policy WHERE policy IS NULL)
    ),
    found AS (
        SELECT *, row_number() OVER (ORDER BY array_position(ARRAY['critical', 'high', 'medium', 'low'], severity),
                                              split_part(finding, ':', 1) COLLATE "C", object COLLATE "C",
                                              finding COLLATE "C") AS place
        FROM listed
    )
    SELECT severity, finding, object, fix
    FROM found LEFT JOIN copilot_guard._fixes(role, (SELECT jsonb_agg(steps ORDER BY place) FROM found)) USING (place)
    ORDER BY place
$$;

COMMENT ON FUNCTION copilot_guard.audit IS
    'what is exposed to the role in this database, with the SQL that ends it or advice';
