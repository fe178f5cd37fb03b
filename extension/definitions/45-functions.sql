
-- What the audit needs to know about the user's functions.

-- A table that stays locked makes the answer false.
CREATE OR REPLACE FUNCTION copilot_guard._only_reads(function oid, role oid, search_path text) RETURNS boolean
    LANGUAGE c STABLE STRICT COST 10000 SET lock_timeout = '1s' AS 'MODULE_PATHNAME', 'copilot_guard_only_reads';

-- The path with which a session of the role starts in this database.
CREATE OR REPLACE FUNCTION copilot_guard._search_path(role regrole) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT coalesce(
        (SELECT substr(setting, length('search_path=') + 1) FROM pg_db_role_setting, unnest(setconfig) AS setting
         WHERE setrole IN (0, role) AND starts_with(setting, 'search_path=')
           AND setdatabase IN (0, (SELECT oid FROM pg_database WHERE datname = current_database()))
         ORDER BY setrole DESC, setdatabase DESC LIMIT 1),
        (SELECT reset_val FROM pg_settings WHERE name = 'search_path'))
$$;

-- The SECURITY DEFINER functions that row security calls and that only read. Whoever reads the table needs EXECUTE on
-- them, so that is no privilege to take away. One that is still VOLATILE has a fix.
CREATE OR REPLACE FUNCTION copilot_guard._policy_helpers(role regrole)
RETURNS TABLE (object text, fix text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    WITH RECURSIVE call AS (SELECT classid, objid, refobjid FROM pg_depend WHERE refclassid = 'pg_proc'::regclass),
    reached (id) AS (
        SELECT refobjid FROM call WHERE classid = 'pg_policy'::regclass
        UNION
        -- What a SECURITY DEFINER function calls, it calls as its owner. A body kept as text only has names.
        SELECT callee.id FROM reached JOIN pg_proc p ON p.oid = reached.id AND NOT p.prosecdef,
            LATERAL (SELECT refobjid FROM call WHERE (classid, objid) = (p.tableoid, p.oid)
                     UNION ALL
                     SELECT oid FROM pg_proc
                     WHERE oid >= 16384 AND strpos(lower(p.prosrc), lower(proname)) > 0) AS callee (id)
    )
    SELECT o.identity, CASE p.provolatile WHEN 'v' THEN format('ALTER FUNCTION %s STABLE;', o.identity) END
    FROM reached JOIN pg_proc p ON p.oid = id, copilot_guard._identify(p.tableoid, id, 0) o
    WHERE p.prosecdef
      AND (p.provolatile <> 'v' OR copilot_guard._only_reads(id, p.proowner, (SELECT copilot_guard._search_path(role))))
$$;

-- The SECURITY DEFINER functions whose EXECUTE the role is meant to have: those helpers, and what an owner allowed.
CREATE OR REPLACE FUNCTION copilot_guard._wanted_definers(role regrole) RETURNS TABLE (object text, fix text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT DISTINCT ON (object) object, fix FROM (
        SELECT *, 1 FROM copilot_guard._policy_helpers(role)
        UNION ALL
        SELECT o.identity, '/* An owner let the role call this function. Make sure that it changes nothing. */', 2
        FROM pg_proc p, copilot_guard._identify(p.tableoid, p.oid, 0) o
        WHERE CASE WHEN p.prosecdef AND p.oid >= 16384 AND p.pronamespace <> 'copilot_guard'::regnamespace
                        AND role NOT IN (SELECT g.role FROM copilot_guard.guarded_roles g WHERE policy IS NULL)
                   THEN copilot_guard.function_refusal(p.oid, role) IS NULL END
    ) AS wanted (object, fix, rank)
    ORDER BY object, rank
$$;
