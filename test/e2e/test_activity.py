"""The running totals of each role, and what a change of policy says about itself."""

import json

import psycopg
import pytest
from psycopg.rows import dict_row

from harness.cluster import wait_until
from harness.event_store import running_store
from harness.shop import refusing_rule

ROW_BYTES = len("D....__....1")


@pytest.fixture(scope="module")
def store():
    with running_store() as running:
        running.cluster.sql("CREATE TABLE digits AS SELECT generate_series(1, 9) AS n")
        yield running


def guard(cluster, role, **keys):
    cluster.sql("SELECT copilot_guard.guard_role(%s, %s)", [role, json.dumps(keys)])


def new_role(cluster, role, **keys):
    cluster.sql(f"CREATE ROLE {role} LOGIN IN ROLE pg_read_all_data")
    guard(cluster, role, **keys)


def activity(cluster, role, *columns):
    with cluster.connect(row_factory=dict_row) as admin:
        rows = admin.execute("SELECT * FROM copilot_guard.activity WHERE role IS NOT DISTINCT FROM %s", [role])
        return [tuple(row[column] for column in columns) for row in rows]


def test_every_way_of_reading_is_counted_once(store):
    cluster = store.cluster
    new_role(cluster, "counted")
    assert activity(cluster, "counted", "mode", "record_reads", "queries", "refusals") == [("enforce", False, 0, {})]
    with cluster.connect("counted") as model:
        model.execute("TABLE digits")
        model.execute("SELECT n FROM digits WHERE n > %s", [7])
        model.execute("PREPARE p AS TABLE digits LIMIT 3; EXECUTE p")
        model.execute("DECLARE c CURSOR WITH HOLD FOR TABLE digits")
        model.execute("FETCH 1 c")
        model.execute("FETCH 3 c")
        model.execute("SELECT 1")
        totals = [(5, 19, 19 * ROW_BYTES)]
        assert activity(cluster, "counted", "queries", "rows", "bytes") == totals
        model.execute("CLOSE c")
        assert activity(cluster, "counted", "queries", "rows", "bytes") == totals
    assert cluster.sql("SELECT count(*) FROM copilot_guard.reads") == [(0,)]
    assert not (store.directory / "reads").exists()


def test_time_is_that_of_the_queries_and_not_of_the_pauses(store):
    cluster = store.cluster
    new_role(cluster, "timed", allow_functions=["pg_sleep"], max_runtime_ms=None)
    with cluster.connect("timed") as model:
        began, = cluster.sql("SELECT clock_timestamp()")[0]
        model.execute("SELECT pg_sleep(0.2); SELECT 1; SELECT 1")
        cluster.sql("SELECT pg_sleep(0.5)")
        with pytest.raises(psycopg.errors.DivisionByZero):
            model.execute("SELECT 1 / length(pg_sleep(%s)::text)", [0.1])
        elapsed = cluster.sql("SELECT clock_timestamp()")[0][0] - began
    (spent,), = activity(cluster, "timed", "duration_ms")
    assert 300 <= spent <= elapsed.total_seconds() * 1000 - 500


def test_refusals_are_counted_by_rule_and_outlast_the_guard(store):
    cluster = store.cluster
    new_role(cluster, "refused", max_rows=2, on_row_cap="truncate")
    with cluster.connect("refused") as model:
        for query in ["DELETE FROM digits", "DELETE FROM digits", "SELECT pg_read_file('x')"]:
            assert refusing_rule(model, query)
        model.execute("TABLE digits")
        guard(cluster, "refused", mode="observe")
        model.execute("TABLE digits")
    counts = ({"write_statement": 2, "function_not_allowed": 1}, {"row_cap": 1}, 1)
    assert activity(cluster, "refused", "mode", "refusals", "observed", "truncated") == [("observe", *counts)]
    cluster.sql("SELECT copilot_guard.unguard_role('refused')")
    assert activity(cluster, "refused", "mode", "refusals", "observed", "truncated") == [("unguarded", *counts)]
    cluster.sql("DROP ROLE refused")
    assert activity(cluster, None, "mode", "refusals", "observed", "truncated") == [(None, *counts)]


