
CREATE OR REPLACE FUNCTION copilot_guard.admit(kind text, OUT admitted boolean, OUT retry_after_ms integer)
    LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'copilot_guard_admit';
COMMENT ON FUNCTION copilot_guard.admit IS 'Takes one ''question'' or ''llm_call'' from its rate limit.';
