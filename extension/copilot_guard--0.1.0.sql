\echo Use "CREATE EXTENSION copilot_guard" to load this file. \quit

-- Whoever owns the schema could replace what an administrator later calls in it.
DO $$
BEGIN
    IF NOT (SELECT r.rolsuper FROM pg_catalog.pg_namespace n JOIN pg_catalog.pg_roles r ON r.oid = n.nspowner
            WHERE n.nspname = 'copilot_guard') THEN
        RAISE EXCEPTION 'schema "copilot_guard" must be owned by a superuser';
    END IF;
END
$$;

GRANT USAGE ON SCHEMA copilot_guard TO PUBLIC;

-- Policy lives in security labels. These functions are sugar over them, and run with the caller's own rights.

CREATE FUNCTION copilot_guard.effective_policy(label text) RETURNS jsonb
    LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'copilot_guard_effective_policy';

CREATE FUNCTION copilot_guard.merge_policy(label text, changes jsonb) RETURNS text
    LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'copilot_guard_merge_policy';

CREATE VIEW copilot_guard.guarded_roles AS
    SELECT objoid::pg_catalog.regrole AS role, copilot_guard.effective_policy(label) AS policy
    FROM pg_catalog.pg_shseclabel
    WHERE provider = 'copilot_guard' AND classoid = 'pg_catalog.pg_authid'::pg_catalog.regclass;
COMMENT ON VIEW copilot_guard.guarded_roles IS 'Each guarded role of the cluster with its policy, defaults included.';

CREATE VIEW copilot_guard.labels AS
    SELECT objtype AS object_type,
           (pg_catalog.pg_identify_object(classoid, objoid, objsubid)).identity AS object,
           label
    FROM pg_catalog.pg_seclabels
    WHERE provider = 'copilot_guard';
COMMENT ON VIEW copilot_guard.labels IS 'The labels of this database, and those of the roles.';

GRANT SELECT ON copilot_guard.guarded_roles, copilot_guard.labels TO PUBLIC;

-- Adds the library to a role's session_preload_libraries, or takes it out, wherever a setting would decide that list.
-- The library refuses to load from there, so the role cannot log in to a server that has not preloaded it.
CREATE FUNCTION copilot_guard.require_library(role regrole, required boolean) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    scope record;
    libraries text[];
    target text;
BEGIN
    FOR scope IN
        WITH stored AS (
            SELECT s.setrole, s.setdatabase, substr(entry, length('session_preload_libraries=') + 1) AS value
            FROM pg_db_role_setting s, unnest(s.setconfig) AS entry
            WHERE s.setrole IN (0, require_library.role::oid) AND starts_with(entry, 'session_preload_libraries=')
        ), places AS (
            -- A setting for the role outranks one for a database, whose libraries then need a place of their own.
            SELECT setdatabase FROM stored
            WHERE setrole <> 0 OR NOT EXISTS (SELECT FROM stored WHERE setrole <> 0 AND setdatabase = 0)
            UNION SELECT 0
        ), configured AS (
            SELECT setting FROM pg_file_settings WHERE name = 'session_preload_libraries' AND applied
            UNION ALL
            SELECT reset_val FROM pg_settings WHERE name = 'session_preload_libraries' AND source = 'command line'
        )
        SELECT (SELECT datname FROM pg_database WHERE oid = p.setdatabase) AS database,
               (SELECT value FROM stored WHERE setrole <> 0 AND setdatabase = p.setdatabase) AS own,
               coalesce((SELECT value FROM stored WHERE setrole = 0 AND setdatabase IN (0, p.setdatabase)
                         ORDER BY setdatabase DESC LIMIT 1),
                        (SELECT max(setting) FROM configured), '') AS inherited
        FROM places p
    LOOP
        libraries := array_remove(copilot_guard.library_list(coalesce(scope.own, scope.inherited)), 'copilot_guard');
        target := role::text || coalesce(' IN DATABASE ' || quote_ident(scope.database), '');
        IF required THEN
            libraries := libraries || 'copilot_guard'::text;
        ELSIF libraries = array_remove(copilot_guard.library_list(scope.inherited), 'copilot_guard') THEN
            EXECUTE format('ALTER ROLE %s RESET session_preload_libraries', target);
            CONTINUE;
        END IF;
        EXECUTE format('ALTER ROLE %s SET session_preload_libraries = %s', target,
                       coalesce((SELECT string_agg(quote_literal(name), ', ') FROM unnest(libraries) AS name), ''''''));
    END LOOP;
END
$$;

CREATE FUNCTION copilot_guard.library_list(setting text) RETURNS text[]
LANGUAGE sql IMMUTABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT coalesce(array_agg(name) FILTER (WHERE name <> ''), '{}')
    FROM regexp_matches(setting, '"((?:[^"]|"")*)"|([^,"\s][^,]*)', 'g') AS part,
         coalesce(replace(part[1], '""', '"'), rtrim(part[2])) AS name
$$;

