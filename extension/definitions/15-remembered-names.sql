
-- The labels of names that nothing has at present. The parts that a name lacks are empty.
-- The library reads and writes it directly. It has no unique key, so that no migration waits for another or fails.
CREATE TABLE IF NOT EXISTS copilot_guard._remembered (
    schema_name name NOT NULL,
    relation_name name NOT NULL,
    column_name name NOT NULL,
    label text NOT NULL) USING heap;
CREATE INDEX IF NOT EXISTS _remembered_by_name ON copilot_guard._remembered (schema_name, relation_name);
SELECT pg_catalog.pg_extension_config_dump('copilot_guard._remembered', '');

-- A restored name replaces its twin, or labels the object that has it by then.
CREATE OR REPLACE FUNCTION copilot_guard._restore_name() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'copilot_guard_restore_name';
CREATE OR REPLACE TRIGGER restored BEFORE INSERT ON copilot_guard._remembered
    FOR EACH ROW EXECUTE FUNCTION copilot_guard._restore_name();
ALTER TABLE copilot_guard._remembered ENABLE ALWAYS TRIGGER restored;

CREATE OR REPLACE VIEW copilot_guard.remembered_names AS
    SELECT DISTINCT
           pg_catalog.concat_ws('.', pg_catalog.quote_ident(schema_name), pg_catalog.quote_ident(relation_name),
                                pg_catalog.quote_ident(column_name)) COLLATE "default" AS name,
           CASE WHEN column_name IS NOT NULL THEN 'column' WHEN relation_name IS NOT NULL THEN 'relation' ELSE 'schema'
           END AS object_type,
           schema_name, relation_name, column_name, label
    FROM (SELECT schema_name, nullif(relation_name, ''), nullif(column_name, ''), label
          FROM copilot_guard._remembered) AS entry (schema_name, relation_name, column_name, label);
COMMENT ON VIEW copilot_guard.remembered_names IS 'Names that are free, and the label of whatever takes each.';

CREATE OR REPLACE FUNCTION copilot_guard.forget_restriction(name text) RETURNS boolean
    LANGUAGE c AS 'MODULE_PATHNAME', 'copilot_guard_forget_restriction';
COMMENT ON FUNCTION copilot_guard.forget_restriction IS 'Drops a remembered name, and says whether there was one.';
