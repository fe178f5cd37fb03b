"""Helpers that only a policy may call, and what would tell of the rows that a policy removes."""

import pytest

from rules.clinic import OK, last_outcome, notices_of, outcome, rows, value

pytestmark = pytest.mark.usefixtures("annex")

ANNEX = """
CREATE TABLE members (login text, team int, token text);
INSERT INTO members SELECT 'ann', 1, ssn FROM patients WHERE id = 1;
SECURITY LABEL FOR copilot_guard ON TABLE members IS 'restricted';
CREATE TABLE memos AS SELECT n AS id, n % 10 AS team FROM generate_series(1, 1000) n;
ALTER TABLE memos ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON memos USING (team = 1);
ANALYZE memos;
CREATE FUNCTION uid() RETURNS text STABLE LANGUAGE sql
    AS $$ SELECT coalesce(nullif(current_setting('request.jwt.claims', true), '')::jsonb ->> 'sub', 'ann') $$;
CREATE FUNCTION teams() RETURNS SETOF int STABLE SECURITY DEFINER LANGUAGE sql SET search_path = row_security
    AS 'SELECT team FROM members WHERE login = uid()';
CREATE FUNCTION my_team() RETURNS int STABLE PARALLEL SAFE SECURITY DEFINER LANGUAGE sql
    AS 'SELECT team FROM members WHERE login = uid()';
CREATE FUNCTION is_member(wanted int) RETURNS boolean SECURITY DEFINER LANGUAGE plpgsql
    AS 'BEGIN RETURN EXISTS (SELECT FROM members WHERE login = uid() AND team = wanted); END';
CREATE FUNCTION may_see(int) RETURNS boolean SECURITY DEFINER LANGUAGE sql AS 'SELECT is_member($1)';
CREATE FUNCTION first_team() RETURNS int LANGUAGE sql AS 'SELECT 1';
CREATE FUNCTION first_team_pl() RETURNS int LANGUAGE plpgsql AS 'BEGIN RETURN first_team(); END';
CREATE FUNCTION inlined() RETURNS int STABLE LANGUAGE sql AS 'SELECT my_team()';
CREATE FUNCTION relayed() RETURNS int STABLE LANGUAGE plpgsql AS 'BEGIN RETURN my_team(); END';
CREATE FUNCTION relayed_set() RETURNS SETOF int STABLE LANGUAGE sql AS 'SELECT my_team()';
CREATE FUNCTION by_argument(n int DEFAULT my_team()) RETURNS int STABLE LANGUAGE sql AS 'SELECT n';
CREATE FUNCTION by_argument_pl(n int DEFAULT my_team()) RETURNS int STABLE LANGUAGE plpgsql AS 'BEGIN RETURN n; END';
CREATE DOMAIN own_team AS int CHECK (VALUE = my_team());
CREATE OPERATOR ### (FUNCTION = is_member, RIGHTARG = int);
CREATE FUNCTION by_operator(int) RETURNS boolean STABLE LANGUAGE sql AS 'SELECT ### $1';
CREATE FUNCTION writing() RETURNS int SECURITY DEFINER LANGUAGE sql
    AS $$ INSERT INTO journal (entry) VALUES ('read') RETURNING 1 $$;
CREATE FUNCTION failing() RETURNS int STABLE SECURITY DEFINER LANGUAGE sql AS 'SELECT token::int FROM members';
CREATE FUNCTION prying() RETURNS int LANGUAGE sql AS 'SELECT team FROM members';
CREATE FUNCTION all_memos() RETURNS SETOF memos STABLE LANGUAGE sql AS 'TABLE memos';
CREATE FUNCTION memo_count() RETURNS bigint STABLE LANGUAGE plpgsql AS 'BEGIN RETURN (SELECT count(*) FROM memos); END';
CREATE VIEW memo_list AS TABLE memos;
ALTER VIEW memo_list OWNER TO app;
"""


@pytest.fixture
def policy(clinic):
    yield lambda condition: clinic.sql(f"ALTER POLICY own ON memos USING ({condition})")
    clinic.sql("ALTER POLICY own ON memos USING (team = 1)")


