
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
RETURNS TABLE (holder oid, can_become boolean, via text, leave text[])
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
           array_agg(DISTINCT leave ORDER BY leave) FILTER (WHERE leave IS NOT NULL)
    FROM reached GROUP BY holder
    UNION ALL
    SELECT 0, false, 'PUBLIC', NULL
$$;

-- Who is granted a privilege by name before PUBLIC loses it, so that no app does: every role but this one, the guarded
-- ones and their groups. A group needs it all the same if it is a login, or another one reaches it only by SET ROLE.
CREATE OR REPLACE FUNCTION copilot_guard._heir_roles(role regrole) RETURNS SETOF oid
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    WITH RECURSIVE loser (id) AS (SELECT role::oid UNION SELECT g.role FROM copilot_guard.guarded_roles g),
    losing (id) AS (
        TABLE loser
        UNION
        SELECT m.roleid FROM losing JOIN pg_auth_members m ON m.member = id
    )
    SELECT r.oid FROM pg_roles r
    WHERE NOT r.rolsuper AND r.rolname !~ '^pg_' AND r.oid NOT IN (TABLE loser)
      AND (r.oid NOT IN (TABLE losing) OR r.rolcanlogin
           OR EXISTS (SELECT FROM pg_roles login
                      WHERE login.rolcanlogin AND login.oid NOT IN (TABLE losing)
                        AND pg_has_role(login.oid, r.oid, 'MEMBER') AND NOT pg_has_role(login.oid, r.oid, 'USAGE')))
$$;

CREATE OR REPLACE FUNCTION copilot_guard._heirs(role regrole) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT string_agg(heir::regrole::text, ', ' ORDER BY heir::regrole::text COLLATE "C")
    FROM copilot_guard._heir_roles(role) AS heir
$$;

-- The role would get back through such a group what PUBLIC loses, so it leaves the group as well.
CREATE OR REPLACE FUNCTION copilot_guard._leaving_heirs(role regrole) RETURNS text[]
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT ARRAY(SELECT unnest(leave) FROM copilot_guard._holders(role)
                 WHERE holder IN (SELECT copilot_guard._heir_roles(role)))
$$;

-- Who is granted a privilege by name before the role loses it: the apps' logins that inherit from it.
CREATE OR REPLACE FUNCTION copilot_guard._dependants(role regrole) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT string_agg(quote_ident(rolname), ', ' ORDER BY rolname) FROM pg_roles
    WHERE rolcanlogin AND NOT rolsuper AND oid <> role AND pg_has_role(oid, role, 'USAGE')
      AND oid NOT IN (SELECT g.role FROM copilot_guard.guarded_roles g)
$$;

-- The entries of an ACL but the owner's, each with the SQL that removes it. `target` is what follows ON.
CREATE OR REPLACE FUNCTION copilot_guard._grants(
    acl aclitem[], owner oid, heirs text, dependants text, target text, column_name name DEFAULT NULL)
