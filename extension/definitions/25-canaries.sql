
-- The library reads the table directly, whatever the session's grants.
CREATE TABLE IF NOT EXISTS copilot_guard.canaries (value text PRIMARY KEY);
ALTER TABLE copilot_guard.canaries ADD COLUMN IF NOT EXISTS class text;
COMMENT ON TABLE copilot_guard.canaries IS 'Values that must never reach a guarded role.';

CREATE OR REPLACE FUNCTION copilot_guard.canaries_changed() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'copilot_guard_canaries_changed';

-- Row triggers, and ALWAYS, so that a restore and logical replication fire them too.
CREATE OR REPLACE TRIGGER changed AFTER INSERT OR UPDATE OR DELETE ON copilot_guard.canaries
    FOR EACH ROW EXECUTE FUNCTION copilot_guard.canaries_changed();
CREATE OR REPLACE TRIGGER emptied AFTER TRUNCATE ON copilot_guard.canaries
    FOR EACH STATEMENT EXECUTE FUNCTION copilot_guard.canaries_changed();
ALTER TABLE copilot_guard.canaries ENABLE ALWAYS TRIGGER changed, ENABLE ALWAYS TRIGGER emptied;

CREATE OR REPLACE FUNCTION copilot_guard.fold_canary(value text) RETURNS text
    LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'copilot_guard_fold_canary';

CREATE OR REPLACE FUNCTION copilot_guard.add_canary(value text) RETURNS void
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
COMMENT ON FUNCTION copilot_guard.add_canary(text) IS 'Refuses any result or error that holds this value.';

CREATE OR REPLACE FUNCTION copilot_guard.add_canary(value text, class text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF class = '' THEN
        RAISE invalid_parameter_value USING MESSAGE = 'copilot_guard: a class needs a name; for none, pass null';
    END IF;
    INSERT INTO copilot_guard.canaries AS c SELECT value, class WHERE length(value) <= 500
    ON CONFLICT ON CONSTRAINT canaries_pkey DO UPDATE SET class = excluded.class
    WHERE c.class IS DISTINCT FROM excluded.class;
    -- This only checks the value. Called first, it would leave a second event.
    PERFORM copilot_guard.add_canary(value);
END
$$;
COMMENT ON FUNCTION copilot_guard.add_canary(text, text) IS 'A canary that spares the roles for which a class is open.';

CREATE OR REPLACE FUNCTION copilot_guard.remove_canary(value text) RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    DELETE FROM copilot_guard.canaries c
    WHERE copilot_guard.fold_canary(c.value) = copilot_guard.fold_canary(remove_canary.value);
    RETURN FOUND;
END
$$;
COMMENT ON FUNCTION copilot_guard.remove_canary IS 'Removes a canary, and says whether there was one.';