CREATE FUNCTION copilot_guard.guard_role(role regrole, policy jsonb DEFAULT '{}') RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    stored text;
BEGIN
    IF role IS NULL OR policy IS NULL THEN
        RAISE EXCEPTION 'copilot_guard: the role and the policy must not be null' USING ERRCODE = 'null_value_not_allowed';
    END IF;
    -- Two calls at once would otherwise each merge into the old policy, and one change would be lost.
    LOCK pg_shseclabel IN SHARE ROW EXCLUSIVE MODE;
    SELECT label INTO stored FROM pg_shseclabel
    WHERE provider = 'copilot_guard' AND classoid = 'pg_authid'::regclass AND objoid = role;
    EXECUTE format('SECURITY LABEL FOR copilot_guard ON ROLE %s IS %L', role,
                   copilot_guard.merge_policy(coalesce(stored, '{}'), policy));
    PERFORM copilot_guard.require_library(role, true);
END
$$;
COMMENT ON FUNCTION copilot_guard.guard_role IS 'Guards a role, or merges keys into its policy.';

CREATE FUNCTION copilot_guard.unguard_role(role regrole) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF role IS NULL THEN
        RAISE EXCEPTION 'copilot_guard: the role must not be null' USING ERRCODE = 'null_value_not_allowed';
    END IF;
    EXECUTE format('SECURITY LABEL FOR copilot_guard ON ROLE %s IS NULL', role);
    PERFORM copilot_guard.require_library(role, false);
END
$$;
COMMENT ON FUNCTION copilot_guard.unguard_role IS 'Removes a role''s guard and its policy.';

