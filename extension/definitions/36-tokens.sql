
-- The guard puts this into a plan in place of a pseudonymized column, and refuses it in any SQL that a role writes.
CREATE OR REPLACE FUNCTION copilot_guard._token(value text, class text) RETURNS text
    LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'copilot_guard_token';

CREATE OR REPLACE FUNCTION copilot_guard.pseudonym(value text, class text, role regrole) RETURNS text
    LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'copilot_guard_pseudonym';
COMMENT ON FUNCTION copilot_guard.pseudonym IS 'The token that a role sees for this value. No guarded session may ask.';
