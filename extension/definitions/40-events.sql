
-- The event store. Its functions are VOLATILE, which also keeps guarded roles from calling them.

CREATE OR REPLACE FUNCTION copilot_guard._plan_events(internal) RETURNS internal
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'copilot_guard_plan_events';

CREATE OR REPLACE FUNCTION copilot_guard.read_events(since timestamptz DEFAULT NULL)
RETURNS TABLE (seq bigint, "time" timestamptz, action text, rule text, severity text, role text, end_user text,
               database text, application_name text, client_addr text, pid integer, object text, statement text,
               lost bigint, hash text)
LANGUAGE c VOLATILE SUPPORT copilot_guard._plan_events AS 'MODULE_PATHNAME', 'copilot_guard_read_events';

CREATE OR REPLACE FUNCTION copilot_guard.verify_events(
    OUT ok boolean, OUT events bigint, OUT head text, OUT problem text)
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'copilot_guard_verify_events';

CREATE OR REPLACE FUNCTION copilot_guard.event_store_status(
    OUT worker_pid integer, OUT queued_bytes bigint, OUT unrecorded_lost bigint, OUT problem text)
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'copilot_guard_event_store_status';

-- The columns of read_events cannot change without dropping what users built on it. This one has more, and serves
-- whoever may execute that one.
CREATE OR REPLACE FUNCTION copilot_guard._read_events(since timestamptz DEFAULT NULL)
RETURNS TABLE (seq bigint, "time" timestamptz, action text, rule text, severity text, role text, end_user text,
               database text, application_name text, client_addr text, pid integer, object text, statement text,
               lost bigint, hash text, old_value text, new_value text)
LANGUAGE c VOLATILE SUPPORT copilot_guard._plan_events AS 'MODULE_PATHNAME', 'copilot_guard_read_whole_events';

CREATE OR REPLACE VIEW copilot_guard.events AS SELECT * FROM copilot_guard._read_events();

CREATE OR REPLACE VIEW copilot_guard.stats AS
SELECT role, rule, action, count(*) FILTER (WHERE lost IS NULL) AS events, coalesce(sum(lost), 0)::bigint AS lost,
       min("time") AS first_time, max("time") AS last_time
FROM (SELECT role, rule, action, lost, "time" FROM copilot_guard.read_events()
      UNION ALL
      SELECT NULL, 'events_lost', 'noticed', unrecorded_lost, NULL
      FROM copilot_guard.event_store_status() WHERE unrecorded_lost > 0) AS stored_or_lost
GROUP BY role, rule, action;

COMMENT ON VIEW copilot_guard.events IS 'the stored events of the whole server, oldest first';
COMMENT ON VIEW copilot_guard.stats IS 'the stored and the lost events, counted by role, rule and action';
COMMENT ON FUNCTION copilot_guard.read_events IS 'the stored events from a time on';
COMMENT ON FUNCTION copilot_guard.verify_events IS 'checks the hash chain of the stored events';
COMMENT ON FUNCTION copilot_guard.event_store_status IS 'whether events are reaching the disk';
