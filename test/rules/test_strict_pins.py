import json

import psycopg
import pytest

from rules.clinic import OK, last_outcome, notices_of, outcome, value

ANNEX = """
CREATE VIEW pinning AS SELECT copilot_guard.pin(current_setting('app.key'), '{"app.tenant_id": "south"}')::text;
CREATE FUNCTION chart_count() RETURNS bigint STABLE PARALLEL SAFE LANGUAGE sql AS 'SELECT count(*) FROM public.charts';
"""
STRICT = {"pinned_settings": ["app.tenant_id"], "strict_pins": True, "queries_per_minute": None}
PIN = "SELECT copilot_guard.pin(%s, %s)"
NORTH = '{"app.tenant_id": "north"}'
REFUSED, UNPINNED = "setting_not_allowed", "pin_required"


def new_key(clinic, role):
    return clinic.sql("SELECT copilot_guard.new_pin_key(%s)", [role])[0][0]


def charts(connection):
    return value(connection, "SELECT string_agg(body, ', ') FROM charts")


def pin(connection, key, values=NORTH):
    connection.execute("ROLLBACK")
    connection.execute("BEGIN")
    return outcome(connection, PIN, [key, values])


@pytest.fixture(scope="module")
def keyless(clinic, annex):
    return clinic.role(**STRICT)


@pytest.fixture(scope="module")
def keyed(clinic, annex):
    return clinic.role(**STRICT)


@pytest.fixture(scope="module")
def key(clinic, keyed):
    return new_key(clinic, keyed)


@pytest.fixture
def pooled(clinic, keyed, key):
    with clinic.connect(keyed) as connection:
        yield connection


@pytest.mark.parametrize("sql", [
    "SET LOCAL app.tenant_id = 'south'", "SELECT set_config('APP.tenant_id', 'south', true)", "RESET app.tenant_id",
    "SET LOCAL copilot_guard.end_user = 'another'", "SELECT copilot_guard.pin('', '{\"app.tenant_id\": \"south\"}')",
    "SELECT copilot_guard.pin(NULL, '{\"app.tenant_id\": \"south\"}')",
])
def test_no_sql_of_the_models_sets_a_pin(clinic, keyless, pooled, sql):
    with clinic.connect(keyless) as guarded:
        assert last_outcome(guarded, "BEGIN", sql) == last_outcome(pooled, "BEGIN", sql) == REFUSED


@pytest.mark.parametrize("sql, expected", [
    ("TABLE charts", UNPINNED), ("SELECT count(*) FROM visits", UNPINNED), ("COPY charts TO STDOUT", UNPINNED),
    ("SELECT chart_count()", UNPINNED), ("DECLARE c CURSOR WITH HOLD FOR TABLE charts", UNPINNED),
    ("EXPLAIN TABLE visits", UNPINNED), ("SELECT 1", OK), ("SELECT count(*) FROM pg_class", OK), ("DISCARD ALL", OK),
])
def test_data_waits_for_a_value_that_is_not_empty(clinic, keyless, sql, expected):
    with clinic.connect(keyless, options="-c app.tenant_id=") as guarded:
        assert outcome(guarded, sql) == expected


def test_without_a_key_a_value_comes_from_the_connection_the_role_or_the_app(clinic, app):
    role = clinic.role(**STRICT)
    with clinic.connect(role, options="-c app.tenant_id=north") as guarded:
        assert charts(guarded) == "north chart"
    assert last_outcome(app, "BEGIN", "SET LOCAL app.tenant_id = 'north'", f"SET LOCAL ROLE {role}") == OK
    assert charts(app) == "north chart"
    assert last_outcome(app, "COMMIT", "BEGIN", f"SET LOCAL ROLE {role}", "TABLE charts") == UNPINNED
    clinic.sql(f"ALTER ROLE {role} SET app.tenant_id = 'south'")
    with clinic.connect(role) as guarded:
        guarded.execute("DISCARD ALL")
        assert charts(guarded) == "south chart"


