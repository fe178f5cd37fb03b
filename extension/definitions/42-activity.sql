
-- A view's functions need grants of their own, so this one is public, and serves whoever may read the view.
CREATE OR REPLACE FUNCTION copilot_guard._activity()
RETURNS TABLE (role name, mode text, record_reads boolean, queries bigint, rows bigint, bytes bigint,
               duration_ms float8, refusals jsonb, observed jsonb, truncated bigint, lost_events bigint,
               lost_reads bigint, since timestamptz)
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'copilot_guard_activity';

CREATE OR REPLACE VIEW copilot_guard.activity AS SELECT * FROM copilot_guard._activity();
COMMENT ON VIEW copilot_guard.activity IS 'running totals for each guarded role of the server';
