
-- quote_ident, because a cast to regrole would fold a mixed-case name.
CREATE OR REPLACE FUNCTION copilot_guard.check_query(
    sql text, role regrole DEFAULT pg_catalog.quote_ident(CURRENT_USER)::regrole)
    RETURNS jsonb LANGUAGE c VOLATILE STRICT AS 'MODULE_PATHNAME', 'copilot_guard_check_query';
COMMENT ON FUNCTION copilot_guard.check_query IS
    'What the guard would do with this SQL, and what it reads. Runs nothing.';

CREATE OR REPLACE FUNCTION copilot_guard.column_lineage(relation regclass, role regrole)
    RETURNS TABLE (column_name name, restricted boolean, released boolean, restricted_by text[], sources text[],
                   filtered_by text[])
    LANGUAGE c STABLE STRICT ROWS 20 AS 'MODULE_PATHNAME', 'copilot_guard_column_lineage';
COMMENT ON FUNCTION copilot_guard.column_lineage IS
    'Where each column of a relation comes from, and what restricts it.';

CREATE OR REPLACE FUNCTION copilot_guard.function_refusal(function regprocedure, role regrole) RETURNS text
    LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'copilot_guard_function_refusal';
COMMENT ON FUNCTION copilot_guard.function_refusal IS 'Why the role may not call a function, or null if it may.';