def test_each_transaction_takes_its_values_from_the_key_alone(clinic, keyed, key):
    with clinic.cluster.connect(keyed, options="-c app.tenant_id=south") as pooled:
        for tenant in ["north", "south"] * 6:
            with pooled.transaction():
                pooled.execute(PIN, [key, json.dumps({"app.tenant_id": tenant})], prepare=True)
                assert pooled.execute("SELECT body FROM charts", prepare=True).fetchall() == [(f"{tenant} chart",)]
            assert outcome(pooled, "SELECT body FROM charts", prepare=True) == UNPINNED
        assert pin(pooled, key, '{"copilot_guard.end_user": 17}') == OK
        assert value(pooled, "SHOW copilot_guard.end_user") == "17"
        assert outcome(pooled, "TABLE charts") == UNPINNED


def test_a_role_taken_by_the_app_pins_with_its_key_too(app, keyed, key):
    assert pin(app, key) == "55000"
    assert last_outcome(app, "ROLLBACK", "BEGIN", f"SET LOCAL ROLE {keyed}") == outcome(app, PIN, [key, NORTH]) == OK
    assert charts(app) == "north chart"


@pytest.mark.parametrize("undo", ["RESET ALL", "ROLLBACK TO early"])
def test_a_pin_is_neither_undone_nor_repeated(pooled, key, undo):
    pooled.execute("BEGIN; SAVEPOINT early")
    pooled.execute("SELECT copilot_guard.pin(%s, jsonb_build_object('App.Tenant_Id', %s::text))", [key, "north"])
    pooled.execute(undo)
    assert charts(pooled) == "north chart"
    assert outcome(pooled, PIN, [key, NORTH]) == REFUSED


@pytest.mark.parametrize("ending", ["COMMIT AND CHAIN", "ROLLBACK", "COMMIT"])
def test_a_pin_ends_with_its_transaction(pooled, key, ending):
    assert pin(pooled, key) == OK
    assert last_outcome(pooled, ending, "TABLE charts") == UNPINNED


def test_a_held_cursor_needs_a_pin_as_well(clinic, keyed, key):
    with clinic.connect(keyed, options="-c app.tenant_id=north") as pooled:
        assert pin(pooled, key) == OK
        assert last_outcome(pooled, "DECLARE c CURSOR WITH HOLD FOR TABLE charts", "COMMIT", "FETCH c") == UNPINNED
        assert pin(pooled, key) == outcome(pooled, "FETCH c") == OK


@pytest.mark.parametrize("values, expected", [
    ('{"work_mem": "1GB"}', REFUSED), ('{"role": "app"}', REFUSED), ('{"app.tenant_id": null}', "22023"),
    ('{"app.tenant_id": ["a"]}', "22023"), ('"north"', "22023"), (None, "22023"), ("{}", OK),
])
def test_pin_sets_pinned_settings_and_nothing_else(pooled, key, values, expected):
    assert pin(pooled, key, values) == expected


@pytest.mark.parametrize("form", [
    "SELECT {}, 1", "SELECT {} FROM charts", "SELECT (SELECT {})", "EXPLAIN ANALYZE SELECT {}", "EXPLAIN SELECT {}",
    "DECLARE c CURSOR FOR SELECT {}", "COPY (SELECT {}) TO STDOUT", "SELECT {}; SELECT current_query()",
    "SELECT 1; SELECT {}",
])
def test_pin_is_a_whole_statement_even_with_the_key(pooled, key, form):
    sql = form.format(f"copilot_guard.pin('{key}', '{NORTH}')")
    assert not value(pooled, "SELECT copilot_guard.check_query(%s)", [sql])["allowed"]
    assert last_outcome(pooled, "BEGIN", sql) == REFUSED


def test_pin_runs_neither_in_a_view_nor_outside_a_transaction(clinic, annex):
    role = clinic.role(pinned_settings=["app.tenant_id"])
    key = new_key(clinic, role)
    with clinic.connect(role, options=f"-c app.key={key}") as pooled:
        assert outcome(pooled, PIN, [key, NORTH]) == last_outcome(pooled, "BEGIN", "TABLE pinning") == REFUSED


