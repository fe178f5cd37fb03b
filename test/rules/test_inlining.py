"""The server may inline a SQL function, and the rules hold for its body all the same."""

import pytest

from rules.clinic import OK, last_outcome, outcome, rows, value

pytestmark = pytest.mark.usefixtures("annex")

ANNEX = """
CREATE FUNCTION is_first(int) RETURNS boolean STABLE LANGUAGE sql AS 'SELECT $1 = 1';
CREATE FUNCTION is_first_atomic(int) RETURNS boolean IMMUTABLE LANGUAGE sql RETURN is_first($1);
CREATE OPERATOR ### (FUNCTION = is_first, RIGHTARG = int);
CREATE FUNCTION visits_of(wanted int DEFAULT 1) RETURNS SETOF visits STABLE LANGUAGE sql
    AS 'SELECT * FROM visits WHERE id = wanted';
CREATE FUNCTION visits_again(int) RETURNS SETOF visits STABLE LANGUAGE sql
    BEGIN ATOMIC SELECT * FROM visits_of($1); END;
CREATE FUNCTION ward_list() RETURNS TABLE (id int, ward text) STABLE LANGUAGE sql AS 'SELECT id, ward FROM patients';
CREATE FUNCTION vouched(int) RETURNS SETOF int STABLE LANGUAGE sql AS 'SELECT id FROM visits WHERE id = $1';
SECURITY LABEL FOR copilot_guard ON FUNCTION vouched IS 'trusted';
CREATE FUNCTION lower_case(text) RETURNS text IMMUTABLE LANGUAGE sql AS 'SELECT lower($1)';
CREATE FUNCTION refused_case(text) RETURNS text IMMUTABLE LANGUAGE sql AS 'SELECT upper($1)';
SECURITY LABEL FOR copilot_guard ON FUNCTION refused_case IS 'denied';
CREATE TABLE tags (name text);
CREATE UNIQUE INDEX ON tags (lower_case(name));
CREATE UNIQUE INDEX ON tags (refused_case(name)) WHERE lower_case(name) <> '';
GRANT ALL ON tags TO staff;
CREATE TYPE box_of AS (content text);
CREATE FUNCTION pick() RETURNS text STABLE LANGUAGE sql AS $$ SELECT 'open' $$;
CREATE TABLE wages AS SELECT 'open' AS memo;
CREATE FUNCTION memos() RETURNS SETOF text STABLE LANGUAGE sql AS 'SELECT memo FROM wages';
"""
ROUTES = """
SET check_function_bodies = off;
CREATE SCHEMA routes;
SET search_path = routes, inlining, public;
CREATE FUNCTION f(int) RETURNS text {volatility} LANGUAGE sql {body};
CREATE FUNCTION nested(int) RETURNS text IMMUTABLE LANGUAGE sql AS 'SELECT routes.f($1)';
CREATE FUNCTION atomic_call(int) RETURNS text STABLE LANGUAGE sql RETURN f($1);
CREATE FUNCTION defaulted(x text DEFAULT f(1)) RETURNS text STABLE LANGUAGE sql AS 'SELECT x';
CREATE FUNCTION looped(int) RETURNS text STABLE LANGUAGE plpgsql AS 'BEGIN RETURN routes.f($1); END';
CREATE FUNCTION listed(int) RETURNS SETOF text STABLE LANGUAGE sql AS 'SELECT routes.f($1)';
CREATE FUNCTION listed_again(int) RETURNS SETOF text STABLE LANGUAGE sql BEGIN ATOMIC SELECT * FROM listed($1); END;
CREATE FUNCTION listed_default(x text DEFAULT f(1)) RETURNS SETOF text STABLE LANGUAGE sql AS 'SELECT x';
CREATE OPERATOR !!! (FUNCTION = f, RIGHTARG = int);
CREATE FUNCTION operated(int) RETURNS text STABLE LANGUAGE sql AS 'SELECT OPERATOR(routes.!!!) $1';
CREATE FUNCTION boxed(int) RETURNS box_of STABLE LANGUAGE sql AS 'SELECT ROW(routes.f($1))::box_of';
CREATE CAST (int AS box_of) WITH FUNCTION boxed;
CREATE DOMAIN checked AS int CHECK (f(VALUE) IS NOT NULL);
CREATE VIEW shown AS SELECT * FROM listed(1);
CREATE TABLE policed AS SELECT 1 AS id;
ALTER TABLE policed ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON policed USING (f(id) IS NOT NULL);
"""
CALLS = [
    "SELECT f(1)", "SELECT f(id) FROM patients WHERE id = 1", "SELECT * FROM f(1)", "SELECT nested(1)",
    "SELECT atomic_call(1)", "SELECT defaulted()", "SELECT looped(1)", "SELECT * FROM listed(1)",
    "SELECT * FROM listed_again(1)", "SELECT * FROM listed_default()", "SELECT !!! 1", "SELECT operated(1)",
    "SELECT 1::box_of", "SELECT 1::checked", "TABLE shown", "TABLE policed", "EXECUTE echo(nested(1))",
    "SELECT (SELECT * FROM listed(id)) FROM patients WHERE id = 1",
]


