from collections import Counter
from pathlib import Path

import pytest

from rules.cases import CASES
from rules.clinic import OK, last_outcome, outcome, value


@pytest.fixture(params=CASES, ids=[sql[:70] for _, _, sql in CASES])
def case(request, clinic):
    expected, oldest_version, sql = request.param
    if clinic.version < oldest_version:
        pytest.skip(f"needs PostgreSQL {oldest_version}")
    return expected, sql


def test_both_protocols_and_the_dry_run_agree(clinic, model, case):
    expected, sql = case
    for extended in (False, True):
        with clinic.connect(model) as guarded:
            assert outcome(guarded, sql, binary=extended) == expected
    with clinic.connect(model) as guarded:
        answer = value(guarded, "SELECT copilot_guard.check_query(%s)", [sql])
        assert answer["allowed"] == (expected == OK)
        assert expected == OK or expected in [violation["rule"] for violation in answer["violations"]]
        if expected == OK and sql.startswith(("SELECT", "WITH")):
            with clinic.connect("app") as plain:
                assert Counter(map(repr, guarded.execute(sql))) == Counter(map(repr, plain.execute(sql)))


@pytest.mark.parametrize("sql, rows", [
    ("WITH t AS MATERIALIZED (TABLE typed) SELECT count(id) FROM t", 60),
    ("SELECT count(id) FROM (TABLE typed UNION ALL TABLE typed LIMIT 500) t", 120),
    ("SELECT count(id) FROM typed_twice", 100),
])
def test_an_unread_output_of_a_view_is_never_computed(guarded, sql, rows):
    """Its cast would fail, and quote the restricted value."""
    assert value(guarded, sql) == rows


def test_dynamic_sql_is_judged_as_it_runs(guarded):
    assert outcome(guarded, "SELECT ssn_dynamic()") == "restricted_column"


def test_a_plan_cached_inside_a_trusted_function_does_not_serve_a_direct_call(guarded):
    for _ in range(8):
        assert value(guarded, "SELECT has_ssn(1)")
    assert outcome(guarded, "SELECT ssn_of_pl(1)") == "restricted_column"


@pytest.mark.parametrize("sql, expected", [
    ("EXECUTE p(shout('a'))", OK),
    ("EXECUTE p(unmarked())", "function_not_allowed"),
    ("EXPLAIN EXECUTE p(current_setting('app.signing_key'))", "setting_not_allowed"),
    ("EXECUTE p(ssn_of(1))", "restricted_column"),
])
def test_arguments_of_execute_are_judged(guarded, sql, expected):
    assert last_outcome(guarded, "PREPARE p(text) AS SELECT $1", sql) == expected


@pytest.mark.parametrize("policy, sql, expected", [
    ({"allow_functions": ["pg_sleep"]}, "SELECT pg_sleep(0)", OK),
    ({"allow_functions": ["unmarked"]}, "SELECT unmarked()", "function_not_allowed"),
    ({"allow_functions": ["Public.Unmarked"]}, "SELECT unmarked()", OK),
    ({"allow_functions": ["txid_current"]}, "SELECT txid_current()", OK),
    ({"allow_functions": ["public.banned"]}, "SELECT banned()", "function_not_allowed"),
    ({"deny_functions": ["shout"]}, "SELECT shout('a')", "function_not_allowed"),
    ({"deny_functions": ["other.shout"]}, "SELECT shout('a')", OK),
    ({"deny_relations": ["pg_catalog.pg_proc"]}, "SELECT 1 FROM pg_proc", "restricted_relation"),
    ({"deny_relations": ['"public"."patients"']}, "SELECT name FROM roster", "restricted_column"),
    ({"deny_relations": ["public.patients"]}, "SELECT count(*) FROM visits", OK),
    ({"allow_settings": ["Work_Mem"]}, "SET work_mem = '8MB'", OK),
    ({"allow_settings": ["app.locale"]}, "SELECT current_setting('app.locale', true)", OK),
])
def test_the_lists_of_a_policy(clinic, policy, sql, expected):
    with clinic.guarded(**policy) as guarded:
        assert outcome(guarded, sql) == expected


def test_listings_of_all_settings_leave_out_the_unreadable_ones(guarded, app):
    listed = "SELECT count(*) FROM pg_settings WHERE name = 'primary_conninfo' OR name LIKE 'copilot_guard.event%'"
    assert value(app, listed) > 1
    assert value(guarded, listed) == 0
    names = [row[0] for row in guarded.execute("SHOW ALL")]
    assert "work_mem" in names and "archive_command" not in names


def test_virtual_generated_columns(clinic, guarded):
    if clinic.version < 18:
        pytest.skip("needs PostgreSQL 18")
    clinic.sql("""
        CREATE TABLE badges (pin text, name text, tail text GENERATED ALWAYS AS (right(pin, 2)) VIRTUAL,
                             size int GENERATED ALWAYS AS (length(pin)), loud text GENERATED ALWAYS AS (upper(name)));
        SELECT copilot_guard.restrict_column('badges', 'pin');
        SECURITY LABEL FOR copilot_guard ON COLUMN badges.size IS 'allowed'""")
    assert outcome(guarded, "SELECT tail FROM badges") == "restricted_column"
    assert outcome(guarded, "SELECT size, loud FROM badges") == OK


def test_the_verdict_on_every_built_in_that_is_not_immutable(clinic, model):
    """A function that a new server version adds must be looked at, and then added to the file."""
    reviewed = set((Path(__file__).parent / "built_in_verdicts.txt").read_text().splitlines())
    verdicts = clinic.sql("""
        SELECT CASE WHEN copilot_guard.function_refusal(oid, %s) IS NULL THEN 'allowed ' ELSE 'refused ' END || proname
        FROM pg_proc WHERE oid < 16384 AND provolatile <> 'i'""", [model])
    assert len(verdicts) > 700
    assert sorted({line for line, in verdicts} - reviewed) == []