def test_a_new_role_gets_the_place_of_a_dropped_one(store):
    cluster = store.cluster
    cluster.sql("""
        DO $$BEGIN FOR n IN 1..4200 LOOP
            EXECUTE format('CREATE ROLE passing_%s', n);
            PERFORM copilot_guard.function_refusal('now'::regproc, ('passing_' || n)::regrole);
            EXECUTE format('DROP ROLE passing_%s', n);
        END LOOP; END$$
    """)
    new_role(cluster, "latecomer")
    for _ in range(2):
        cluster.sql("TABLE digits", user="latecomer")
    assert activity(cluster, "latecomer", "queries") == [(2,)]


def test_the_view_can_be_granted_alone(store):
    cluster = store.cluster
    cluster.sql("CREATE ROLE watcher LOGIN; CREATE ROLE monitor LOGIN IN ROLE pg_monitor")
    closed = ["events", "_read_events()", "reads", "read_reads()", "read_totals()", "read_gaps", "verify_reads()"]
    for source in ["activity", "_activity()", *closed]:
        cluster.sql(f"SELECT * FROM copilot_guard.{source}", user="monitor")
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            cluster.sql(f"SELECT * FROM copilot_guard.{source}", user="watcher")
    cluster.sql("GRANT SELECT ON copilot_guard.activity TO watcher")
    assert ("model",) in cluster.sql("SELECT role FROM copilot_guard.activity", user="watcher")
    for source in closed:
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            cluster.sql(f"SELECT * FROM copilot_guard.{source}", user="watcher")
    guard(cluster, "monitor")
    with cluster.connect("monitor") as guarded:
        for source in ["activity", "_activity()", *closed]:
            assert refusing_rule(guarded, f"SELECT * FROM copilot_guard.{source}")


def changes_of(store, name, count):
    query = "SELECT rule, old_value, new_value FROM copilot_guard.events WHERE object = %s"
    return wait_until(lambda: rows if len(rows := store.cluster.sql(query, [name])) >= count else None)


def test_a_change_of_policy_has_the_keys_that_changed_old_and_new(store):
    cluster = store.cluster
    wide = {f"public.table_{n}": "*" for n in range(5000)}
    new_role(cluster, "changed", max_rows=7)
    guard(cluster, "changed", mode="observe", max_rows=7)
    guard(cluster, "changed", mode="enforce", readable=wide)
    guard(cluster, "changed", readable={**wide, "public.é": ["id"]})
    guard(cluster, "changed", readable=None)
    cluster.sql("SELECT copilot_guard.unguard_role('changed')")
    too_long = f"({len(json.dumps(wide, separators=(',', ':')))} bytes, too long to record)"
    seen = [(rule, old and json.loads(old), new and json.loads(new))
            for rule, old, new in changes_of(store, "changed", 6)]
    assert seen[:4] + seen[5:] == [
        ("guarded", None, {"max_rows": 7}),
        ("guarded", {"mode": "enforce"}, {"mode": "observe"}),
        ("guarded", {"mode": "observe", "readable": None}, {"mode": "enforce", "readable": too_long}),
        ("guarded", {"readable": {}}, {"readable": {"public.é": ["id"]}}),
        ("unlabelled", {"max_rows": 7}, None),
    ]


def test_a_change_of_label_has_both_labels(store):
    for label in ["'restricted'", """'{"class": "pay"}'""", "NULL"]:
        store.cluster.sql(f"SECURITY LABEL FOR copilot_guard ON COLUMN notes.id IS {label}")
    assert changes_of(store, "public.notes.id", 3) == [
        ("restricted", None, "restricted"), ("restricted", "restricted", '{"class": "pay"}'),
        ("unlabelled", '{"class": "pay"}', None)]
