
-- What a role could do if the guard were gone. These functions read catalogs and change nothing.

-- Every membership, with the statement that ends it. Before 16 any member may SET ROLE, so the options default to true.
CREATE OR REPLACE FUNCTION copilot_guard._memberships()
RETURNS TABLE (member oid, granted oid, inherits boolean, may_set boolean, is_admin boolean, fix text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT m.member, m.roleid, coalesce((options ->> 'inherit_option')::boolean, true),
           coalesce((options ->> 'set_option')::boolean, true), m.admin_option,
           format('REVOKE %s FROM %s%s%s;', m.roleid::regrole, m.member::regrole,
                  -- 10 is the bootstrap superuser, in whose name every superuser grants and revokes.
                  CASE WHEN options ? 'set_option' AND m.grantor <> 10 THEN ' GRANTED BY ' || m.grantor::regrole END,
                  CASE WHEN m.admin_option THEN ' CASCADE' END)
    FROM pg_auth_members m, to_jsonb(m) AS options
    UNION ALL
    SELECT datdba, 'pg_database_owner'::regrole, true, false, false,
           format('ALTER DATABASE %I OWNER TO CURRENT_USER;', datname)
    FROM pg_database WHERE datname = current_database()
$$;

-- Everyone whose privileges the role can use: itself, PUBLIC (0), and the roles that it inherits from, can become or
-- can grant to itself. `leave` ends the role's own memberships that lead there, which touches no other member.
CREATE OR REPLACE FUNCTION copilot_guard._holders(role regrole)
RETURNS TABLE (holder oid, can_become boolean, via text, leave text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    WITH RECURSIVE membership AS (SELECT * FROM copilot_guard._memberships()),
    reached (holder, can_become, leave) AS (
        SELECT role::oid, true, NULL::text COLLATE "default"
        UNION
        SELECT m.granted, m.is_admin OR (r.can_become AND m.may_set), coalesce(r.leave, m.fix)
        FROM reached r JOIN membership m ON m.member = r.holder
        WHERE m.is_admin OR m.inherits OR (r.can_become AND m.may_set)
    )
    SELECT holder, bool_or(can_become), CASE WHEN holder = role THEN 'direct' ELSE holder::regrole::text END,
           string_agg(DISTINCT leave, ' ' ORDER BY leave)
    FROM reached GROUP BY holder
    UNION ALL
    SELECT 0, false, 'PUBLIC', NULL
$$;

-- Who is granted a privilege by name before PUBLIC loses it, so that no app does: every role but the losers and their
-- groups. A group that another login reaches only by SET ROLE needs it all the same.
CREATE OR REPLACE FUNCTION copilot_guard._heirs(VARIADIC losers regrole[]) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    WITH RECURSIVE losing (id) AS (
        SELECT unnest(losers)::oid
        UNION
        SELECT m.roleid FROM losing JOIN pg_auth_members m ON m.member = id
    )
    SELECT string_agg(quote_ident(r.rolname), ', ' ORDER BY r.rolname)
    FROM pg_roles r
    WHERE NOT r.rolsuper AND r.rolname !~ '^pg_' AND r.oid <> ALL (losers::oid[])
      AND (r.oid NOT IN (TABLE losing)
           OR EXISTS (SELECT FROM pg_roles login
                      WHERE login.rolcanlogin AND login.oid NOT IN (TABLE losing)
                        AND pg_has_role(login.oid, r.oid, 'MEMBER') AND NOT pg_has_role(login.oid, r.oid, 'USAGE')))
$$;

-- The entries of an ACL but the owner's, each with the statement that removes it. `target` is what follows ON.
CREATE OR REPLACE FUNCTION copilot_guard._grants(
    acl aclitem[], owner oid, heirs text, target text, column_name name DEFAULT NULL)
RETURNS TABLE (grantee oid, privilege text, fix text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT a.grantee, a.privilege_type,
           CASE WHEN a.grantee = 0 AND heirs IS NOT NULL THEN format('GRANT %s TO %s; ', what, heirs) ELSE '' END ||
           -- Only its grantor can take a grant back, and there is no way back from SET ROLE to a guarded one.
           CASE WHEN a.grantor = owner THEN revocation
                WHEN EXISTS (SELECT FROM pg_shseclabel WHERE provider = 'copilot_guard' AND objoid = a.grantor
                                                         AND classoid = 'pg_authid'::regclass)
                THEN format('REVOKE GRANT OPTION FOR %s FROM %s CASCADE;', what, a.grantor::regrole)
                ELSE format('SET ROLE %s; %s RESET ROLE;', a.grantor::regrole, revocation) END
    FROM aclexplode(acl) a,
         concat(a.privilege_type, ' (' || quote_ident(column_name) || ')', ' ON ', target) AS what,
         format('REVOKE %s FROM %s%s;', what, CASE a.grantee WHEN 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END,
                CASE WHEN a.is_grantable THEN ' CASCADE' END) AS revocation
    WHERE a.grantee <> owner
$$;

CREATE OR REPLACE FUNCTION copilot_guard._write_grants(role regrole)
RETURNS TABLE (object_type text, object text, privilege text, holder oid, fix text)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    -- No guarded role has a use for the right to write.
    heirs CONSTANT text :=
        copilot_guard._heirs(VARIADIC role || ARRAY(SELECT g.role FROM copilot_guard.guarded_roles g));
BEGIN
    RETURN QUERY
    WITH securable (class, id, column_number, column_name, keyword, acl, owner, harmless) AS (
        SELECT c.tableoid, c.oid, 0, NULL::name, CASE c.relkind WHEN 'S' THEN 'SEQUENCE' ELSE 'TABLE' END, c.relacl,
               c.relowner, 'SELECT'
        FROM pg_class c
        WHERE c.relpersistence <> 't' AND c.oid <> 'pg_settings'::regclass  -- updating it is SET
        UNION ALL
        SELECT c.tableoid, c.oid, a.attnum, a.attname, 'TABLE', a.attacl, c.relowner, 'SELECT'
        FROM pg_attribute a JOIN pg_class c ON c.oid = a.attrelid
        WHERE c.relpersistence <> 't' AND NOT a.attisdropped
        UNION ALL
        SELECT tableoid, oid, 0, NULL, 'SCHEMA', nspacl, nspowner, 'USAGE' FROM pg_namespace
        UNION ALL
        SELECT tableoid, oid, 0, NULL, 'DATABASE', coalesce(datacl, acldefault('d', datdba)), datdba, 'CONNECT'
        FROM pg_database WHERE datname = current_database()
        UNION ALL
        SELECT tableoid, oid, 0, NULL, 'TABLESPACE', spcacl, spcowner, '' FROM pg_tablespace
        UNION ALL
        SELECT tableoid, oid, 0, NULL, 'FOREIGN DATA WRAPPER', fdwacl, fdwowner, '' FROM pg_foreign_data_wrapper
        UNION ALL
        SELECT tableoid, oid, 0, NULL, 'FOREIGN SERVER', srvacl, srvowner, '' FROM pg_foreign_server
        UNION ALL
        SELECT 'pg_largeobject'::regclass, oid, 0, NULL, 'LARGE OBJECT', lomacl, lomowner, 'SELECT'
        FROM pg_largeobject_metadata
        UNION ALL
        SELECT tableoid, oid, 0, NULL, 'ROUTINE', coalesce(proacl, acldefault('f', proowner)), proowner, ''
        FROM pg_proc p
        WHERE prosecdef AND prorettype <> 'event_trigger'::regtype
           -- The built-ins that the server keeps from PUBLIC because they change something, such as lo_export.
           OR pronamespace = 'pg_catalog'::regnamespace AND provolatile = 'v'
              AND proname !~ '^pg_(ls_|read_|get_|show_|stat_file|stat_have|current_|hba_|ident_)'
              AND EXISTS (SELECT FROM pg_init_privs i WHERE (i.classoid, i.objoid) = (p.tableoid, p.oid))
    )
    SELECT CASE WHEN s.column_name IS NULL THEN o.type ELSE 'column' END,
           concat(o.identity, '.' || quote_ident(s.column_name)) COLLATE "default", g.privilege, g.grantee,
           g.fix COLLATE "default"
    FROM securable s, copilot_guard._identify(s.class, s.id, 0) o,
         copilot_guard._grants(s.acl, s.owner, heirs, s.keyword || ' ' || o.identity, s.column_name) g
    WHERE cardinality(s.acl) > 0 AND o.identity IS NOT NULL AND g.privilege <> s.harmless;

    RETURN QUERY
    SELECT 'default privileges', format('%s created by %s%s', lower(kind), d.defaclrole::regrole, lower_scope),
           a.privilege_type, a.grantee,
           concat(CASE WHEN a.grantee = 0 THEN command || ' GRANT ' || what || ' TO ' || heirs || '; ' END,
                  format('%s REVOKE %s FROM %s;', command, what,
                         CASE a.grantee WHEN 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END))
    FROM pg_default_acl d
    JOIN (VALUES ('r', 'TABLES', 'SELECT'), ('S', 'SEQUENCES', 'SELECT'), ('n', 'SCHEMAS', 'USAGE'),
                 ('L', 'LARGE OBJECTS', 'SELECT')) AS kinds (code, kind, harmless) ON code = d.defaclobjtype::text,
         aclexplode(d.defaclacl) a,
         concat('ALTER DEFAULT PRIVILEGES FOR ROLE ', d.defaclrole::regrole,
                ' IN SCHEMA ' || nullif(d.defaclnamespace, 0)::regnamespace) AS command,
         concat(a.privilege_type, ' ON ', kind) AS what,
         concat(' in schema ' || nullif(d.defaclnamespace, 0)::regnamespace) AS lower_scope
    WHERE a.grantee <> d.defaclrole AND a.privilege_type <> harmless;

    IF to_regclass('pg_catalog.pg_parameter_acl') IS NOT NULL THEN
        RETURN QUERY
        SELECT 'parameter', p.parname COLLATE "default", g.privilege, g.grantee, g.fix COLLATE "default"
        FROM pg_parameter_acl p, copilot_guard._grants(p.paracl, 10, heirs, 'PARAMETER ' || quote_ident(p.parname)) g
        WHERE g.privilege = 'ALTER SYSTEM';
    END IF;
END
$$;

CREATE OR REPLACE FUNCTION copilot_guard._owned_by(owner oid)
RETURNS TABLE (object_type text, object text, fix text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    WITH owned (class, id) AS (
        SELECT classid, objid FROM pg_shdepend
        WHERE deptype = 'o' AND refobjid = owner
          AND dbid IN (0, (SELECT oid FROM pg_database WHERE datname = current_database()))
        -- pg_shdepend leaves out what predefined roles own.
        UNION
        SELECT tableoid, oid FROM pg_namespace WHERE nspowner = owner AND nspname !~ '^pg_'
        UNION
        SELECT tableoid, oid FROM pg_class
        WHERE relowner = owner AND relkind IN ('r', 'p', 'v', 'm', 'f', 'S') AND oid >= 16384
    )
    SELECT o.type, o.identity,
           -- A function must not go on to run with the rights of its new owner.
           concat((SELECT format('ALTER ROUTINE %s SECURITY INVOKER; ', o.identity)
                   FROM pg_proc p WHERE (p.tableoid, p.oid) = (class, id) AND p.prosecdef),
                  CASE o.type
                      WHEN 'extension' THEN format('REASSIGN OWNED BY %s TO CURRENT_USER;', owner::regrole)
                      ELSE format('ALTER %s %s OWNER TO CURRENT_USER;',
                                  upper(replace(replace(o.type, '-', ' '), 'statistics object', 'statistics')),
                                  o.identity)
                  END)
    FROM (SELECT CASE class WHEN 'pg_largeobject_metadata'::regclass THEN 'pg_largeobject'::regclass ELSE class END, id
          FROM owned) AS addressed (class, id),
         copilot_guard._identify(class, id, 0) o
    WHERE o.type NOT IN ('default acl', 'user mapping') AND o.identity !~ '^pg_temp(_[0-9]+)?[.]'
      -- A column's own sequence changes hands with its table.
      AND NOT (o.type = 'sequence' AND EXISTS (SELECT FROM pg_depend d WHERE (d.classid, d.objid) = (class, id)
                                                 AND d.refclassid = class AND d.deptype IN ('a', 'i')))
$$;

CREATE OR REPLACE FUNCTION copilot_guard.check_write_privileges(role regrole)
RETURNS TABLE (object_type text, object text, privilege text, via text, fix text)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM pg_roles WHERE oid = role) THEN
        RAISE undefined_object USING MESSAGE = format('role %s does not exist', coalesce(role::text, 'NULL'));
    END IF;

    RETURN QUERY
    WITH holder AS (SELECT * FROM copilot_guard._holders(role)),
    membership AS (SELECT * FROM copilot_guard._memberships()),
    held (object_type, object, privilege, holder, fix) AS (
        SELECT * FROM copilot_guard._write_grants(role)
        UNION ALL
        SELECT o.object_type, o.object, 'OWNER', h.holder, o.fix FROM holder h, copilot_guard._owned_by(h.holder) o
        UNION ALL
        -- Attributes are not inherited, so they count only in a role that it can become.
        SELECT 'role', r.oid::regrole::text, attribute, r.oid, format('ALTER ROLE %s NO%s;', r.oid::regrole, attribute)
        FROM holder h JOIN pg_roles r ON r.oid = h.holder,
             LATERAL (VALUES ('SUPERUSER', r.rolsuper), ('CREATEROLE', r.rolcreaterole), ('CREATEDB', r.rolcreatedb),
                             ('REPLICATION', r.rolreplication), ('BYPASSRLS', r.rolbypassrls)) AS a (attribute, is_set)
        WHERE h.can_become AND is_set
        UNION ALL
        SELECT 'role', m.granted::regrole::text, 'ADMIN', m.member, m.fix FROM membership m WHERE m.is_admin
        UNION ALL
        SELECT 'role', m.granted::regrole::text, 'MEMBER', m.member, m.fix
        FROM membership m JOIN holder h ON h.holder = m.member
        WHERE (m.inherits OR m.is_admin OR (m.may_set AND h.can_become))
          AND m.granted::regrole::text IN ('pg_write_all_data', 'pg_write_server_files', 'pg_execute_server_program',
                                           'pg_maintain', 'pg_checkpoint', 'pg_create_subscription',
                                           'pg_signal_backend', 'pg_signal_autovacuum_worker')
    )
    SELECT w.object_type, w.object, w.privilege, h.via,
           coalesce(helper.fix, h.leave, string_agg(DISTINCT w.fix, ' ' ORDER BY w.fix))
    FROM held w JOIN holder h USING (holder)
    LEFT JOIN copilot_guard._policy_helpers(role) helper ON (helper.object, 'EXECUTE') = (w.object, w.privilege)
    WHERE helper.object IS NULL OR helper.fix IS NOT NULL
    GROUP BY w.object_type, w.object, w.privilege, h.via, h.leave, helper.fix
    ORDER BY w.object_type COLLATE "C", w.object COLLATE "C", w.privilege, h.via COLLATE "C";
END
$$;

COMMENT ON FUNCTION copilot_guard.check_write_privileges IS
    'every way the role could write in this database if the guard were gone, with the SQL that ends it';