@pytest.mark.parametrize("volatility", ["STABLE", "IMMUTABLE"])
@pytest.mark.parametrize("body, expected", [
    ("AS 'SELECT $1::text'", OK),
    ("RETURN (SELECT name FROM patients WHERE id = $1)", OK),
    ("AS $$ SELECT coalesce(current_setting('app.tenant_id', true), '') $$", OK),
    ("RETURN (SELECT ssn FROM patients WHERE id = $1)", "restricted_column"),
    ("AS 'SELECT code FROM door_codes'", "restricted_relation"),
    ("AS 'SELECT banned()::text'", "function_not_allowed"),
    ("RETURN as_owner()::text", "function_not_allowed"),
    ("AS $$ SELECT table_to_xml('patients', true, true, '')::text $$", "function_not_allowed"),
    ("AS $$ SELECT pg_stat_get_backend_activity($1) $$", "function_not_allowed"),
    ("AS $$ SELECT (pg_stat_get_activity(NULL)).query $$", "restricted_column"),
    ("AS $$ SELECT set_config('work_mem', '1GB', false) $$", "setting_not_allowed"),
    ("RETURN set_config('role', 'none', true)", "setting_not_allowed"),
])
def test_a_body_is_judged_on_every_route(clinic, model, volatility, body, expected):
    clinic.sql(ROUTES.format(volatility=volatility, body=body))
    try:
        with clinic.connect(model, options="-c search_path=routes,inlining,public") as guarded:
            guarded.execute("PREPARE echo(text) AS SELECT $1")
            outcomes = {call: outcome(guarded, call) for call in CALLS}
        for_policy = {"TABLE policed": OK} if "as_owner" in body else {}
        assert outcomes == dict.fromkeys(CALLS, expected) | for_policy
    finally:
        clinic.sql("DROP SCHEMA routes CASCADE")


@pytest.mark.parametrize("source", [
    "visits WHERE is_first(id)", "visits WHERE is_first_atomic(id)", "visits WHERE ### id", "visits_of(7)",
    "visits_of()", "visits_of(wanted => 7)", "visits_again(7)", "ward_list() WHERE id = 3",
    "(VALUES (1), (2)) p(n), visits_of(n)", "visits WHERE id IN (SELECT id FROM visits_again(7))",
    "tags WHERE lower_case(name) = 'a'",
])
def test_the_plan_is_the_one_that_the_app_gets(guarded, app, source):
    plan = rows(guarded, f"EXPLAIN SELECT * FROM {source}")
    assert plan == rows(app, f"EXPLAIN SELECT * FROM {source}") and "Function Scan" not in repr(plan)


def test_a_trusted_function_is_not_inlined(guarded):
    assert "Function Scan" in value(guarded, "EXPLAIN SELECT * FROM vouched(1)")


def test_a_body_is_judged_under_the_search_path_that_it_runs_under(guarded):
    guarded.execute("PREPARE p AS SELECT * FROM inlining.memos()")
    assert value(guarded, "EXECUTE p") == "open"
    guarded.execute("SET search_path = payroll, inlining")
    assert outcome(guarded, "EXECUTE p") == outcome(guarded, "SELECT * FROM memos()") == "restricted_relation"
    assert last_outcome(guarded, "RESET search_path", "EXECUTE p") == OK


@pytest.mark.parametrize("result, harmful, expected", [
    ("text", "SELECT set_config('work_mem', '1GB', false)", "setting_not_allowed"),
    ("text", "SELECT banned()::text", "function_not_allowed"),
    ("SETOF text", "SELECT ssn FROM patients", "restricted_column"),
])
def test_a_replaced_body_is_judged_again(clinic, guarded, result, harmful, expected):
    define = f"CREATE OR REPLACE FUNCTION changing() RETURNS {result} STABLE LANGUAGE sql AS $$ %s $$"
    clinic.sql(define % "SELECT pick()")
    clinic.sql(f"CREATE FUNCTION outside() RETURNS {result} STABLE LANGUAGE sql AS 'SELECT "
               + ("* FROM " if "SETOF" in result else "") + "changing()'")
    guarded.prepare_threshold = 0
    try:
        for body, now in (("SELECT pick()", OK), (harmful, expected), ("SELECT pick()", OK)):
            clinic.sql(define % body)
            for call in ("changing()", "outside()"):
                assert outcome(guarded, f"SELECT * FROM {call}") == now
    finally:
        clinic.sql("DROP FUNCTION changing, outside")


def test_a_plan_that_the_app_inlined_is_not_the_roles(app, model):
    app.execute("PREPARE a AS SELECT * FROM all_ssns(); PREPARE b AS SELECT banned(); EXECUTE a; EXECUTE b")
    for name, expected in (("a", "restricted_column"), ("b", "function_not_allowed")):
        assert last_outcome(app, "BEGIN", f"SET LOCAL ROLE {model}", f"EXECUTE {name}") == expected
        app.execute("ROLLBACK")


def test_the_app_still_finds_its_expression_indexes(app, model):
    with app.transaction():
        app.execute(f"SET LOCAL ROLE {model}")
        app.execute("SELECT FROM tags WHERE lower_case(name) = 'a'")
    for target in ("(lower_case(name))", "(refused_case(name)) WHERE lower_case(name) <> ''"):
        assert outcome(app, f"INSERT INTO tags VALUES ('A') ON CONFLICT {target} DO NOTHING") == OK
