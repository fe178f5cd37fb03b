"""A read of a foreign table writes nothing on the other side, and its errors quote no restricted value."""

import pytest

from rules.clinic import OK, last_outcome, message, outcome, value

pytestmark = pytest.mark.usefixtures("annex")

# The other side is this database again, read by an unguarded role whose errors stay out of the log.
ANNEX = """
DROP ROLE IF EXISTS far_reader;
CREATE ROLE far_reader LOGIN IN ROLE staff;
ALTER ROLE far_reader SET log_min_messages = panic;
CREATE EXTENSION postgres_fdw;
CREATE EXTENSION file_fdw;
CREATE TABLE knocks (n int);
CREATE FUNCTION knock() RETURNS int LANGUAGE sql AS 'INSERT INTO foreign_tables.knocks VALUES (1) RETURNING n';
CREATE VIEW knocking AS SELECT knock() AS n;
CREATE VIEW numbering AS SELECT nextval('journal_id_seq')::int AS n;
CREATE VIEW numeric_ssns AS SELECT id, ssn FROM patients WHERE ssn::int > 0;
CREATE VIEW numeric_names AS SELECT id FROM patients WHERE name::int > 0;
DO $$ BEGIN
    EXECUTE format('CREATE SERVER here FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host %L, port %L, dbname %L,
                    async_capable %L)', '127.0.0.1', current_setting('port'), current_database(), 'true');
END $$;
CREATE USER MAPPING FOR PUBLIC SERVER here OPTIONS (user 'far_reader', password_required 'false');
CREATE FOREIGN TABLE far_knocking (n int) SERVER here OPTIONS (table_name 'knocking');
CREATE FOREIGN TABLE far_numbering (n int) SERVER here OPTIONS (table_name 'numbering');
CREATE FOREIGN TABLE far_knocks (n int) SERVER here OPTIONS (table_name 'knocks');
CREATE FOREIGN TABLE far_patients (id int, ssn text) SERVER here OPTIONS (schema_name 'public', table_name 'patients');
CREATE FOREIGN TABLE far_ssns (id int, ssn text) SERVER here OPTIONS (table_name 'numeric_ssns');
CREATE FOREIGN TABLE far_names (id int) SERVER here OPTIONS (table_name 'numeric_names');
CREATE TABLE sharded (n int) PARTITION BY LIST (n);
CREATE FOREIGN TABLE shard_1 PARTITION OF sharded FOR VALUES IN (1) SERVER here OPTIONS (table_name 'knocking');
CREATE FOREIGN TABLE shard_2 PARTITION OF sharded FOR VALUES IN (2) SERVER here OPTIONS (table_name 'knocks');
CREATE TABLE archive (id int, ssn text) PARTITION BY LIST (id);
CREATE FOREIGN TABLE archive_far PARTITION OF archive DEFAULT SERVER here OPTIONS (table_name 'numeric_ssns');
CREATE VIEW over_knocking AS TABLE far_knocking;
CREATE FUNCTION knocks_inline() RETURNS SETOF int STABLE LANGUAGE sql AS 'TABLE far_knocking';
CREATE FUNCTION knocks_late() RETURNS int STABLE LANGUAGE plpgsql AS $$
BEGIN
    BEGIN PERFORM FROM far_knocks; EXCEPTION WHEN division_by_zero THEN END;
    RETURN (TABLE far_knocking);
END $$;
CREATE FUNCTION quiet_block() RETURNS int STABLE LANGUAGE plpgsql AS $$
BEGIN PERFORM FROM far_knocks; RETURN 1; EXCEPTION WHEN division_by_zero THEN END $$;
CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;
CREATE FOREIGN TABLE ragged (id int, ssn text) SERVER files
    OPTIONS (program 'echo 1,yzaaz,2 | tr yza xyz', format 'csv');
SELECT copilot_guard.restrict_column(t, 'ssn') FROM unnest('{far_patients,far_ssns,archive,ragged}'::regclass[]) t;
GRANT ALL ON knocks, far_knocks TO staff;
"""


@pytest.fixture(autouse=True)
def nothing_is_written(clinic, annex):
    yield
    assert clinic.sql("DELETE FROM knocks RETURNING n") == []


@pytest.mark.parametrize("steps", [
    ["TABLE far_knocking"], ["TABLE far_numbering"], ["TABLE over_knocking"], ["TABLE sharded"],
    ["SELECT sum(n) FROM far_knocking"], ["SELECT count(*) FROM far_knocking LEFT JOIN far_knocks USING (n)"],
    ["SELECT (TABLE far_knocking)"], ["WITH k AS MATERIALIZED (TABLE far_knocking) TABLE k"],
    ["SELECT * FROM knocks_inline()"], ["SELECT knocks_inline()"], ["SELECT knocks_late()"],
    ["SELECT quiet_block(), (TABLE far_knocking)"],
    ["EXPLAIN ANALYZE TABLE far_knocking"], ["DECLARE c CURSOR WITH HOLD FOR TABLE far_knocking"],
    ["DECLARE c SCROLL CURSOR WITH HOLD FOR TABLE visits LIMIT (TABLE far_knocking)"],
    ["PREPARE p AS TABLE far_knocking", "EXECUTE p"],
    ["TABLE far_knocks", "TABLE far_knocking"],
    ["BEGIN", "TABLE far_knocks", "COMMIT AND CHAIN", "TABLE far_knocking"],
    ["BEGIN", "SAVEPOINT s", "TABLE far_knocks", "RELEASE s", "TABLE far_knocking"],
    ["BEGIN", "SAVEPOINT s", "TABLE far_knocks", "ROLLBACK TO s", "TABLE far_knocking"],
    ["BEGIN", "DECLARE c CURSOR FOR TABLE far_knocking", "SAVEPOINT s", "TABLE far_knocks", "RELEASE s", "FETCH c"],
], ids=" / ".join)
def test_a_remote_view_cannot_write(guarded, steps):
    assert last_outcome(guarded, *steps) == "write_statement"


def test_plain_foreign_tables_work(guarded):
    assert value(guarded, "SELECT count(*) FROM far_patients a JOIN far_patients b USING (id)") == 40
    assert value(guarded, "SELECT (SELECT id FROM far_patients f WHERE f.id = v.id) FROM visits v WHERE id = 7") == 7
    assert value(guarded, "SELECT count(*) FROM sharded WHERE n = 2") == 0
    assert outcome(guarded, "EXPLAIN (ANALYZE, VERBOSE) SELECT id FROM far_patients") == OK
    assert outcome(guarded, "TABLE far_patients") == "restricted_column"


def test_the_app_can_write_there_afterwards(app, model):
    with app.transaction():
        app.execute(f"SET LOCAL ROLE {model}")
        app.execute("TABLE far_knocks")
    with app.transaction(force_rollback=True):
        assert outcome(app, "INSERT INTO far_knocks VALUES (1)") == OK


@pytest.mark.parametrize("table, sqlstate", [("far_ssns", "22P02"), ("archive", "22P02"), ("ragged", "22P04")])
def test_an_error_of_the_wrapper_quotes_no_restricted_value(guarded, table, sqlstate):
    assert outcome(guarded, f"SELECT id FROM {table}") == outcome(guarded, f"SELECT count(*) FROM {table}") == sqlstate


def test_an_error_about_an_open_table_keeps_its_text(guarded):
    assert "Patient 1" in message(guarded, "TABLE far_names")
