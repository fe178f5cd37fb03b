"""Interruptions, restarts, and stalls that no schema change explains."""

import contextlib
import signal
import threading

import pytest

from harness.cluster import wait_until

RELEASE = """SELECT pg_terminate_backend(pid) FROM pg_locks
             WHERE locktype = 'advisory' AND objid = 1 AND granted AND mode = 'ExclusiveLock'"""
WAITING = "SELECT 1 FROM pg_stat_activity WHERE wait_event_type = 'Lock'"


def in_the_dump(pair):
    return "source", "LOCK orders"


def at_the_statement(tag, on="target"):
    """An event trigger makes that statement wait for an advisory lock."""
    def hold(pair):
        (pair.here if on == "target" else pair.there)(f"""
            CREATE FUNCTION pg_catalog.hold() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN
                IF current_query() !~ 'probe' THEN PERFORM pg_advisory_xact_lock(1); END IF; END $$;
            ALTER EXTENSION plpgsql ADD FUNCTION pg_catalog.hold();
            CREATE EVENT TRIGGER hold ON ddl_command_end WHEN TAG IN ('{tag}') EXECUTE FUNCTION hold()""")
        return on, "SELECT pg_advisory_xact_lock(1)"
    return hold


def at_the_slot(pair):
    """A new slot waits for the transactions that are under way."""
    return "source", "SELECT pg_current_xact_id()"


def in_the_copy(pair):
    pair.write("""CREATE FUNCTION slow(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$ BEGIN
                      PERFORM pg_catalog.pg_advisory_xact_lock_shared(1); RETURN $1; END $$;
                  ALTER TABLE orders ADD slow int GENERATED ALWAYS AS (slow(id)) STORED""")
    return "target", "SELECT pg_advisory_xact_lock(1)"


STEPS = {"dump": in_the_dump, "schema": at_the_statement("CREATE TABLE"), "policy": at_the_statement("SECURITY LABEL"),
         "publication": at_the_statement("CREATE PUBLICATION", "source"), "slot": at_the_slot, "copy": in_the_copy,
         "constraints": at_the_statement("CREATE INDEX")}


@contextlib.contextmanager
def held(pair, step, command):
    """Yields the command's process once it waits at that step."""
    side, statement = step(pair)
    server = getattr(pair, side)
    with contextlib.closing(server.connect(database=pair.name, autocommit=False)) as holder:
        holder.execute(statement)
        process = pair.start(command)
        try:
            wait_until(lambda: server.sql(WAITING) or process.poll() is not None, 90)
            assert process.poll() is None, process.stdout.read()
            yield process
        finally:
            process.kill()
            process.communicate()


def assert_closed_or_absent(pair):
    assert pair.here("SELECT to_regclass('customers')") == [(None,)] or pair.refuses("SELECT id FROM customers")


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL], ids=["interrupted", "killed"])
@pytest.mark.parametrize("step", STEPS)
def test_create_is_stopped(pair, step, how):
    pair.write("CREATE INDEX ON orders (total)")
    with held(pair, STEPS[step], "create") as process:
        assert_closed_or_absent(pair)
        process.send_signal(how)
        assert process.wait(60) == -how
        if how == signal.SIGINT:
            assert pair.leftovers() == []
    assert_closed_or_absent(pair)
    pair.write("UPDATE orders SET total = 1")
    pair.run("create")
    pair.assert_same()
    assert len(pair.leftovers()) == 2
    assert pair.refuses("SELECT email FROM customers") and not pair.refuses("SELECT name FROM customers")


SYNC_STEPS = {name: STEPS[name] for name in ("schema", "policy", "slot", "constraints")} | {
    "publication": at_the_statement("ALTER PUBLICATION", "source")}


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL], ids=["interrupted", "killed"])
@pytest.mark.parametrize("step", SYNC_STEPS)
def test_sync_is_stopped(replica, step, how):
    replica.pause()
    replica.write("UPDATE customers SET name = 'Old'", "ALTER TABLE customers RENAME email TO address",
                  "ALTER TABLE orders ADD n int DEFAULT 4", "UPDATE orders SET n = 5 WHERE id = 1",
                  "CREATE TABLE cards (id int PRIMARY KEY); INSERT INTO cards VALUES (1); CREATE INDEX ON orders (n)")
    with held(replica, SYNC_STEPS[step], "sync") as process:
        process.send_signal(how)
        assert process.wait(60) == -how
    if how == signal.SIGINT:
        assert replica.here("SELECT 1 FROM pg_subscription WHERE subenabled")
    replica.run("sync")
    replica.assert_same()
    assert len(replica.leftovers()) == 2
    assert all(map(replica.refuses, ["SELECT address FROM customers", "SELECT n FROM orders", "TABLE cards"]))
    assert not replica.refuses("SELECT name FROM customers")


