"""An owner's timeouts can only be lowered, and nothing outlasts the time limit."""

import glob
import os

import psycopg
import pytest

from harness.cluster import running_cluster, wait_until
from harness.shop import lacks_neighbours
from rules.clinic import OK, last_outcome, outcome, value

pytestmark = pytest.mark.usefixtures("annex")

ANNEX = """
CREATE FUNCTION stubborn() RETURNS int STABLE LANGUAGE plpgsql AS $$
BEGIN
    LOOP BEGIN PERFORM pg_sleep(60); EXCEPTION WHEN query_canceled THEN END; END LOOP;
END $$;
CREATE FUNCTION excused() RETURNS int STABLE LANGUAGE plpgsql AS $$
BEGIN PERFORM pg_sleep(60); EXCEPTION WHEN query_canceled THEN RETURN 0; END $$;
CREATE FUNCTION lifts() RETURNS text STABLE LANGUAGE sql AS $$ SELECT set_config('lock_timeout', '0', false) $$;
"""
TIMEOUTS = ["statement_timeout", "lock_timeout", "idle_in_transaction_session_timeout", "transaction_timeout"]


@pytest.fixture(params=TIMEOUTS)
def timeout(clinic, request):
    if request.param == "transaction_timeout" and clinic.version < 17:
        pytest.skip("this version has no transaction_timeout")
    return request.param


def test_an_owners_timeout_can_be_lowered_but_not_raised(clinic, timeout):
    role = clinic.role()
    clinic.sql(f"ALTER ROLE {role} SET {timeout} = '5min'")
    with clinic.connect(role) as guarded:
        for change in (f"SET {timeout} = 0", f"SET {timeout} = '1h'", f"SELECT set_config('{timeout}', '0', false)",
                       f"SELECT set_config('{timeout}', NULL, false)", f"RESET {timeout}", "RESET ALL", "DISCARD ALL"):
            guarded.execute(f"SET {timeout} = '2min'")
            assert value(guarded, f"SHOW {timeout}") == "2min"
            guarded.execute(change)
            assert value(guarded, f"SHOW {timeout}") == "5min", change


def test_the_apps_timeout_holds_under_its_local_role(app, model, timeout):
    app.execute(f"SET {timeout} = '5min'")
    for change in (f"SET {timeout} = 0", f"SET LOCAL {timeout} TO DEFAULT", f"RESET {timeout}", "RESET ALL",
                   f"SELECT set_config('{timeout}', NULL, true)"):
        with app.transaction():
            app.execute(f"SET LOCAL ROLE {model}")
            app.execute(change)
            assert value(app, f"SHOW {timeout}") == "5min", change
    app.execute(f"SET {timeout} = 0")
    assert value(app, f"SHOW {timeout}") == "0"


def test_a_timeout_that_no_owner_set_is_free(guarded):
    guarded.execute("SET lock_timeout = '1h'; SET lock_timeout = 0")
    assert value(guarded, "SHOW lock_timeout") == "0"


def test_a_function_cannot_raise_it_either(clinic, model):
    with clinic.connect(model, options="-c lock_timeout=5min") as guarded:
        guarded.execute("SELECT lifts()")
        assert value(guarded, "SHOW lock_timeout") == "5min"


def test_many_savepoints_are_told_from_the_apps(app, model):
    app.execute("BEGIN; SAVEPOINT apps")
    app.execute(f"SET LOCAL ROLE {model}")
    with app.pipeline():
        for number in range(2000):
            app.execute(f"SAVEPOINT s{number}")
    assert last_outcome(app, "ROLLBACK TO s1500", "RELEASE s700", "ROLLBACK TO s699") == OK
    assert outcome(app, "ROLLBACK TO apps") == "statement_not_allowed"


def test_a_function_that_catches_the_cancel_gives_no_answer(clinic):
    with clinic.guarded(max_runtime_ms=200, allow_functions=["pg_sleep"]) as guarded:
        assert outcome(guarded, "SELECT excused()") == "timeout"
        assert outcome(guarded, "SELECT 1") == OK


@pytest.mark.parametrize("sql", [
    "SELECT stubborn()",
    "SELECT strpos(repeat('a', 4000000), repeat('a', 1000000) || 'b' || repeat('a', 1000000))",
], ids=["catches every cancel", "never checks for one"])
def test_a_session_that_will_not_stop_is_ended_alone(clinic, app, sql):
    role = clinic.role(max_runtime_ms=300, allow_functions=["pg_sleep"])
    with clinic.connect(role) as guarded:
        with pytest.raises(psycopg.OperationalError, match=r"copilot_guard\[timeout\].*session is ended"):
            guarded.execute(sql)
    wait_until(lambda: value(app, "SELECT count(*) FROM pg_stat_activity WHERE usename = %s", [role]) == 0)
    assert clinic.actions(role) == [("refused", "timeout")]


def test_setting_the_wall_clock_changes_no_limit(monkeypatch):
    libraries = glob.glob("/usr/lib/*/faketime/libfaketime.so.1")
    if not libraries:
        lacks_neighbours({"libfaketime"})
    if "ASAN_OPTIONS" in os.environ:
        pytest.skip("a sanitizer must be the first library loaded")
    with running_cluster() as cluster:
        offset = cluster.home / "offset"
        offset.write_text("+0")
        with monkeypatch.context() as environment:
            for name, setting in {"LD_PRELOAD": libraries[0], "FAKETIME_TIMESTAMP_FILE": str(offset),
                                  "FAKETIME_NO_CACHE": "1", "FAKETIME_DONT_FAKE_MONOTONIC": "1"}.items():
                environment.setenv(name, setting)
            cluster.restart()
        cluster.sql("""CREATE EXTENSION copilot_guard; CREATE ROLE reader LOGIN;
            SELECT copilot_guard.guard_role('reader',
                '{"queries_per_minute": 1, "max_runtime_ms": 500, "allow_functions": ["pg_sleep"]}')""")
        with cluster.connect("reader") as guarded:
            assert outcome(guarded, "SELECT generate_series(1, 2)") == OK
            today = value(guarded, "SELECT now()")
            offset.write_text("+2d")
            assert (value(guarded, "SELECT now()") - today).days >= 1
            assert outcome(guarded, "SELECT generate_series(1, 2)") == "rate_limit"
            guarded.pgconn.send_query(b"SELECT pg_sleep(60)")
            offset.write_text("-2d")
            results = list(iter(guarded.pgconn.get_result, None))
            assert b"copilot_guard[timeout]" in results[0].error_message
