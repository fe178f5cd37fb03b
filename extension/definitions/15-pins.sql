
CREATE OR REPLACE FUNCTION copilot_guard.pin(key text, settings jsonb) RETURNS void
    LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'copilot_guard_pin';
COMMENT ON FUNCTION copilot_guard.pin IS 'With the role''s pin key, sets its pinned settings for this transaction.';

CREATE OR REPLACE FUNCTION copilot_guard._pin_keys_changed(role text) RETURNS void
    LANGUAGE c VOLATILE STRICT AS 'MODULE_PATHNAME', 'copilot_guard_pin_keys_changed';

-- Puts a new hash, or none, before the role's newest one, and drops any older.
CREATE OR REPLACE FUNCTION copilot_guard._rotate_pin_keys(role regrole, new_hash text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    newest text;
BEGIN
    LOCK pg_shseclabel IN SHARE ROW EXCLUSIVE MODE;
    PERFORM FROM copilot_guard.guarded_roles g WHERE g.role = _rotate_pin_keys.role;
    IF NOT FOUND THEN
        RAISE EXCEPTION 'copilot_guard: role % is not guarded, so it has no pins', role
            USING ERRCODE = 'object_not_in_prerequisite_state', HINT = 'Call copilot_guard.guard_role first.';
    END IF;
    SELECT split_part(split_part(entry, '=', 2), ' ', 1) INTO newest
    FROM pg_db_role_setting s, unnest(s.setconfig) AS entry
    WHERE s.setrole = role AND s.setdatabase = 0 AND starts_with(entry, 'copilot_guard.pin_key_hashes=');
    IF coalesce(new_hash, newest) IS NULL THEN
        RAISE EXCEPTION 'copilot_guard: role % has no pin key', role USING ERRCODE = 'object_not_in_prerequisite_state';
    END IF;
    EXECUTE format('ALTER ROLE %s SET copilot_guard.pin_key_hashes = %L', role, concat_ws(' ', new_hash, newest));
    PERFORM copilot_guard._pin_keys_changed(role::text);
END
$$;

CREATE OR REPLACE FUNCTION copilot_guard.new_pin_key(role regrole) RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    -- 244 strongly random bits. By its prefix the guard keeps a key out of messages.
    key CONSTANT text := 'cgpin_' || encode(uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid()), 'hex');
BEGIN
    PERFORM copilot_guard._rotate_pin_keys(role, encode(sha256(convert_to(key, 'UTF8')), 'hex'));
    PERFORM FROM copilot_guard.guarded_roles g WHERE g.role = new_pin_key.role AND g.policy @> '{"strict_pins": true}';
    IF NOT FOUND THEN
        RAISE WARNING 'copilot_guard: role % can still pin without the key', role
            USING HINT = 'Set "strict_pins" in its policy once the app calls copilot_guard.pin.';
    END IF;
    RETURN key;
END
$$;
COMMENT ON FUNCTION copilot_guard.new_pin_key IS
    'Returns a new pin key for the role, once. The key before it stays valid.';

CREATE OR REPLACE FUNCTION copilot_guard.retire_pin_key(role regrole) RETURNS void
    LANGUAGE sql BEGIN ATOMIC SELECT copilot_guard._rotate_pin_keys(role, NULL); END;
COMMENT ON FUNCTION copilot_guard.retire_pin_key IS 'Ends the role''s previous pin key, and keeps its newest.';