RETURNS TABLE (grantee oid, privilege text, fix text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT a.grantee, a.privilege_type,
           concat('GRANT ' || what || ' TO ' || nullif(keepers, '') || '; ',
                  -- Only its grantor can take a grant back, and there is no way back from SET ROLE to a guarded one.
                  CASE WHEN a.grantor = owner THEN revocation
                       WHEN a.grantor IN (SELECT role FROM copilot_guard.guarded_roles)
                       THEN format('REVOKE GRANT OPTION FOR %s FROM %s CASCADE;', what, a.grantor::regrole)
                       ELSE format('SET ROLE %s; %s RESET ROLE;', a.grantor::regrole, revocation) END)
    FROM aclexplode(acl) a,
         concat(a.privilege_type, ' (' || quote_ident(column_name) || ')', ' ON ', target) AS what,
         format('REVOKE %s FROM %s%s;', what, CASE a.grantee WHEN 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END,
                CASE WHEN a.is_grantable THEN ' CASCADE' END) AS revocation,
         concat_ws(', ', CASE a.grantee WHEN 0 THEN heirs ELSE dependants END,
                   (SELECT string_agg(passed.grantee::regrole::text, ', ') FROM aclexplode(acl) passed
                    WHERE a.is_grantable AND (passed.grantor, passed.privilege_type) = (a.grantee, a.privilege_type)
                      AND CASE passed.grantee WHEN 0 THEN false
                                              ELSE NOT pg_has_role(a.grantee, passed.grantee, 'MEMBER') END
                      AND passed.grantee NOT IN (SELECT role FROM copilot_guard.guarded_roles))) AS keepers
    WHERE a.grantee <> owner
$$;

CREATE OR REPLACE FUNCTION copilot_guard._write_grants(role regrole)
RETURNS TABLE (object_type text, object text, privilege text, holder oid, fix text)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    heirs CONSTANT text := copilot_guard._heirs(role);
    dependants CONSTANT text := copilot_guard._dependants(role);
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
    ),
    granted AS MATERIALIZED (
        SELECT * FROM securable
        WHERE cardinality(acl) > 0
          AND (SELECT bool_or(a.grantee <> owner AND a.privilege_type <> harmless) FROM aclexplode(acl) a)
    )
    SELECT CASE WHEN s.column_name IS NULL THEN o.type ELSE 'column' END,
           concat(o.identity, '.' || quote_ident(s.column_name)) COLLATE "default", g.privilege, g.grantee,
           g.fix COLLATE "default"
    FROM granted s, copilot_guard._identify(s.class, s.id, 0) o,
         copilot_guard._grants(s.acl, s.owner, heirs, dependants, s.keyword || ' ' || o.identity, s.column_name) g
    WHERE o.identity IS NOT NULL AND g.privilege <> s.harmless;

    RETURN QUERY
    SELECT 'default privileges', format('%s created by %s%s', lower(kind), d.defaclrole::regrole, lower_scope),
           a.privilege_type, a.grantee,
           concat(command || ' GRANT ' || what || ' TO '
                          || CASE a.grantee WHEN 0 THEN heirs ELSE dependants END || '; ',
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
        FROM pg_parameter_acl p,
             copilot_guard._grants(p.paracl, 10, heirs, dependants, 'PARAMETER ' || quote_ident(p.parname)) g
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
           CASE WHEN o.type = 'extension' THEN '/* Drop the extension, and create it again as another role. */'
                WHEN EXISTS (SELECT FROM pg_proc p WHERE (p.tableoid, p.oid) = (class, id) AND p.prosecdef)
                THEN '/* It runs with its owner''s rights. Give it to a role that has just the rights it needs. */'
                WHEN class = 'pg_class'::regclass AND id IN (
                    SELECT v.view FROM copilot_guard._view_sources() v JOIN pg_class c ON c.oid = v.source
                    WHERE v.reader = owner
                      AND (c.relrowsecurity OR c.relkind = 'f' OR NOT has_table_privilege(owner, c.oid, 'SELECT')))
                THEN '/* It reads with its owner''s rights, and would show more with a superuser''s. Give it to a '
                     'role that has just the rights it needs. */'
                ELSE format('ALTER %s %s OWNER TO CURRENT_USER;',
                            upper(replace(replace(o.type, '-', ' '), 'statistics object', 'statistics')), o.identity)
           END
    FROM (SELECT CASE class WHEN 'pg_largeobject_metadata'::regclass THEN 'pg_largeobject'::regclass ELSE class END, id
          FROM owned) AS addressed (class, id),
         copilot_guard._identify(class, id, 0) o
    WHERE o.type NOT IN ('default acl', 'user mapping') AND o.identity !~ '^pg_temp(_[0-9]+)?[.]'
      -- A column's own sequence changes hands with its table.
      AND NOT (o.type = 'sequence' AND EXISTS (SELECT FROM pg_depend d WHERE (d.classid, d.objid) = (class, id)
                                                 AND d.refclassid = class AND d.deptype IN ('a', 'i')))
$$;
