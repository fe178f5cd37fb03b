
-- The record of reads, which is the second stream of the event store.

-- A line with a rule is no read, but the store's own note of a gap.
CREATE OR REPLACE FUNCTION copilot_guard.read_reads(since timestamptz DEFAULT NULL)
RETURNS TABLE (seq bigint, "time" timestamptz, role text, end_user text, database text, application_name text,
               client_addr text, statement text, named_relations text[], columns text[], masked text[], rows bigint,
               bytes bigint, duration_us bigint, sqlstate text, named jsonb, hash text, rule text, lost bigint)
LANGUAGE c VOLATILE SUPPORT copilot_guard._plan_events AS 'MODULE_PATHNAME', 'copilot_guard_read_reads';

CREATE OR REPLACE FUNCTION copilot_guard.read_totals(since timestamptz DEFAULT NULL, step interval DEFAULT '1 hour')
RETURNS TABLE (by text, database text, role text, key text, "time" timestamptz, reads bigint, rows bigint,
               bytes bigint, failed bigint, first_time timestamptz, last_time timestamptz)
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'copilot_guard_read_totals';

CREATE OR REPLACE FUNCTION copilot_guard.verify_reads(
    OUT ok boolean, OUT events bigint, OUT head text, OUT problem text)
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'copilot_guard_verify_reads';

CREATE OR REPLACE FUNCTION copilot_guard.read_store_status(
    OUT worker_pid integer, OUT queued_bytes bigint, OUT unrecorded_lost bigint, OUT problem text)
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'copilot_guard_read_store_status';

CREATE OR REPLACE VIEW copilot_guard.reads AS
SELECT seq, "time", role, end_user, database, application_name, client_addr, statement, named_relations, columns,
       masked, rows, bytes, duration_us::float8 / 1000 AS duration_ms, sqlstate, named, hash
FROM copilot_guard.read_reads() WHERE rule IS NULL;

CREATE OR REPLACE VIEW copilot_guard.read_gaps AS
SELECT seq, "time", rule, lost FROM copilot_guard.read_reads() WHERE rule IS NOT NULL
UNION ALL
SELECT NULL, now(), 'reads_lost', unrecorded_lost FROM copilot_guard.read_store_status() WHERE unrecorded_lost > 0;

COMMENT ON VIEW copilot_guard.reads IS 'the data queries that ran under record_reads on the whole server';
COMMENT ON VIEW copilot_guard.read_gaps IS 'where the record of reads is incomplete';
COMMENT ON FUNCTION copilot_guard.read_reads IS 'the stored reads and gaps from a time on';
COMMENT ON FUNCTION copilot_guard.read_totals IS 'the stored reads, summed by time, by column and by end user';
COMMENT ON FUNCTION copilot_guard.verify_reads IS 'checks the hash chain of the stored reads';
COMMENT ON FUNCTION copilot_guard.read_store_status IS 'whether reads are reaching the disk';
