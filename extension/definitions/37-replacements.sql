
-- The guard puts this into a plan, in the place of a column with a mask. What a mask calls may not be parallel safe.
CREATE OR REPLACE FUNCTION copilot_guard._mask(value anyelement, mask text) RETURNS anyelement
    LANGUAGE c STABLE COST 10 AS 'MODULE_PATHNAME', 'copilot_guard_mask';

CREATE OR REPLACE FUNCTION copilot_guard._check_mask(relation regclass, column_name name, mask text) RETURNS void
    LANGUAGE c VOLATILE STRICT AS 'MODULE_PATHNAME', 'copilot_guard_check_mask';

-- What the labels and the policy ask for, what the role gets, and why if that differs.
CREATE OR REPLACE FUNCTION copilot_guard._treatments(relation regclass, role regrole)
    RETURNS TABLE (column_name name, stated text, treatment text, problem text)
    LANGUAGE c STABLE STRICT ROWS 20 AS 'MODULE_PATHNAME', 'copilot_guard_treatments';
