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
