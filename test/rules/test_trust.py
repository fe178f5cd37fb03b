"""Nothing that a trusted call makes, be it a cursor, a plan or a prepared statement, serves an untrusted caller."""

import pytest

from rules.clinic import OK, last_outcome, outcome, value

pytestmark = pytest.mark.usefixtures("annex")

ANNEX = """
CREATE FUNCTION opens() RETURNS refcursor STABLE LANGUAGE plpgsql AS $$
DECLARE c refcursor := 'ajar'; BEGIN OPEN c FOR SELECT ssn FROM patients; RETURN c; END $$;
CREATE FUNCTION opens_by_text() RETURNS refcursor STABLE LANGUAGE plpgsql AS $$
DECLARE c refcursor := 'ajar';
BEGIN OPEN c FOR EXECUTE format('SELECT %L', (SELECT min(ssn) FROM patients)); RETURN c; END $$;
CREATE FUNCTION opens_explain() RETURNS refcursor LANGUAGE plpgsql AS $$
DECLARE c refcursor := 'ajar'; line text;
BEGIN
    OPEN c SCROLL FOR EXECUTE format('EXPLAIN VERBOSE SELECT %L', (SELECT min(ssn) FROM patients));
    FETCH c INTO line; RETURN c;
END $$;
CREATE FUNCTION opens_names() RETURNS refcursor STABLE LANGUAGE plpgsql AS $$
DECLARE c refcursor := 'ajar'; BEGIN OPEN c FOR SELECT name FROM patients ORDER BY id; RETURN c; END $$;
CREATE FUNCTION next_of(c refcursor) RETURNS text STABLE LANGUAGE plpgsql AS $$
DECLARE line text; BEGIN FETCH c INTO line; RETURN line; END $$;
CREATE FUNCTION walks() RETURNS boolean STABLE LANGUAGE plpgsql AS 'BEGIN RETURN next_of(opens()) IS NOT NULL; END';
CREATE FUNCTION prepares() RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN EXECUTE format('PREPARE kept AS SELECT %L', (SELECT min(ssn) FROM patients)); RETURN true; END $$;

CREATE FUNCTION folded() RETURNS text STABLE LANGUAGE plpgsql AS 'BEGIN RETURN secretly_reads(1); END';
CREATE FUNCTION folded_in_query() RETURNS text STABLE LANGUAGE plpgsql AS $$
BEGIN RETURN (SELECT secretly_reads(1) FROM vendors); END $$;
CREATE FUNCTION wrapped() RETURNS text IMMUTABLE LANGUAGE sql AS 'SELECT secretly_reads(1)';
CREATE FUNCTION folded_inline() RETURNS text STABLE LANGUAGE plpgsql AS 'BEGIN RETURN wrapped(); END';
CREATE FUNCTION by_argument(text DEFAULT secretly_reads(1)) RETURNS text STABLE LANGUAGE sql AS 'SELECT $1';
CREATE FUNCTION folded_default() RETURNS text STABLE LANGUAGE plpgsql AS 'BEGIN RETURN by_argument(); END';
CREATE FUNCTION listed(text) RETURNS SETOF text STABLE LANGUAGE sql AS 'SELECT $1';
CREATE FUNCTION folded_in_from() RETURNS text STABLE LANGUAGE plpgsql AS $$
BEGIN RETURN (SELECT * FROM listed(secretly_reads(1))); END $$;
CREATE FUNCTION gives_something(call text) RETURNS boolean STABLE LANGUAGE plpgsql AS $$
DECLARE answer text; BEGIN EXECUTE 'SELECT ' || call INTO answer; RETURN answer IS NOT NULL; END $$;
CREATE FUNCTION fails_after(call text) RETURNS boolean STABLE LANGUAGE plpgsql AS $$
BEGIN EXECUTE 'SELECT ' || call; RAISE 'no'; END $$;
CREATE FUNCTION survives(call text) RETURNS text STABLE LANGUAGE plpgsql AS $$
BEGIN RETURN fails_after(call); EXCEPTION WHEN raise_exception THEN RETURN ssn_of_pl(1); END $$;
CREATE FUNCTION lengths() RETURNS SETOF int STABLE LANGUAGE sql AS 'SELECT length(ssn) FROM patients';
CREATE FUNCTION is_set(text) RETURNS boolean STABLE LANGUAGE sql AS 'SELECT $1 IS NOT NULL';
""" + "".join(
    f"SECURITY LABEL FOR copilot_guard ON FUNCTION {name} IS 'trusted';"
    for name in "opens opens_by_text opens_explain walks prepares gives_something fails_after lengths is_set".split())


