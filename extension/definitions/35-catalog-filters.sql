
-- The guard puts these into pg_stats and pg_sequences when a guarded role reads them.
CREATE OR REPLACE FUNCTION copilot_guard._check_statistics(relation oid, column_number smallint) RETURNS boolean
    LANGUAGE c VOLATILE STRICT AS 'MODULE_PATHNAME', 'copilot_guard_check_statistics';

CREATE OR REPLACE FUNCTION copilot_guard._open_last_value(sequence regclass) RETURNS bigint
    LANGUAGE c VOLATILE STRICT AS 'MODULE_PATHNAME', 'copilot_guard_open_last_value';
