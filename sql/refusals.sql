-- The model often sees only the primary message, so each must say how to retry.
\set VERBOSITY terse
SELECT current_user AS admin \gset
CREATE ROLE regress_refusals LOGIN IN ROLE pg_read_all_data, pg_write_all_data;
CREATE TABLE guests (id int, "Full Name" text, passport text);
INSERT INTO guests SELECT n, 'Guest ' || n, 'P' || n FROM generate_series(1, 100) AS n;
CREATE TABLE safes (code text);
CREATE VIEW wake_up_calls AS SELECT pg_sleep(1)::text AS ring;
ANALYZE guests;
SELECT copilot_guard.guard_role('regress_refusals', '{"max_rows": 3, "max_result_bytes": 999, "max_estimated_rows": 999}');
SELECT copilot_guard.restrict_column('guests', 'passport'), copilot_guard.add_canary('Guest 77');
SECURITY LABEL FOR copilot_guard ON TABLE safes IS 'restricted';

\c - regress_refusals
SELECT id, "Full Name" FROM guests ORDER BY id LIMIT 3;
SELECT * FROM guests;
SELECT count(*) FROM safes;
DELETE FROM guests;
SELECT id FROM guests FOR UPDATE;
COPY guests TO STDOUT;
SELECT max(id) FROM guests \; SELECT min(id) FROM guests \g /dev/null
SET work_mem = '1GB';
SELECT current_setting('app.secret');
SELECT pg_sleep(1);
TABLE wake_up_calls;
SELECT id FROM guests;
SELECT repeat('x', 1000);
SELECT count(*) FROM guests a, guests b;
SELECT "Full Name" FROM guests WHERE id = 77;

\c - :admin
SELECT copilot_guard.guard_role('regress_refusals', '{"on_row_cap": "truncate"}');
\c - regress_refusals
SELECT id FROM guests ORDER BY id DESC;

\c - :admin
SELECT copilot_guard.remove_canary('Guest 77');
DROP TABLE guests, safes;
DROP VIEW wake_up_calls;
DROP ROLE regress_refusals;
