"""A streaming hot standby, and a logical replica of a server that has no guard."""

import pytest

from harness.cluster import Cluster, running_cluster, wait_until
from harness.policy_file import policy_command
from harness.shop import assert_shop_is_guarded, load_shop, logged_refusals, refusing_rule, running_shop


@pytest.fixture(scope="module")
def primary():
    with running_shop() as cluster:
        yield cluster


@pytest.fixture(scope="module")
def standby(primary):
    replica = Cluster()
    try:
        replica.run("pg_basebackup", "-d", primary.url(), "-D", replica.data, "-R", "--checkpoint=fast", "--no-sync")
        replica.configure(port=replica.port, unix_socket_directories=replica.home)
        replica.start()
        assert replica.sql("SELECT pg_is_in_recovery()") == [(True,)]
        yield replica
        assert "terminated by signal" not in replica.log()
    finally:
        replica.destroy()


@pytest.fixture
def replicate(primary, standby):
    def run_on_primary(change):
        primary.sql(change)
        position = primary.sql("SELECT pg_current_wal_lsn()::text")[0]
        wait_until(lambda: standby.sql("SELECT pg_last_wal_replay_lsn() >= %s::pg_lsn", position)[0][0])

    return run_on_primary


def test_a_policy_file_is_planned_on_a_standby(standby, tmp_path):
    file = tmp_path / "guard.yaml"
    file.write_text(policy_command(standby.url(), "export").stdout.replace(
        "columns:\n", "columns:\n  public.customers.name: {class: a, mask: 'left(VALUE, 1)'}\n"))
    done = policy_command(standby.url(), "plan", file, "--strict")
    assert done.returncode == 1 and "loses public.customers.name" in done.stdout, done.stderr


def test_standby_refuses_and_keeps_its_own_events(primary, standby):
    assert_shop_is_guarded(standby)
    rules = ["restricted_column", "restricted_column", "write_statement", "row_cap"]
    stored = "SELECT rule FROM copilot_guard.events WHERE action = 'refused'"
    assert [event["rule"] for event in logged_refusals(standby)] == rules
    wait_until(lambda: [rule for rule, in standby.sql(stored)] == rules)
    assert standby.sql("SELECT ok FROM copilot_guard.verify_events()") == [(True,)]
    assert primary.sql(stored) == []


def test_policy_changes_reach_an_open_session_on_the_standby(standby, replicate):
    with standby.connect("llm") as model:
        model.execute("PREPARE countries AS SELECT DISTINCT country FROM customers")
        assert refusing_rule(model, "EXECUTE countries") is None

        replicate("SELECT copilot_guard.restrict_column('customers', 'country')")
        assert refusing_rule(model, "EXECUTE countries") == "restricted_column"
        replicate("SELECT copilot_guard.unrestrict_column('customers', 'country')")
        assert refusing_rule(model, "EXECUTE countries") is None

        replicate("""SELECT copilot_guard.guard_role('llm', '{"max_rows": 2}')""")
        assert refusing_rule(model, "EXECUTE countries") == "row_cap"
        replicate("""SELECT copilot_guard.guard_role('llm', '{"max_rows": 1000}')""")

        replicate("SELECT copilot_guard.add_canary('Roasted Oolong')")
        assert refusing_rule(model, "SELECT name FROM products") == "canary"
        replicate("SELECT copilot_guard.remove_canary('Roasted Oolong')")
        assert refusing_rule(model, "SELECT name FROM products") is None


def test_guarding_a_role_reaches_its_open_session_on_the_standby(standby, replicate):
    replicate("CREATE ROLE analyst LOGIN; GRANT SELECT ON customers TO analyst")
    with standby.connect("analyst") as analyst:
        assert refusing_rule(analyst, "SELECT email FROM customers") is None
        replicate("SELECT copilot_guard.guard_role('analyst')")
        assert refusing_rule(analyst, "SELECT email FROM customers") == "restricted_column"


def test_each_server_has_its_own_rate_budget(primary, standby, replicate):
    replicate("""CREATE ROLE slow LOGIN; GRANT SELECT ON products TO slow;
                 SELECT copilot_guard.guard_role('slow', '{"queries_per_minute": 1}')""")
    for server in (standby, primary):
        with server.connect("slow") as slow:
            assert [refusing_rule(slow, "TABLE products") for _ in range(2)] == [None, "rate_limit"]


def test_promoted_standby_stays_guarded(standby):
    standby.run("pg_ctl", "-D", standby.data, "-w", "promote")
    assert standby.sql("SELECT pg_is_in_recovery()") == [(False,)]
    assert_shop_is_guarded(standby)


def test_logical_replica_guards_the_data_of_an_unguarded_server():
    with running_cluster(shared_preload_libraries="", wal_level="logical") as managed, running_cluster() as replica:
        load_shop(managed, "0[12]-*.sql")
        load_shop(replica, "0[13]-*.sql")
        managed.sql("CREATE PUBLICATION for_copilot FOR TABLE customers, products, orders, order_items")
        replica.sql(f"CREATE SUBSCRIPTION from_managed CONNECTION '{managed.url()}' PUBLICATION for_copilot")
        managed.sql("UPDATE customers SET name = 'Renamed' WHERE id = 1")

        wait_until(lambda: replica.sql("SELECT name FROM customers WHERE id = 1") == [("Renamed",)], 90)
        wait_until(lambda: replica.sql("SELECT count(*) FROM orders") == [(2000,)], 90)
        assert_shop_is_guarded(replica)
        with replica.connect("llm") as model:
            assert refusing_rule(model, "SELECT subconninfo FROM pg_subscription") == "restricted_column"
