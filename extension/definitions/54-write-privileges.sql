
-- Every way in which a role could write if the guard were gone.

CREATE OR REPLACE FUNCTION copilot_guard._write_privileges(role regrole)
RETURNS TABLE (object_type text, object text, privilege text, via text, steps text[])
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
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
           CASE WHEN wanted.fix IS NOT NULL THEN ARRAY[wanted.fix]
                WHEN h.holder = 0 THEN array_agg(w.fix) || (SELECT copilot_guard._leaving_heirs(role))
                ELSE coalesce(h.leave, array_agg(w.fix)) END
    FROM held w JOIN holder h USING (holder)
    LEFT JOIN copilot_guard._wanted_definers(role) wanted ON (wanted.object, 'EXECUTE') = (w.object, w.privilege)
    WHERE wanted.object IS NULL OR wanted.fix IS NOT NULL
    GROUP BY w.object_type, w.object, w.privilege, h.holder, h.via, h.leave, wanted.fix;
END
$$;

CREATE OR REPLACE FUNCTION copilot_guard.check_write_privileges(role regrole)
RETURNS TABLE (object_type text, object text, privilege text, via text, fix text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
    WITH found AS (
        SELECT *, row_number() OVER (ORDER BY object_type COLLATE "C", object COLLATE "C", privilege, via COLLATE "C")
                      AS place
        FROM copilot_guard._write_privileges(role)
    )
    SELECT object_type, object, privilege, via, fix
    FROM found LEFT JOIN copilot_guard._fixes(role, (SELECT jsonb_agg(steps ORDER BY place) FROM found)) USING (place)
    ORDER BY place
$$;

COMMENT ON FUNCTION copilot_guard.check_write_privileges IS
    'every way the role could write in this database if the guard were gone, with the SQL that ends it';