CREATE FUNCTION copilot_guard.label_column(relation regclass, column_name name, label text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF relation IS NULL OR column_name IS NULL THEN
        RAISE EXCEPTION 'copilot_guard: the relation and the column must not be null' USING ERRCODE = 'null_value_not_allowed';
    END IF;
    EXECUTE format('SECURITY LABEL FOR copilot_guard ON COLUMN %s.%I IS %L', relation, column_name, label);
END
$$;

CREATE FUNCTION copilot_guard.restrict_column(relation regclass, column_name name) RETURNS void
    LANGUAGE sql BEGIN ATOMIC SELECT copilot_guard.label_column(relation, column_name, 'restricted'); END;
COMMENT ON FUNCTION copilot_guard.restrict_column IS 'Keeps guarded roles from using a column, or anything derived from it.';

CREATE FUNCTION copilot_guard.unrestrict_column(relation regclass, column_name name) RETURNS void
    LANGUAGE sql BEGIN ATOMIC SELECT copilot_guard.label_column(relation, column_name, NULL); END;
COMMENT ON FUNCTION copilot_guard.unrestrict_column IS 'Removes a column''s label.';

REVOKE ALL ON FUNCTION copilot_guard.merge_policy, copilot_guard.require_library, copilot_guard.library_list,
    copilot_guard.guard_role, copilot_guard.unguard_role, copilot_guard.restrict_column, copilot_guard.unrestrict_column,
    copilot_guard.label_column
    FROM PUBLIC;

CREATE FUNCTION copilot_guard.admit(kind text, OUT admitted boolean, OUT retry_after_ms integer)
    LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'copilot_guard_admit';
COMMENT ON FUNCTION copilot_guard.admit IS 'Takes one ''question'' or ''llm_call'' from its rate limit.';

-- The library reads the first column directly, whatever the session's grants.
CREATE TABLE copilot_guard.canaries (value text PRIMARY KEY);
COMMENT ON TABLE copilot_guard.canaries IS 'Values that must never reach a guarded role.';
SELECT pg_catalog.pg_extension_config_dump('copilot_guard.canaries', '');

CREATE FUNCTION copilot_guard.canaries_changed() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'copilot_guard_canaries_changed';

-- Row triggers, and ALWAYS, so that a restore and logical replication fire them too.
CREATE TRIGGER changed AFTER INSERT OR UPDATE OR DELETE ON copilot_guard.canaries
    FOR EACH ROW EXECUTE FUNCTION copilot_guard.canaries_changed();
CREATE TRIGGER emptied AFTER TRUNCATE ON copilot_guard.canaries
    FOR EACH STATEMENT EXECUTE FUNCTION copilot_guard.canaries_changed();
ALTER TABLE copilot_guard.canaries ENABLE ALWAYS TRIGGER changed, ENABLE ALWAYS TRIGGER emptied;

CREATE FUNCTION copilot_guard.fold_canary(value text) RETURNS text
    LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'copilot_guard_fold_canary';

CREATE FUNCTION copilot_guard.add_canary(value text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF value IS NULL OR length(value) > 500 OR length(copilot_guard.fold_canary(value)) < 4 THEN
        RAISE EXCEPTION 'copilot_guard: a canary needs at least 4 letters or digits, and at most 500 characters'
            USING ERRCODE = 'invalid_parameter_value',
                  HINT = 'Matching ignores case and punctuation, so pick a value that no honest result holds.';
    END IF;
    INSERT INTO copilot_guard.canaries VALUES (add_canary.value) ON CONFLICT DO NOTHING;
END
$$;
COMMENT ON FUNCTION copilot_guard.add_canary IS 'Refuses any result or error that holds this value.';

CREATE FUNCTION copilot_guard.remove_canary(value text) RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    DELETE FROM copilot_guard.canaries c
    WHERE copilot_guard.fold_canary(c.value) = copilot_guard.fold_canary(remove_canary.value);
    RETURN FOUND;
END
$$;
COMMENT ON FUNCTION copilot_guard.remove_canary IS 'Removes a canary, and says whether there was one.';

REVOKE ALL ON FUNCTION copilot_guard.canaries_changed, copilot_guard.fold_canary, copilot_guard.add_canary,
    copilot_guard.remove_canary FROM PUBLIC;

-- quote_ident, because a cast to regrole would fold a mixed-case name.
CREATE FUNCTION copilot_guard.check_query(sql text, role regrole DEFAULT pg_catalog.quote_ident(CURRENT_USER)::regrole)
    RETURNS jsonb LANGUAGE c VOLATILE STRICT AS 'MODULE_PATHNAME', 'copilot_guard_check_query';
COMMENT ON FUNCTION copilot_guard.check_query IS 'What the guard would do with this SQL, and what it reads. Runs nothing.';

CREATE FUNCTION copilot_guard.column_lineage(relation regclass, role regrole)
    RETURNS TABLE (column_name name, restricted boolean, released boolean, restricted_by text[], sources text[],
                   filtered_by text[])
    LANGUAGE c STABLE STRICT ROWS 20 AS 'MODULE_PATHNAME', 'copilot_guard_column_lineage';
COMMENT ON FUNCTION copilot_guard.column_lineage IS 'Where each column of a relation comes from, and what restricts it.';
REVOKE ALL ON FUNCTION copilot_guard.column_lineage FROM PUBLIC;

CREATE FUNCTION copilot_guard.function_refusal(function regprocedure, role regrole) RETURNS text
    LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'copilot_guard_function_refusal';
COMMENT ON FUNCTION copilot_guard.function_refusal IS 'Why the role may not call a function, or null if it may.';
REVOKE ALL ON FUNCTION copilot_guard.function_refusal FROM PUBLIC;

-- The event store. Its functions are VOLATILE, which also keeps guarded roles from calling them.

CREATE FUNCTION copilot_guard.read_events(since timestamptz DEFAULT NULL)
RETURNS TABLE (seq bigint, "time" timestamptz, action text, rule text, severity text, role text, end_user text,
               database text, application_name text, client_addr text, pid integer, object text, statement text,
               lost bigint, hash text)
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'copilot_guard_read_events';

CREATE FUNCTION copilot_guard.verify_events(OUT ok boolean, OUT events bigint, OUT head text, OUT problem text)
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'copilot_guard_verify_events';

CREATE FUNCTION copilot_guard.event_store_status(OUT worker_pid integer, OUT queued_bytes bigint,
                                                 OUT unrecorded_lost bigint, OUT problem text)
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'copilot_guard_event_store_status';

CREATE VIEW copilot_guard.events AS SELECT * FROM copilot_guard.read_events();

CREATE VIEW copilot_guard.stats AS
SELECT role, rule, action, count(*) FILTER (WHERE lost IS NULL) AS events, coalesce(sum(lost), 0)::bigint AS lost,
       min("time") AS first_time, max("time") AS last_time
FROM (SELECT role, rule, action, lost, "time" FROM copilot_guard.read_events()
      UNION ALL
      SELECT NULL, 'events_lost', 'noticed', unrecorded_lost, NULL
      FROM copilot_guard.event_store_status() WHERE unrecorded_lost > 0) AS stored_or_lost
GROUP BY role, rule, action;

COMMENT ON VIEW copilot_guard.events IS 'the stored events of the whole server, oldest first';
COMMENT ON VIEW copilot_guard.stats IS 'the stored and the lost events, counted by role, rule and action';
COMMENT ON FUNCTION copilot_guard.read_events IS 'the stored events from a time on, without reading older files';
COMMENT ON FUNCTION copilot_guard.verify_events IS 'checks the hash chain of the stored events';
COMMENT ON FUNCTION copilot_guard.event_store_status IS 'whether events are reaching the disk';

REVOKE ALL ON FUNCTION copilot_guard.read_events, copilot_guard.verify_events, copilot_guard.event_store_status
    FROM PUBLIC;
REVOKE ALL ON copilot_guard.events, copilot_guard.stats FROM PUBLIC;
GRANT EXECUTE ON FUNCTION copilot_guard.read_events, copilot_guard.verify_events, copilot_guard.event_store_status
    TO pg_monitor;
GRANT SELECT ON copilot_guard.events, copilot_guard.stats TO pg_monitor;

-- What a role could do if the guard were gone. These functions read catalogs and change nothing.

-- Every membership, with the statement that ends it. Before 16 any member may SET ROLE, so the options default to true.
CREATE FUNCTION copilot_guard._memberships()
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
CREATE FUNCTION copilot_guard._holders(role regrole)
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

-- The entries of an ACL but the owner's, each with the statement that removes it. `target` is what follows ON.
CREATE FUNCTION copilot_guard._grants(acl aclitem[], owner oid, target text, column_name name DEFAULT NULL)
RETURNS TABLE (grantee oid, privilege text, fix text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT a.grantee, a.privilege_type,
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

CREATE FUNCTION copilot_guard._write_grants()
RETURNS TABLE (object_type text, object text, privilege text, holder oid, fix text)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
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
    FROM securable s, pg_identify_object(s.class, s.id, 0) o,
         copilot_guard._grants(s.acl, s.owner, s.keyword || ' ' || o.identity, s.column_name) g
    WHERE cardinality(s.acl) > 0 AND g.privilege <> s.harmless;

    RETURN QUERY
    SELECT 'default privileges', format('%s created by %s%s', lower(kind), d.defaclrole::regrole, lower_scope),
           a.privilege_type, a.grantee,
           format('ALTER DEFAULT PRIVILEGES FOR ROLE %s%s REVOKE %s ON %s FROM %s;', d.defaclrole::regrole, scope,
                  a.privilege_type, kind, CASE a.grantee WHEN 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END)
    FROM pg_default_acl d
    JOIN (VALUES ('r', 'TABLES', 'SELECT'), ('S', 'SEQUENCES', 'SELECT'), ('n', 'SCHEMAS', 'USAGE'),
                 ('L', 'LARGE OBJECTS', 'SELECT')) AS kinds (code, kind, harmless) ON code = d.defaclobjtype::text,
         aclexplode(d.defaclacl) a,
         concat(' IN SCHEMA ' || nullif(d.defaclnamespace, 0)::regnamespace) AS scope,
         concat(' in schema ' || nullif(d.defaclnamespace, 0)::regnamespace) AS lower_scope
    WHERE a.grantee <> d.defaclrole AND a.privilege_type <> harmless;

    IF to_regclass('pg_catalog.pg_parameter_acl') IS NOT NULL THEN
        RETURN QUERY
        SELECT 'parameter', p.parname COLLATE "default", g.privilege, g.grantee, g.fix COLLATE "default"
        FROM pg_parameter_acl p, copilot_guard._grants(p.paracl, 10, 'PARAMETER ' || quote_ident(p.parname)) g
        WHERE g.privilege = 'ALTER SYSTEM';
    END IF;
END
$$;

CREATE FUNCTION copilot_guard._owned_by(owner oid)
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
         pg_identify_object(class, id, 0) o
    WHERE o.type NOT IN ('default acl', 'user mapping') AND coalesce(o.schema, '') !~ '^pg_temp'
      -- A column's own sequence changes hands with its table.
      AND NOT (o.type = 'sequence' AND EXISTS (SELECT FROM pg_depend d WHERE (d.classid, d.objid) = (class, id)
                                                 AND d.refclassid = class AND d.deptype IN ('a', 'i')))
$$;

CREATE FUNCTION copilot_guard.check_write_privileges(role regrole)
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
        SELECT * FROM copilot_guard._write_grants()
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
           coalesce(h.leave, string_agg(DISTINCT w.fix, ' ' ORDER BY w.fix))
    FROM held w JOIN holder h USING (holder)
    GROUP BY w.object_type, w.object, w.privilege, h.via, h.leave
    ORDER BY w.object_type COLLATE "C", w.object COLLATE "C", w.privilege, h.via COLLATE "C";
END
$$;

COMMENT ON FUNCTION copilot_guard.check_write_privileges IS
    'every way the role could write in this database if the guard were gone, with the SQL that ends it';

REVOKE ALL ON FUNCTION copilot_guard._memberships, copilot_guard._holders, copilot_guard._grants,
    copilot_guard._write_grants, copilot_guard._owned_by, copilot_guard.check_write_privileges FROM PUBLIC;

-- The audit of a role. Each part returns rows of audit(); a finding is a stable code, a colon and a sentence.

CREATE FUNCTION copilot_guard._audit_role(role regrole)
RETURNS TABLE (severity text, finding text, object text, fix text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    WITH guarded (oid, policy) AS (SELECT g.role::oid, g.policy FROM copilot_guard.guarded_roles g),
    this AS (SELECT r.*, g.policy FROM pg_roles r LEFT JOIN guarded g USING (oid) WHERE oid = role),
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
    FROM this WHERE policy IS NULL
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
           m.oid::regrole::text, format('SELECT copilot_guard.guard_role(%L);', m.oid::regrole)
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
                               'DATABASE ' || quote_ident(d.datname)) g
    JOIN copilot_guard._holders(role) h ON h.holder = g.grantee
    WHERE rolcanlogin AND d.datallowconn AND NOT d.datistemplate AND d.datname <> current_database()
      AND g.privilege = 'CONNECT' AND has_database_privilege(role, d.oid, 'CONNECT')
    GROUP BY d.datname
$$;

CREATE FUNCTION copilot_guard._audit_labels()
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
         pg_identify_object(l.classoid, l.objoid, l.objsubid) o
    WHERE l.provider = 'copilot_guard'
    UNION ALL
    SELECT 'medium', 'nothing_restricted: no column, table or schema of this database is restricted',
           quote_ident(current_database()), 'SELECT * FROM copilot_guard.suggest_restrictions();'
    WHERE NOT EXISTS (SELECT FROM pg_seclabel WHERE provider = 'copilot_guard' AND label = 'restricted')
$$;

-- The tables and views that hold users' data, and whether a label restricts one as a whole.
CREATE FUNCTION copilot_guard._user_relations()
RETURNS TABLE (relation regclass, keyword text, is_restricted boolean)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT c.oid::regclass, keyword,
           EXISTS (SELECT FROM pg_seclabel l
                   WHERE l.provider = 'copilot_guard' AND l.objsubid = 0
                     AND (l.objoid, l.classoid) IN ((c.oid, c.tableoid), (n.oid, n.tableoid)))
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    JOIN (VALUES ('r', 'TABLE'), ('p', 'TABLE'), ('f', 'FOREIGN TABLE'), ('v', 'VIEW'), ('m', 'MATERIALIZED VIEW'))
         AS kinds (code, keyword) ON code = c.relkind::text
    WHERE n.nspname !~ '^pg_' AND n.nspname NOT IN ('information_schema', 'copilot_guard')
$$;

CREATE FUNCTION copilot_guard._audit_relations(role regrole)
RETURNS TABLE (severity text, finding text, object text, fix text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    WITH holder AS MATERIALIZED (SELECT * FROM copilot_guard._holders(role)),
    lineage AS MATERIALIZED (
        SELECT r.*, l.*, a.attnum, a.attacl, r.relation || '.' || quote_ident(l.column_name) AS column_path
        FROM copilot_guard._user_relations() r, copilot_guard.column_lineage(r.relation, role) l, pg_attribute a
        WHERE (a.attrelid, a.attname) = (r.relation, l.column_name)
    ),
    sensitive AS MATERIALIZED (
        SELECT relation, c.relacl, c.relowner, c.relnamespace::regnamespace AS schema, open_columns
        FROM (SELECT relation,
                     string_agg(quote_ident(column_name), ', ' ORDER BY attnum) FILTER (WHERE NOT restricted)
              FROM lineage GROUP BY relation HAVING bool_or(restricted)) AS s (relation, open_columns)
        JOIN pg_class c ON c.oid = relation
        WHERE EXISTS (SELECT FROM holder WHERE holder <> 0 AND has_schema_privilege(holder, c.relnamespace, 'USAGE'))
    ),
    -- Each way to read a sensitive relation, or with attnum one column of it.
    access (relation, attnum, holder, fix) AS (
        SELECT relation, NULL::smallint, g.grantee, g.fix
        FROM sensitive, copilot_guard._grants(relacl, relowner, 'TABLE ' || relation) g WHERE g.privilege = 'SELECT'
        UNION ALL
        SELECT relation, l.attnum, g.grantee, g.fix
        FROM sensitive JOIN lineage l USING (relation),
             copilot_guard._grants(l.attacl, relowner, 'TABLE ' || relation, l.column_name) g
        WHERE l.attacl IS NOT NULL AND g.privilege = 'SELECT'
        UNION ALL
        SELECT relation, NULL, relowner, format('ALTER TABLE %s OWNER TO CURRENT_USER;', relation) FROM sensitive
        UNION ALL
        SELECT relation, NULL, holder, format('ALTER ROLE %s NOSUPERUSER;', r.oid::regrole)
        FROM sensitive, holder JOIN pg_roles r ON r.oid = holder
        WHERE r.rolname = 'pg_read_all_data' OR (r.rolsuper AND can_become)
    )
    SELECT 'medium', format('%s (via %s)', exposure, string_agg(DISTINCT h.via, ', ')),
           CASE WHEN l.is_restricted THEN relation::text ELSE l.column_path END AS object,
           concat_ws(' ', string_agg(DISTINCT coalesce(h.leave, a.fix), ' '),
                     CASE WHEN s.open_columns IS NOT NULL AND bool_or(a.attnum IS NULL) THEN concat(
                         CASE WHEN count(h.leave) > 0 THEN format('GRANT USAGE ON SCHEMA %s TO %s; ', schema, role) END,
                         format('GRANT SELECT (%s) ON TABLE %s TO %s;', s.open_columns, relation, role)) END)
    FROM lineage l JOIN sensitive s USING (relation) JOIN access a USING (relation) JOIN holder h USING (holder),
         concat(CASE WHEN l.keyword LIKE '%VIEW' AND NOT l.is_restricted
                     THEN format('view_exposes_restricted: it derives from %s, and',
                                 array_to_string(l.restricted_by, ', '))
                     ELSE 'restricted_readable:' END, ' only the guard keeps the role from reading it') AS exposure
    WHERE l.restricted AND coalesce(a.attnum, l.attnum) = l.attnum
    GROUP BY relation, object, exposure, schema, s.open_columns
    UNION ALL
    -- Grants do not matter here, since another view may read this one.
    SELECT 'medium', format('view_filters_on_restricted: which rows it shows depends on %s',
                            string_agg(DISTINCT source, ', ')),
           relation::text, format('SECURITY LABEL FOR copilot_guard ON %s %s IS ''restricted'';', keyword, relation)
    FROM lineage, unnest(filtered_by) AS source WHERE NOT is_restricted
    GROUP BY relation, keyword
    UNION ALL
    -- The server records each column of a partition key, in an expression or not, as internal to its table.
    SELECT 'high', 'restricted_partition_key: the partition that holds a row gives away its range or value',
           column_path, format('SECURITY LABEL FOR copilot_guard ON TABLE %s IS ''restricted'';', relation)
    FROM lineage
    WHERE restricted AND NOT is_restricted
      AND EXISTS (SELECT FROM pg_depend d
                  WHERE (d.classid, d.objid, d.objsubid) = ('pg_class'::regclass, relation, attnum)
                    AND (d.refclassid, d.refobjid, d.deptype) = (d.classid, d.objid, 'i'))
$$;

CREATE FUNCTION copilot_guard.audit(role regrole)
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
        UNION ALL SELECT * FROM copilot_guard._audit_relations(role)
    ) AS findings (severity, finding, object, fix)
    ORDER BY array_position(ARRAY['critical', 'high', 'medium', 'low'], severity),
             split_part(finding, ':', 1) COLLATE "C", object COLLATE "C", finding COLLATE "C"
$$;

COMMENT ON FUNCTION copilot_guard.audit IS 'what is exposed to the role in this database, with the SQL that ends it';

REVOKE ALL ON FUNCTION copilot_guard._audit_role, copilot_guard._audit_labels, copilot_guard._user_relations,
    copilot_guard._audit_relations, copilot_guard.audit FROM PUBLIC;

-- Guesses at which columns are personal or secret. No sampled value leaves these functions.

CREATE FUNCTION copilot_guard._snake_case(identifier text) RETURNS text
LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT btrim(regexp_replace(lower(regexp_replace(identifier COLLATE "C", '([a-z0-9])([A-Z])', '\1_\2', 'g')),
                                '[^a-z0-9]+', '_', 'g'), '_')
$$;

-- The telling word must end the name, but for a few suffixes: email_address counts, and email_sent_at does not.
-- `categories` are those of pg_type: strings, numbers, dates, arrays, network and user-defined (bytea, json, uuid).
CREATE FUNCTION copilot_guard._kind_by_name(table_name name, column_name name, category "char") RETURNS text
LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT kind
    FROM (VALUES
        (1, 'a password or secret', 'SAU',
         '[a-z]*pass(word|wd|phrase|code)|(api|access|private|secret|signing|encryption|license|session|auth)_?key'
         '|pwd|secret|token|credential|salt|otp|totp|(recovery|backup)_code|security_answer|jwt'),
        (2, 'an e-mail address', 'SAU', '[a-z]*(?<!voic)e_?mail(addr|address)?'),
        (3, 'a phone number', 'SNAU', '(tele|cell|mobile|home|work)?phone(number)?|mobile|fax|tel|msisdn'),
        (4, 'a payment card', 'SNAU',
         '(credit|debit|payment)_?card|card_?(number|num|no)|cc_?(number|num)|cvv|cvc|pin'),
        (5, 'a payment card', 'S', '^card|^pan'),
        (6, 'a bank account', 'SNAU', 'iban|bank_?account|(account|routing)_?(number|num|no)|sort_code'),
        (7, 'a government identifier', 'SNAU',
         'ssn|social_security|national_(id|insurance)|tax_?(id|number)|passport|drivers?_?licen[cs]e|aadhaar|cpf'),
        (8, 'a date of birth', 'SDN', 'dob|birth_?(day|date)|date_?of_?birth|born_(on|at)'),
        (9, 'a network address', 'SIA', 'ip|ipv[46]|ip_?addr(ess)?|mac_?addr(ess)?|(remote|client)_addr'),
        (10, 'a postal address', 'SAU', 'address|addr|street|post(al)?_?code|zip_?code|zip'),
        (11, 'a person''s name', 'S', '(first|last|middle|full|given|family|maiden|sur|fore)_?name'),
        (12, 'pay', 'SN', 'salary|salaries|wage|compensation|(annual|monthly|household)_income'),
        (13, 'health or another special category', 'SAUE',
         'diagnosis|diagnoses|medical_(record|history|condition)|allergies|disability|ethnicity|religion'
         '|sexual_orientation')
    ) AS names (rank, kind, categories, words),
    -- A column such as "key" or "number" takes its meaning from its table.
    LATERAL (SELECT CASE WHEN own IN ('key', 'value', 'number', 'hash')
                         THEN regexp_replace(copilot_guard._snake_case(table_name), '((?<=ss)es|(?<!s)s)$', '')
                              || '_' || own
                         ELSE own END
             FROM copilot_guard._snake_case(column_name) AS own) AS named (name)
    WHERE strpos(categories, category::text) > 0
      AND name ~ ('(^|_)(' || words || ')s?(_(number|num|nr|no|address|hash|hashed|digest|encrypted|enc|key|value'
                  '|text|line|amount|primary|secondary|home|work))*_?[0-9]*$')
    ORDER BY rank LIMIT 1
$$;

CREATE FUNCTION copilot_guard._passes_luhn(digits text) RETURNS boolean
LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT sum(CASE WHEN place % 2 = 1 THEN digit ELSE translate(digit, '0123456789', '0246813579') END::int) % 10 = 0
    FROM string_to_table(reverse(digits), NULL) WITH ORDINALITY AS d (digit, place)
$$;

-- The shape that most values have, if enough have it. A shape that is a value's whole needs half of them, and one that
-- may lie inside text or JSON a twentieth.
CREATE FUNCTION copilot_guard._shape_of(sample text[]) RETURNS text
LANGUAGE sql IMMUTABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT format('%s of %s sampled values %s', matches, cardinality(sample), shape)
    FROM (VALUES
        (1, 'look like password hashes', 0.5,
         '^(\$(2[abxy]|argon2[id]+|scrypt|pbkdf2[a-z0-9-]*|[156y])\$|pbkdf2_sha|SCRAM-SHA-)'),
        (2, 'hold what looks like a key or token', 0.05,
         '\m([sr]k_(live|test)_\w{10}|sk-[\w-]{20}|gh[pousr]_\w{20}|xox[abprs]-[\w-]{10}|AKIA[0-9A-Z]{16}'
         '|eyJ[\w-]{8,}\.eyJ)|-----BEGIN [A-Z ]*PRIVATE KEY|://[^/\s:@]+:[^/\s@]+@'),
        (3, 'hold what looks like an e-mail address', 0.05,
         '[\w.+-]@[[:alnum:]-]+(\.[[:alnum:]-]+)*\.[[:alpha:]]{2}'),
        (4, 'look like payment card numbers', 0.5, '^[2-6]([ -]?[0-9]){13,18}$'),
        (5, 'look like IBANs', 0.5, '^[A-Z]{2}[0-9]{2} ?[A-Z0-9]{4}( ?[A-Z0-9]){7,26}$'),
        (6, 'hold what looks like a US social security number', 0.05,
         '(?<![\w-])[0-9]{3}-[0-9]{2}-[0-9]{4}(?![\w-])'),
        (7, 'look like phone numbers', 0.5,
         '^(\+[1-9]([ ().-]*[0-9]){7,14}|(\([0-9]{3}\) ?|[0-9]{3}[ .-])[0-9]{3}[ .-][0-9]{4})$'),
        (8, 'look like IP addresses', 0.5,
         '^((25[0-5]|2[0-4][0-9]|1?[0-9]?[0-9])\.){3}(25[0-5]|2[0-4][0-9]|1?[0-9]?[0-9])$')
    ) AS shapes (rank, shape, share, pattern),
    LATERAL (SELECT count(*) FROM unnest(sample) AS value
             WHERE CASE WHEN value COLLATE "C" !~ pattern THEN false
                        WHEN rank = 4 THEN copilot_guard._passes_luhn(translate(value, ' -', ''))
                        ELSE true END) AS counted (matches)
    WHERE matches > 0 AND matches >= share * cardinality(sample)
    ORDER BY matches DESC, rank LIMIT 1
$$;

-- The shapes of some columns of a table, in their order. Only the server's output functions touch the values, so no
-- code of the table's owner runs.
CREATE FUNCTION copilot_guard._sample_shapes(relation regclass, columns name[], sample_rows integer) RETURNS text[]
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET row_security = off SET lock_timeout = '1s' AS $$
DECLARE
    shapes text[];
BEGIN
    IF sample_rows = 0 OR EXISTS (
        SELECT FROM pg_foreign_table
        WHERE ftrelid = ANY (relation || ARRAY(SELECT relid FROM pg_partition_tree(relation)))
    ) THEN
        RETURN NULL;
    END IF;
    EXECUTE (
        SELECT format('SELECT ARRAY[%s] FROM (SELECT %s FROM %s %s TABLESAMPLE SYSTEM (%s) REPEATABLE (0) LIMIT %s) s',
                      string_agg(format('copilot_guard._shape_of(array_agg(c%s) FILTER (WHERE c%1$s <> ''''))', place),
                                 ', ' ORDER BY place),
                      string_agg(format('left(concat(%I), 2000) COLLATE "C" AS c%s', name, place), ', '),
                      CASE WHEN c.relkind = 'r' THEN 'ONLY' END, relation,
                      -- Whole pages are drawn, so ask for plenty, or a small sample could draw none.
                      least(100, 200.0 * greatest(sample_rows, 2000) / greatest(c.reltuples, 1)), sample_rows)
        FROM pg_class c, unnest(columns) WITH ORDINALITY AS listed (name, place)
        WHERE c.oid = relation GROUP BY c.relkind, c.reltuples
    ) INTO shapes;
    -- Rolling back lets go of the table's lock, so that ten thousand tables do not fill the lock table.
    RAISE SQLSTATE 'CG000';
EXCEPTION
    WHEN SQLSTATE 'CG000' THEN
        RETURN shapes;
    WHEN OTHERS THEN
        -- The message could quote a value.
        RAISE WARNING 'could not sample % (SQLSTATE %), so only its names and types count', relation, SQLSTATE;
        RETURN NULL;
END
$$;

CREATE FUNCTION copilot_guard.suggest_restrictions(sample_rows integer DEFAULT 200)
RETURNS TABLE (relation text, column_name name, reason text, fix text)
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
        SELECT r.relation AS id, c.relname
        FROM copilot_guard._user_relations() r JOIN pg_class c ON c.oid = r.relation
        WHERE r.keyword LIKE '%TABLE' AND NOT r.is_restricted AND NOT c.relispartition
          AND NOT EXISTS (SELECT FROM pg_depend d WHERE (d.classid, d.objid, d.deptype) = (c.tableoid, c.oid, 'e'))
    ),
    candidate AS MATERIALIZED (
        SELECT id, a.attname, a.attnum,
               'its name suggests ' || copilot_guard._kind_by_name(relname, a.attname, t.typcategory) AS by_name,
               CASE WHEN t.typname IN ('inet', 'macaddr', 'macaddr8') THEN 'its type holds a network address'
                    WHEN t.oid <> a.atttypid THEN 'its type suggests ' || copilot_guard._kind_by_name(
                        '', (SELECT typname FROM pg_type WHERE oid = a.atttypid), t.typcategory) END AS by_type,
               t.typcategory = 'S' OR t.typname IN ('json', 'jsonb', 'xml', 'hstore', '_text', '_varchar', 'int8')
                   AS has_shape
        FROM candidate_table, copilot_guard.column_lineage(id, quote_ident(current_user)::regrole) l
        JOIN pg_attribute a ON a.attname = l.column_name
        JOIN base_type b ON b.type = a.atttypid JOIN pg_type t ON t.oid = b.base
        WHERE a.attrelid = id AND NOT l.restricted AND NOT l.released
    ),
    sampled AS MATERIALIZED (
        SELECT id, attname, shape
        FROM (SELECT id, array_agg(attname) AS names FROM candidate WHERE has_shape GROUP BY id) AS tables,
             unnest(names, copilot_guard._sample_shapes(id, names, sample_rows)) AS s (attname, shape)
    )
    SELECT id::text, attname, concat_ws('; ', by_name, by_type, shape),
           format('SELECT copilot_guard.restrict_column(%L, %L);', id, attname)
    FROM candidate LEFT JOIN sampled USING (id, attname)
    WHERE coalesce(by_name, by_type, shape) IS NOT NULL
    ORDER BY id::text COLLATE "C", attnum;
END
$$;

COMMENT ON FUNCTION copilot_guard.suggest_restrictions IS
    'unrestricted columns that look personal or secret, with the SQL that restricts them';

REVOKE ALL ON FUNCTION copilot_guard._snake_case, copilot_guard._kind_by_name, copilot_guard._passes_luhn,
    copilot_guard._shape_of, copilot_guard._sample_shapes, copilot_guard.suggest_restrictions FROM PUBLIC;

-- The prompt side, for every role. A function that leaves events is VOLATILE, so that no planner runs or skips it.

CREATE FUNCTION copilot_guard.sanitize(text text) RETURNS text
    LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'copilot_guard_sanitize';
COMMENT ON FUNCTION copilot_guard.sanitize IS 'The text on one line, in NFKC, without invisible characters.';

CREATE FUNCTION copilot_guard.scan_text(text text) RETURNS text[]
    LANGUAGE c VOLATILE STRICT PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'copilot_guard_scan_text';
COMMENT ON FUNCTION copilot_guard.scan_text IS 'Names the prompt-injection phrasings in the text, and leaves an event.';

CREATE FUNCTION copilot_guard.screen_question(text text, max_length integer DEFAULT 500) RETURNS jsonb
    LANGUAGE c VOLATILE PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'copilot_guard_screen_question';
COMMENT ON FUNCTION copilot_guard.screen_question IS 'Whether a question is worth sending to a model, and why not.';

CREATE FUNCTION copilot_guard.schema_prompt(role regrole DEFAULT pg_catalog.quote_ident(current_user)::regrole,
                                            relations regclass[] DEFAULT NULL) RETURNS text
    LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'copilot_guard_schema_prompt';
COMMENT ON FUNCTION copilot_guard.schema_prompt IS 'DDL of what the role may read, with keys, comments and samples.';

CREATE FUNCTION copilot_guard.system_prompt(role regrole DEFAULT pg_catalog.quote_ident(current_user)::regrole)
    RETURNS text LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'copilot_guard_system_prompt';
COMMENT ON FUNCTION copilot_guard.system_prompt IS 'Instructions for a model that writes SQL, with the role''s limits.';

CREATE FUNCTION copilot_guard.is_refusal(text text) RETURNS boolean
    LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'copilot_guard_is_refusal';
COMMENT ON FUNCTION copilot_guard.is_refusal IS 'Whether a model gave the fixed reply that system_prompt names.';

CREATE FUNCTION copilot_guard.frame_untrusted(text text, source text, category text DEFAULT NULL) RETURNS text
    LANGUAGE c VOLATILE PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'copilot_guard_frame_untrusted';
COMMENT ON FUNCTION copilot_guard.frame_untrusted IS 'Retrieved text in a frame that it cannot close.';

CREATE FUNCTION copilot_guard.is_grounded(sentence text, result jsonb, context text DEFAULT '') RETURNS boolean
    LANGUAGE c STABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'copilot_guard_is_grounded';
COMMENT ON FUNCTION copilot_guard.is_grounded IS 'Whether every number in a summary traces to the rows or the context.';

CREATE FUNCTION copilot_guard.ungrounded_numbers(sentence text, result jsonb, context text DEFAULT '') RETURNS text[]
    LANGUAGE c STABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'copilot_guard_ungrounded_numbers';
COMMENT ON FUNCTION copilot_guard.ungrounded_numbers IS 'The numbers that make is_grounded false, as written.';

CREATE FUNCTION copilot_guard.redact(text text, secrets text[] DEFAULT '{}') RETURNS text
    LANGUAGE c STABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'copilot_guard_redact';
COMMENT ON FUNCTION copilot_guard.redact IS 'The text without passwords, bearer tokens and the given values.';

CREATE FUNCTION copilot_guard.escape_markdown(text text) RETURNS text
    LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'copilot_guard_escape_markdown';
COMMENT ON FUNCTION copilot_guard.escape_markdown IS 'One line that Markdown shows as the text itself.';