@pytest.mark.parametrize("opener", ["opens", "opens_by_text", "opens_explain"])
@pytest.mark.parametrize("sql", ["FETCH ALL FROM ajar", "MOVE ALL IN ajar", "SELECT next_of('ajar')"])
def test_a_cursor_left_open_under_trust_is_closed_to_the_role(guarded, opener, sql):
    assert last_outcome(guarded, "BEGIN", f"SELECT {opener}()", sql) != OK


def test_nor_can_the_same_statement_fetch_from_it(guarded):
    assert outcome(guarded, "SELECT next_of(opens())") != OK


def test_its_text_is_not_listed(guarded):
    guarded.execute("BEGIN; SELECT opens_by_text()")
    assert outcome(guarded, "SELECT statement FROM pg_cursors") == "restricted_column"


def test_cursors_work_within_trust_and_without_it(guarded):
    assert value(guarded, "SELECT walks()") is True
    guarded.execute("BEGIN; SELECT opens_names()")
    assert value(guarded, "SELECT next_of('ajar')") == "Patient 1"
    assert value(guarded, "FETCH ajar") == "Patient 2"


def test_a_statement_prepared_under_trust_ends_with_the_call(guarded):
    assert last_outcome(guarded, "PREPARE own AS SELECT 1", "SELECT prepares()", "EXECUTE kept") == "26000"
    assert outcome(guarded, "EXECUTE own") == OK


@pytest.mark.parametrize("call", [
    "folded()", "folded_in_query()", "folded_inline()", "folded_default()", "folded_in_from()", "ssn_of_pl(1)"])
def test_a_plan_made_under_trust_does_not_serve_the_next_caller(guarded, call):
    for _ in range(2):
        assert value(guarded, f"SELECT gives_something('{call}')") is True
        assert outcome(guarded, f"SELECT {call}") == "restricted_column"
    assert outcome(guarded, f"SELECT fails_after('{call}')") == "P0001"
    assert outcome(guarded, f"SELECT {call}") == "restricted_column"
    assert outcome(guarded, f"SELECT gives_something('{call}'), {call} FROM vendors") == "restricted_column"


@pytest.mark.parametrize("call", ["folded()", "folded_in_query()", "folded_in_from()"])
def test_nor_does_a_plan_that_the_app_made(app, model, call):
    for _ in range(2):
        app.execute(f"SELECT {call}")
        assert last_outcome(app, "BEGIN", f"SET LOCAL ROLE {model}", f"SELECT {call}") == "restricted_column"
        app.execute("ROLLBACK")


@pytest.mark.parametrize("sql", [
    "SELECT survives('1')",
    "SELECT is_set(ssn_of(1))",
    "SELECT is_set(secretly_reads(1))",
    "SELECT is_set(ssn) FROM patients",
    "SELECT ssn_of_pl(lengths())",
    "SELECT ssn_of_pl(n) FROM lengths() n",
])
def test_trust_covers_neither_arguments_nor_what_follows(guarded, sql):
    assert outcome(guarded, sql) == "restricted_column"


def test_a_trusted_function_may_return_a_set(guarded):
    assert value(guarded, "SELECT count(*) FROM lengths()") == 40
    assert value(guarded, "SELECT lengths() LIMIT 1") == 7
    assert outcome(guarded, "SELECT ssn_of(1)") == "restricted_column"