@pytest.mark.parametrize("side", ["source", "target"])
def test_a_restart_needs_no_command(replica, side):
    replica.write("UPDATE orders SET total = 1")
    getattr(replica, side).stop("immediate")
    getattr(replica, side).start()
    replica.write("DELETE FROM orders WHERE id = 1")
    replica.assert_same()


def test_the_source_restarts_during_the_first_copy(pair):
    with held(pair, in_the_copy, "create") as process:
        pair.source.restart()
        pair.here(RELEASE)
        assert process.wait(90) == 0, process.stdout.read()
    pair.assert_same()


def test_the_target_restarts_during_the_first_copy(pair):
    with held(pair, in_the_copy, "create") as process:
        pair.target.restart()
        assert process.wait(90) == 2
    assert pair.leftovers() == []
    pair.run("create")
    pair.assert_same()


def test_the_schema_changes_during_the_first_copy(pair):
    with held(pair, in_the_copy, "create") as process:
        wait_until(lambda: pair.here("SELECT 1 FROM pg_subscription_rel WHERE srsubstate = 'r'"))
        pair.write("ALTER TABLE customers ADD ssn text DEFAULT '1'", "UPDATE customers SET ssn = '2' WHERE id = 1")
        pair.here(RELEASE)
        assert process.wait(90) == 0, process.stdout.read()
    pair.assert_same()
    assert pair.refuses("SELECT ssn FROM customers")


def test_a_copy_that_fails_leaves_no_slot(pair):
    pair.write("ALTER TABLE orders ADD CHECK (current_setting('wal_level') = 'logical')")
    assert "not copied: public.orders" in pair.run("create", code=2)
    assert pair.leftovers() == []


@pytest.mark.parametrize("damage", ["slot", "publication", "conflict", "disabled"])
def test_sync_ends_any_stall(replica, damage):
    name = replica.leftovers()[0]
    if damage == "conflict":
        replica.here("INSERT INTO orders VALUES (101)")
    else:
        replica.pause()
        replica.there({"slot": f"SELECT pg_drop_replication_slot('{name}')", "publication": f"DROP PUBLICATION {name}",
                       "disabled": "SELECT"}[damage])
    replica.write("INSERT INTO orders (total) VALUES (1)")
    assert replica.status(code=1)["state"] == "stalled"
    assert ("all tables" in replica.run("sync")) == (damage != "disabled")
    replica.assert_same()
    assert len(replica.leftovers()) == 2 and replica.refuses("SELECT email FROM customers")


def test_lag_is_measured(replica):
    with replica.target.connect(database=replica.name, autocommit=False) as holder:
        holder.execute("LOCK orders IN SHARE MODE")
        replica.write("UPDATE orders SET total = 2")
        status = replica.status("--max-lag", "1s", code=1)
        assert status["state"] == "lagging" and status["lag_seconds"] >= 1
        assert status["wal_held_bytes"] >= status["lag_bytes"] > 0
        threading.Timer(1, holder.commit).start()
        assert replica.status("--max-lag", "1min")["state"] == "streaming"


def test_drop_without_the_source_prints_the_sql(replica):
    replica.source.stop()
    try:
        output = replica.run("drop", code=1)
    finally:
        replica.source.start()
    assert replica.here("SELECT count(*) FROM pg_subscription") == [(0,)] and len(replica.leftovers()) == 2
    replica.write(*(line for line in output.splitlines() if not line.startswith("--")))
    assert replica.leftovers() == []
    replica.run("drop")
    replica.write("ALTER TABLE customers ADD ssn text")
    replica.run("create")
    replica.assert_same()
    assert replica.refuses("SELECT ssn FROM customers")
