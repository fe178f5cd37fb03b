
-- Whoever owns the schema could replace what an administrator later calls in it.
DO $$
BEGIN
    IF NOT (SELECT r.rolsuper FROM pg_catalog.pg_namespace n JOIN pg_catalog.pg_roles r ON r.oid = n.nspowner
            WHERE n.nspname = 'copilot_guard') THEN
        RAISE EXCEPTION 'schema "copilot_guard" must be owned by a superuser';
    END IF;
END
$$;
