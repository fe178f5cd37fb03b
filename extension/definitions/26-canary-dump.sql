
-- pg_dump fails on a table that it may not read, and on row security. So it is given this one, which is always empty
-- and open to all. Dumping it adds the canaries for whoever may read them, and restoring it puts them back.
CREATE TABLE IF NOT EXISTS copilot_guard.canary_dump (
    value text CONSTRAINT restore_with_triggers_enabled CHECK (false),
    class text);
COMMENT ON TABLE copilot_guard.canary_dump IS 'Always empty. It carries the canaries through pg_dump.';

CREATE OR REPLACE FUNCTION copilot_guard._dumped_canaries() RETURNS SETOF copilot_guard.canary_dump
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF NOT has_column_privilege('copilot_guard.canaries', 'value', 'SELECT') THEN
        RETURN;
    ELSIF has_column_privilege('copilot_guard.canaries', 'class', 'SELECT') THEN
        RETURN QUERY SELECT value, class FROM copilot_guard.canaries;
    ELSE
        RETURN QUERY SELECT value, NULL::text FROM copilot_guard.canaries;
    END IF;
END
$$;

SELECT pg_catalog.pg_extension_config_dump('copilot_guard.canary_dump',
                                           'WHERE false UNION ALL SELECT * FROM copilot_guard._dumped_canaries()');

CREATE OR REPLACE FUNCTION copilot_guard._restore_canary() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    INSERT INTO copilot_guard.canaries VALUES (NEW.value, NEW.class) ON CONFLICT DO NOTHING;
    RETURN NULL;
END
$$;

CREATE OR REPLACE TRIGGER restored BEFORE INSERT ON copilot_guard.canary_dump
    FOR EACH ROW EXECUTE FUNCTION copilot_guard._restore_canary();
ALTER TABLE copilot_guard.canary_dump ENABLE ALWAYS TRIGGER restored;
