"""A change that matters reaches an open session at its next statement, and any other change costs it nothing."""

import pytest

from rules.clinic import OK, outcome, value

pytestmark = pytest.mark.usefixtures("annex")

ANNEX = """
CREATE TABLE readings (id int, level int, source text) PARTITION BY RANGE (id);
DO $$ BEGIN
    FOR n IN 0..59 LOOP
        EXECUTE format('CREATE TABLE readings_%s PARTITION OF readings FOR VALUES FROM (%1$s) TO (%s)', n, n + 1);
    END LOOP;
END $$;
SELECT copilot_guard.restrict_column('readings_59', 'source');
CREATE FUNCTION doubled(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT 2 * $1';
CREATE VIEW levels AS SELECT id, doubled(level) AS level FROM readings;
CREATE TABLE bystander (n int);
"""
QUERY = "SELECT level FROM levels JOIN roster USING (id) WHERE id = 3"
# Whatever the guard works out about a relation or a function, it begins by reading its labels.
LABEL_READS = "SELECT pg_stat_get_xact_numscans('pg_seclabel_object_index'::regclass)"
COUNTER = ["pg_stat_get_xact_numscans"]


@pytest.fixture(scope="module")
def model(clinic):
    return clinic.role(queries_per_minute=None, allow_functions=COUNTER)


def label_reads(connection, *steps):
    with connection.transaction():
        connection.execute(LABEL_READS)
        before = value(connection, LABEL_READS)
        for step in steps:
            step() if callable(step) else connection.execute(step)
        return value(connection, LABEL_READS) - before


def test_the_first_use_of_a_table_does_not_look_at_each_partition(guarded):
    assert 0 < label_reads(guarded, QUERY) < 60
    assert label_reads(guarded, QUERY) == 0


@pytest.mark.parametrize("change", [
    "CREATE TABLE passing (n int PRIMARY KEY); DROP TABLE passing", "CREATE TEMP TABLE scratch AS SELECT 1",
    "INSERT INTO bystander VALUES (1); ANALYZE bystander", "TRUNCATE bystander", "GRANT SELECT ON bystander TO app",
    "CREATE FUNCTION passing() RETURNS int RETURN 1; DROP FUNCTION passing",
    "CREATE SCHEMA passing; DROP SCHEMA passing", "CREATE ROLE passing; DROP ROLE passing",
])
def test_an_unrelated_change_empties_no_cache(clinic, guarded, change):
    guarded.execute(QUERY)
    assert label_reads(guarded, lambda: clinic.sql(change), QUERY) == 0


def test_a_change_to_one_partition_costs_a_look_at_that_one(clinic, guarded):
    guarded.execute(QUERY)
    assert label_reads(guarded, lambda: clinic.sql("ANALYZE readings_7"), QUERY) < 5


@pytest.mark.parametrize("change", ["CREATE TABLE passing (); DROP TABLE passing", "TRUNCATE bystander"])
def test_nor_does_it_make_a_statement_be_planned_again(clinic, guarded, change):
    clinic.sql("CREATE OR REPLACE FUNCTION planned_at() RETURNS timestamptz IMMUTABLE LANGUAGE plpgsql"
               " AS 'BEGIN RETURN clock_timestamp(); END'")
    guarded.execute("PREPARE p AS SELECT planned_at() FROM vendors")
    first = value(guarded, "EXECUTE p")
    clinic.sql(change)
    assert value(guarded, "EXECUTE p") == first


def test_taking_known_roles_in_turns_empties_no_cache(clinic, app, model):
    roles = [model, clinic.role(deny_relations=["public.vendors"], allow_functions=COUNTER)]
    for role in roles:
        assert label_reads(app, f"SET LOCAL ROLE {role}", QUERY) > 0
    for role in roles * 2:
        assert label_reads(app, f"SET LOCAL ROLE {role}", QUERY) == 0
    app.execute("PREPARE p AS TABLE vendors")
    for role, expected in zip(roles * 2, [OK, "restricted_relation"] * 2):
        with app.transaction(force_rollback=True):
            app.execute(f"SET LOCAL ROLE {role}")
            assert outcome(app, "EXECUTE p") == expected


MOVING = """
CREATE SCHEMA moving;
CREATE TABLE moving.t AS SELECT 1 AS id, 'a' AS a, 'b' AS b;
SELECT copilot_guard.restrict_column('moving.t', 'b');
CREATE FUNCTION moving.f(text) RETURNS text STABLE LANGUAGE sql AS 'SELECT $1';
CREATE VIEW moving.low AS SELECT a FROM moving.t;
CREATE VIEW moving.high AS SELECT moving.f(a) AS a FROM moving.low;
CREATE MATERIALIZED VIEW moving.kept AS TABLE moving.high;
"""


@pytest.mark.parametrize("in_block", [False, True])
@pytest.mark.parametrize("relation, change, expected", [
    ("high", "CREATE OR REPLACE VIEW moving.low AS SELECT b AS a FROM moving.t", "restricted_column"),
    ("kept", "CREATE OR REPLACE VIEW moving.low AS SELECT b AS a FROM moving.t; REFRESH MATERIALIZED VIEW moving.kept",
     "restricted_column"),
    ("kept", "CREATE OR REPLACE FUNCTION moving.f(text) RETURNS text STABLE RETURN (SELECT b FROM moving.t);"
     " REFRESH MATERIALIZED VIEW moving.kept", "restricted_column"),
    ("high", "SELECT copilot_guard.restrict_column('moving.t', 'a')", "restricted_column"),
    ("high", "ALTER TABLE moving.t SET SCHEMA payroll", "restricted_column"),
    ("high", "ALTER FUNCTION moving.f VOLATILE", "function_not_allowed"),
    ("high", "ALTER FUNCTION moving.f SECURITY DEFINER", "function_not_allowed"),
    ("high", "ALTER FUNCTION moving.f RENAME TO shunned", "function_not_allowed"),
    ("high", "SECURITY LABEL FOR copilot_guard ON FUNCTION moving.f IS 'denied'", "function_not_allowed"),
])
def test_a_change_that_matters_is_noticed(clinic, relation, change, expected, in_block):
    clinic.sql(MOVING)
    try:
        with clinic.guarded(deny_functions=["shunned"]) as guarded:
            guarded.prepare_threshold = 0
            query = f"SELECT a FROM moving.{relation}"
            assert outcome(guarded, query) == outcome(guarded, query) == OK
            if in_block:
                guarded.execute("BEGIN")
            clinic.sql(change)
            assert outcome(guarded, query) == expected
    finally:
        clinic.sql("DROP SCHEMA moving CASCADE; DROP TABLE IF EXISTS payroll.t")
        clinic.forget_names()


def test_a_concurrent_refresh_is_noticed(clinic, guarded):
    clinic.sql(MOVING + "CREATE UNIQUE INDEX ON moving.kept (a)")
    try:
        guarded.execute("PREPARE p AS TABLE moving.kept; EXECUTE p")
        clinic.sql("CREATE OR REPLACE VIEW moving.low AS SELECT b AS a FROM moving.t")
        clinic.sql("REFRESH MATERIALIZED VIEW CONCURRENTLY moving.kept")
        assert outcome(guarded, "EXECUTE p") == "restricted_column"
    finally:
        clinic.sql("DROP SCHEMA moving CASCADE")