@pytest.mark.parametrize("sql, expected", [
    ("""EXECUTE apps('{"app.tenant_id": "south"}')""", REFUSED), ("EXPLAIN VERBOSE EXECUTE apps('{}')", REFUSED),
    ("SELECT statement FROM pg_prepared_statements", "restricted_column"),
    ("SELECT statement FROM pg_cursors", "restricted_column"),
    ("SELECT query FROM pg_stat_activity", "restricted_column"),
    ("SELECT ident FROM pg_backend_memory_contexts", "function_not_allowed"),
    ("PREPARE impostor(int) AS SELECT 1", "statement_not_allowed"),
    ("PREPARE impostor AS SELECT (SELECT upper($1)::int)", "statement_not_allowed"),
    ("PREPARE honest AS SELECT '$1' FROM visits", OK),
])
def test_the_model_can_neither_use_nor_catch_the_key_of_a_prepared_pin(pooled, key, sql, expected):
    pooled.pgconn.prepare(b"apps", f"SELECT copilot_guard.pin('{key}', $1)".encode())
    assert last_outcome(pooled, "BEGIN", sql) == expected


def test_a_key_is_in_no_message_log_or_catalog(clinic, annex):
    role = clinic.role(**STRICT)
    key = new_key(clinic, role)
    clinic.sql(f"ALTER ROLE {role} SET log_statement = 'all'")
    with clinic.connect(role, options="-c client_min_messages=log") as pooled:
        heard = notices_of(pooled)
        assert pin(pooled, key) == OK
        with pytest.raises(psycopg.Error, match="json") as swapped:
            pooled.execute(f"SELECT copilot_guard.pin('{NORTH}', '{key}'::jsonb)")
    stored = clinic.sql("SELECT s::text FROM pg_db_role_setting s UNION ALL SELECT l::text FROM pg_shseclabel l")
    assert "cgpin_***" in str(heard) and "cgpin_***" in clinic.cluster.log()
    assert key[-20:] not in str([heard, swapped.value.diag.message_detail, stored, clinic.cluster.log()])


def test_rotation_keeps_two_keys_and_reaches_open_sessions(clinic, annex, key):
    role = clinic.role(**STRICT)
    with clinic.connect(role) as pooled:
        keys = [new_key(clinic, role) for _ in range(3)]
        clinic.guard(role, max_rows=5)
        assert [pin(pooled, one) for one in [key, *keys]] == [REFUSED, REFUSED, OK, OK]
        clinic.sql("SELECT copilot_guard.retire_pin_key(%s)", [role])
        assert [pin(pooled, one) for one in keys] == [REFUSED, REFUSED, OK]
        clinic.sql("SELECT copilot_guard.unguard_role(%s)", [role])
        clinic.guard(role, **STRICT)
        assert pin(pooled, keys[2]) == REFUSED
    assert clinic.actions(role) == [("refused", REFUSED)] * 5


def test_only_a_superuser_makes_or_removes_a_key(clinic, app, keyed, key):
    assert outcome(app, "SELECT copilot_guard.new_pin_key(%s)", [keyed]) == "42501"
    assert outcome(app, "ALTER ROLE app SET copilot_guard.pin_key_hashes = 'x'") == "42501"
    with pytest.raises(psycopg.Error, match="not guarded"):
        new_key(clinic, "app")


def test_a_key_works_before_pins_are_strict_and_observing_refuses_nothing(clinic, annex):
    role = clinic.role(pinned_settings=["app.tenant_id"])
    key = new_key(clinic, role)
    with clinic.connect(role) as pooled:
        assert pin(pooled, key) == OK and charts(pooled) == "north chart"
        assert last_outcome(pooled, "ROLLBACK", "BEGIN", "SET LOCAL app.tenant_id = 'south'", "COMMIT") == OK
        clinic.guard(role, strict_pins=True, mode="observe")
        assert charts(pooled) is None
    assert clinic.actions(role) == [("observed", UNPINNED)]


def test_parallel_workers_have_their_leaders_pin(clinic, keyed, key):
    eager = "-c parallel_setup_cost=0 -c min_parallel_table_scan_size=0 -c parallel_leader_participation=off"
    with clinic.connect(keyed, options=eager) as pooled:
        assert pin(pooled, key) == OK
        assert value(pooled, "SELECT sum(chart_count()) FROM pulses WHERE id % 1000 = 0") == 120