@pytest.mark.parametrize("condition", [
    "team IN (SELECT teams())", "team IN (SELECT * FROM teams())", "team = (SELECT my_team())", "team = my_team()",
    "team = ANY (ARRAY(SELECT teams()))", "is_member(team)", "may_see(team)", "### team", "team = first_team()",
    "team = inlined()", "team = by_argument()", "(SELECT uid()) = 'ann' AND team = 1",
    "team = first_team_pl()", "team = relayed()", "team IN (SELECT * FROM relayed_set())",
    "team IN (SELECT relayed_set())", "team = by_argument_pl()",
])
def test_a_policy_may_call_helpers(policy, guarded, app, model, condition):
    policy(condition)
    for sql in ("SELECT count(*) FROM memos", "SELECT count(*) FROM memo_list", "SELECT count(*) FROM all_memos()",
                "SELECT memo_count()"):
        assert value(guarded, sql) == 100
    app.execute("PREPARE p AS SELECT count(*) FROM memos")
    for _ in range(2):
        assert value(app, "EXECUTE p") == 100
        with app.transaction():
            app.execute(f"SET LOCAL ROLE {model}")
            assert value(app, "EXECUTE p") == 100


def test_helpers_run_in_parallel_workers(clinic, policy, model):
    policy("team = my_team()")
    options = "-c parallel_setup_cost=0 -c min_parallel_table_scan_size=0 -c parallel_leader_participation=off"
    with clinic.connect(model, options=options) as guarded:
        assert value(guarded, "SELECT count(*) FROM memos") == 100


@pytest.mark.parametrize("call", [
    "my_team()", "(SELECT my_team())", "inlined()", "relayed()", "(SELECT * FROM relayed_set())", "by_argument()",
    "### 1", "by_operator(1)", "first_team()", "by_argument_pl()", "id::own_team",
])
def test_the_role_may_not_call_them_even_beside_the_policy(policy, guarded, call):
    policy("team = my_team() AND is_member(team) AND team = first_team()")
    assert outcome(guarded, f"SELECT {call} FROM memos LIMIT 1") == "function_not_allowed"
    assert outcome(guarded, "TABLE memos") == OK


@pytest.mark.parametrize("call, expected", [
    ("writing()", "write_statement"), ("failing()", "22P02"), ("prying()", "restricted_relation"),
    ("banned()", "function_not_allowed"), ("nextval('journal_id_seq')", "function_not_allowed"),
])
def test_the_other_rules_hold_in_a_policy(policy, guarded, call, expected):
    policy(f"team = {call}")
    assert outcome(guarded, "TABLE memos") == expected


@pytest.mark.parametrize("query", [
    "SELECT id FROM memos WHERE id = 2", "TABLE memo_list", "SELECT * FROM all_memos()",
    "SELECT (SELECT count(*) FROM memos)", "WITH m AS MATERIALIZED (TABLE memos) TABLE m",
])
def test_nothing_counts_the_rows_that_a_policy_removes(guarded, query):
    guarded.execute(f"PREPARE p AS {query}")
    assert "rows" not in repr(rows(guarded, "EXPLAIN (COSTS off) EXECUTE p"))
    assert outcome(guarded, "EXPLAIN ANALYZE EXECUTE p") == "statement_not_allowed"
    for statement in (query, f"DECLARE c CURSOR FOR {query}"):
        for options in ("", "(COSTS)", "(COSTS off, COSTS on)", "(FORMAT JSON)", "(ANALYZE off)"):
            plan = repr(rows(guarded, f"EXPLAIN {options} {statement}")).lower()
            assert "memos" in plan and "rows" not in plan and "cost" not in plan
        for options in ("ANALYZE", "(ANALYZE, COSTS off)", "(ANALYZE off, ANALYZE on)"):
            assert outcome(guarded, f"EXPLAIN {options} {statement}") == "statement_not_allowed"
    notices = notices_of(guarded)
    assert last_outcome(guarded, "SET client_min_messages = debug1", query) == OK
    assert "estimated" not in repr(notices)
    assert estimated_rows(guarded, query) is None


def test_a_prepared_statement_loses_its_costs_too(guarded):
    guarded.execute("PREPARE p AS TABLE memos")
    assert value(guarded, "EXPLAIN EXECUTE p") == "Seq Scan on memos"


def estimated_rows(connection, query):
    return value(connection, "SELECT copilot_guard.check_query(%s)", [query])["estimated_rows"]


def test_other_tables_keep_their_figures(guarded):
    assert "rows=40" in value(guarded, "EXPLAIN SELECT id FROM patients")
    assert "actual" in value(guarded, "EXPLAIN ANALYZE SELECT id FROM patients")
    assert estimated_rows(guarded, "SELECT id FROM patients") == 40


def test_a_refusal_for_cost_tells_no_estimate(clinic):
    with clinic.guarded(max_estimated_rows=10) as guarded:
        with pytest.raises(Exception, match="query_too_expensive") as refusal:
            guarded.execute("TABLE memos")
        assert "100" not in str(refusal.value)
