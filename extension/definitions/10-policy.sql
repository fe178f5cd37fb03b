
-- Policy lives in security labels. These functions are sugar over them, and run with the caller's own rights.

CREATE OR REPLACE FUNCTION copilot_guard.effective_policy(label text) RETURNS jsonb
    LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'copilot_guard_effective_policy';

CREATE OR REPLACE FUNCTION copilot_guard.merge_policy(label text, changes jsonb) RETURNS text
    LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'copilot_guard_merge_policy';

CREATE OR REPLACE FUNCTION copilot_guard._read_policy(label text, OUT policy jsonb, OUT problem text)
    LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'copilot_guard_read_policy';

-- Null unless the label is a restriction that this release can read.
CREATE OR REPLACE FUNCTION copilot_guard._read_restriction(
    label text, OUT class text, OUT mask text, OUT mask_is_free boolean)
    LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'copilot_guard_read_restriction';

-- As pg_identify_object, but null for an object that is dropped at any moment.
CREATE OR REPLACE FUNCTION copilot_guard._identify(class oid, id oid, part integer, OUT type text, OUT identity text)
    LANGUAGE c STABLE STRICT COST 100 AS 'MODULE_PATHNAME', 'copilot_guard_identify';

CREATE OR REPLACE VIEW copilot_guard.guarded_roles AS
    SELECT objoid::pg_catalog.regrole AS role, (copilot_guard._read_policy(label)).policy
    FROM pg_catalog.pg_shseclabel
    WHERE provider = 'copilot_guard' AND classoid = 'pg_catalog.pg_authid'::pg_catalog.regclass;
COMMENT ON VIEW copilot_guard.guarded_roles IS 'Each guarded role of the cluster with its policy, defaults included.';

CREATE OR REPLACE VIEW copilot_guard.labels AS
    SELECT objtype AS object_type, identity AS object, label
    FROM pg_catalog.pg_seclabels, copilot_guard._identify(classoid, objoid, objsubid)
    WHERE provider = 'copilot_guard' AND identity IS NOT NULL;
COMMENT ON VIEW copilot_guard.labels IS 'The labels of this database, and those of the roles.';

-- Adds the library to a role's session_preload_libraries, or takes it out, wherever a setting would decide that list.
-- The library refuses to load from there, so the role cannot log in to a server that has not preloaded it.
CREATE OR REPLACE FUNCTION copilot_guard.require_library(role regrole, required boolean) RETURNS void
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

CREATE OR REPLACE FUNCTION copilot_guard.library_list(setting text) RETURNS text[]
LANGUAGE sql IMMUTABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT coalesce(array_agg(name) FILTER (WHERE name <> ''), '{}')
    FROM regexp_matches(setting, '"((?:[^"]|"")*)"|([^,"\s][^,]*)', 'g') AS part,
         coalesce(replace(part[1], '""', '"'), rtrim(part[2])) AS name
$$;

CREATE OR REPLACE FUNCTION copilot_guard.guard_role(role regrole, policy jsonb DEFAULT '{}') RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    stored text;
BEGIN
    IF role IS NULL OR policy IS NULL THEN
        RAISE EXCEPTION 'copilot_guard: the role and the policy must not be null'
            USING ERRCODE = 'null_value_not_allowed';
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

CREATE OR REPLACE FUNCTION copilot_guard.unguard_role(role regrole) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF role IS NULL THEN
        RAISE EXCEPTION 'copilot_guard: the role must not be null' USING ERRCODE = 'null_value_not_allowed';
    END IF;
    EXECUTE format('SECURITY LABEL FOR copilot_guard ON ROLE %s IS NULL', role);
    EXECUTE format('ALTER ROLE %s RESET copilot_guard.pin_key_hashes', role);
    PERFORM copilot_guard.require_library(role, false);
END
$$;
COMMENT ON FUNCTION copilot_guard.unguard_role IS 'Removes a role''s guard, its policy and its pin keys.';

CREATE OR REPLACE FUNCTION copilot_guard.label_column(relation regclass, column_name name, label text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF relation IS NULL OR column_name IS NULL THEN
        RAISE EXCEPTION 'copilot_guard: the relation and the column must not be null'
            USING ERRCODE = 'null_value_not_allowed';
    END IF;
    EXECUTE format('SECURITY LABEL FOR copilot_guard ON COLUMN %s.%I IS %L', relation, column_name, label);
END
$$;

CREATE OR REPLACE FUNCTION copilot_guard.restrict_column(relation regclass, column_name name) RETURNS void
    LANGUAGE sql BEGIN ATOMIC SELECT copilot_guard.label_column(relation, column_name, 'restricted'); END;
COMMENT ON FUNCTION copilot_guard.restrict_column(regclass, name) IS
    'Keeps guarded roles from using a column, or anything derived from it.';

-- Grants, dumps and dependent objects name the form with two arguments, so it stays. A default for `class` would make
-- its calls ambiguous, hence a third form for a mask alone. That one's type makes it lose every call by position.
CREATE OR REPLACE FUNCTION copilot_guard.restrict_column(
    relation regclass, column_name name, class text, mask text DEFAULT NULL, mask_use text DEFAULT NULL) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    label CONSTANT jsonb := jsonb_strip_nulls(jsonb_build_object('class', class, 'mask', mask, 'mask_use', mask_use));
BEGIN
    -- First, so that the caller must own the relation before anything of the mask is looked at.
    PERFORM copilot_guard.label_column(relation, column_name, coalesce(nullif(label, '{}')::text, 'restricted'));
    IF mask IS NOT NULL THEN
        PERFORM copilot_guard._check_mask(relation, column_name, mask);
        IF class IS NULL THEN
            RAISE WARNING 'copilot_guard: no role sees this mask until the column has a class'
                USING HINT = 'Pass class => ''name'', and give that class the treatment "mask" in a role''s policy.';
        END IF;
    END IF;
END
$$;
COMMENT ON FUNCTION copilot_guard.restrict_column(regclass, name, text, text, text) IS
    'Restricts a column, with a class that each role''s policy gives a treatment, and a mask over VALUE.';

CREATE OR REPLACE FUNCTION copilot_guard.restrict_column(
    relation regclass, column_name name, mask anycompatible, mask_use text DEFAULT NULL) RETURNS void
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT copilot_guard.restrict_column(relation, column_name, class => NULL, mask => mask::text, mask_use => mask_use)
$$;
COMMENT ON FUNCTION copilot_guard.restrict_column(regclass, name, anycompatible, text) IS
    'Restricts a column, with a mask and no class.';

CREATE OR REPLACE FUNCTION copilot_guard.unrestrict_column(relation regclass, column_name name) RETURNS void
    LANGUAGE sql BEGIN ATOMIC SELECT copilot_guard.label_column(relation, column_name, NULL); END;
COMMENT ON FUNCTION copilot_guard.unrestrict_column IS 'Removes a column''s label.';
