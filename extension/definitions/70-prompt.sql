
-- The prompt side, for every role. A function that leaves events is VOLATILE, so that no planner runs or skips it.

CREATE OR REPLACE FUNCTION copilot_guard.sanitize(text text) RETURNS text
    LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'copilot_guard_sanitize';
COMMENT ON FUNCTION copilot_guard.sanitize IS 'The text on one line, normalized, without invisible characters.';

CREATE OR REPLACE FUNCTION copilot_guard.scan_text(text text) RETURNS text[]
    LANGUAGE c VOLATILE STRICT PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'copilot_guard_scan_text';
COMMENT ON FUNCTION copilot_guard.scan_text IS 'Names the prompt-injection phrasings in the text, and leaves an event.';

CREATE OR REPLACE FUNCTION copilot_guard.screen_question(text text, max_length integer DEFAULT 500) RETURNS jsonb
    LANGUAGE c VOLATILE PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'copilot_guard_screen_question';
COMMENT ON FUNCTION copilot_guard.screen_question IS 'Whether a question is worth sending to a model, and why not.';

CREATE OR REPLACE FUNCTION copilot_guard.schema_prompt(
    role regrole DEFAULT pg_catalog.quote_ident(current_user)::regrole, relations regclass[] DEFAULT NULL)
    RETURNS text LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'copilot_guard_schema_prompt';
COMMENT ON FUNCTION copilot_guard.schema_prompt(regrole, regclass[]) IS
    'DDL of what the role may read, with constraints, comments and samples.';

-- Grants and dependent objects name the form above, so it stays, and any default here would make its calls ambiguous.
CREATE OR REPLACE FUNCTION copilot_guard.schema_prompt(role regrole, relations regclass[], max_length integer)
    RETURNS text LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'copilot_guard_schema_prompt_within';
COMMENT ON FUNCTION copilot_guard.schema_prompt(regrole, regclass[], integer) IS
    'The schema prompt, shortened to at most max_length characters.';

CREATE OR REPLACE FUNCTION copilot_guard.system_prompt(
    role regrole DEFAULT pg_catalog.quote_ident(current_user)::regrole)
    RETURNS text LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'copilot_guard_system_prompt';
COMMENT ON FUNCTION copilot_guard.system_prompt IS 'Instructions for a model that writes SQL, with the role''s limits.';

CREATE OR REPLACE FUNCTION copilot_guard.is_refusal(text text) RETURNS boolean
    LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'copilot_guard_is_refusal';
COMMENT ON FUNCTION copilot_guard.is_refusal IS 'Whether a model gave the fixed reply that system_prompt names.';

CREATE OR REPLACE FUNCTION copilot_guard.frame_untrusted(text text, source text, category text DEFAULT NULL)
    RETURNS text
    LANGUAGE c VOLATILE PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'copilot_guard_frame_untrusted';
COMMENT ON FUNCTION copilot_guard.frame_untrusted IS 'Retrieved text in a frame that it cannot close.';

CREATE OR REPLACE FUNCTION copilot_guard.is_grounded(sentence text, result jsonb, context text DEFAULT '')
    RETURNS boolean
    LANGUAGE c STABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'copilot_guard_is_grounded';
COMMENT ON FUNCTION copilot_guard.is_grounded(text, jsonb, text) IS
    'Whether every number in a summary traces to the rows or the context.';

CREATE OR REPLACE FUNCTION copilot_guard.ungrounded_numbers(sentence text, result jsonb, context text DEFAULT '')
    RETURNS text[]
    LANGUAGE c STABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'copilot_guard_ungrounded_numbers';
COMMENT ON FUNCTION copilot_guard.ungrounded_numbers(text, jsonb, text) IS
    'The numbers that make is_grounded false, as written.';

-- Grants and dependent objects name the forms above, so they stay. A default for `context` would make their calls
-- ambiguous, hence a third form for a locale alone. That one's type makes it lose every call by position.
CREATE OR REPLACE FUNCTION copilot_guard.is_grounded(sentence text, result jsonb, context text, locale text)
    RETURNS boolean
    LANGUAGE c STABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'copilot_guard_is_grounded_in_locale';
COMMENT ON FUNCTION copilot_guard.is_grounded(text, jsonb, text, text) IS 'For a summary in the given locale.';

CREATE OR REPLACE FUNCTION copilot_guard.is_grounded(sentence text, result jsonb, locale anycompatible)
    RETURNS boolean
    LANGUAGE c STABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'copilot_guard_is_grounded_without_context';
COMMENT ON FUNCTION copilot_guard.is_grounded(text, jsonb, anycompatible) IS 'With a locale and no context.';

CREATE OR REPLACE FUNCTION copilot_guard.ungrounded_numbers(sentence text, result jsonb, context text, locale text)
    RETURNS text[]
    LANGUAGE c STABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'copilot_guard_ungrounded_numbers_in_locale';
COMMENT ON FUNCTION copilot_guard.ungrounded_numbers(text, jsonb, text, text) IS 'For a summary in the given locale.';

CREATE OR REPLACE FUNCTION copilot_guard.ungrounded_numbers(sentence text, result jsonb, locale anycompatible)
    RETURNS text[]
    LANGUAGE c STABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'copilot_guard_ungrounded_numbers_without_context';
COMMENT ON FUNCTION copilot_guard.ungrounded_numbers(text, jsonb, anycompatible) IS 'With a locale and no context.';

CREATE OR REPLACE FUNCTION copilot_guard.redact(text text, secrets text[] DEFAULT '{}') RETURNS text
    LANGUAGE c STABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'copilot_guard_redact';
COMMENT ON FUNCTION copilot_guard.redact IS 'The text without passwords, keys, tokens and the given values.';

CREATE OR REPLACE FUNCTION copilot_guard.escape_markdown(text text) RETURNS text
    LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'copilot_guard_escape_markdown';
COMMENT ON FUNCTION copilot_guard.escape_markdown IS 'One line that Markdown shows as the text itself.';
