"""The life of a replica, in short. test/replica has the long tests."""

import shutil

import pytest

from harness.replica import PASSWORD, POLICY, pair, servers  # noqa: F401

pytestmark = pytest.mark.skipif(not shutil.which("copilot-guard"), reason="the command is not built")


def test_create_sync_status_and_drop(pair):  # noqa: F811
    pair.write("CREATE TABLE log (line text)", "INSERT INTO log VALUES ('a')",
               "CREATE VIEW contacts AS SELECT id, email FROM customers")
    assert "table public.log has no replica identity" in pair.run("create", code=2)
    assert pair.leftovers() == [] and pair.here("SELECT to_regclass('customers')") == [(None,)]

    assert "set max_slot_wal_keep_size" in pair.run("create", "--skip", "public.log")
    pair.write("UPDATE log SET line = 'b'", "UPDATE customers SET name = 'Ada' WHERE id = 1")
    pair.assert_same("log")
    assert pair.here("SELECT name FROM customers WHERE id = 1", "llm") == [("Ada",)]
    assert pair.refuses("SELECT email FROM contacts")
    assert pair.refuses("SELECT subconninfo FROM pg_subscription")
    assert PASSWORD in pair.here("SELECT subconninfo FROM pg_subscription")[0][0]

    pair.write("ALTER TABLE customers RENAME email TO address",
               "ALTER TABLE orders ADD note text DEFAULT 'none'", "UPDATE orders SET note = 'gift' WHERE id = 1",
               "CREATE TABLE cards (id int PRIMARY KEY, number text)", "INSERT INTO cards VALUES (1, '4111')")
    status = pair.status(code=1)
    assert status["state"] == "stalled" and "column public.orders.note is new" in status["drift"]
    pair.run("sync")
    pair.assert_same("log")
    for query in ("SELECT address FROM customers", "SELECT note FROM orders", "SELECT id FROM cards"):
        assert pair.refuses(query)

    pair.policy.write_text(POLICY + "reviewed: [public.orders.note]\n")
    pair.run("sync")
    assert pair.here("SELECT note FROM orders WHERE id < 3 ORDER BY id", "llm") == [("gift",), ("none",)]
    assert pair.refuses("SELECT address FROM customers") and pair.refuses("SELECT id FROM cards")

    pair.run("drop")
    assert pair.leftovers() == [] and pair.here("SELECT count(*) FROM pg_subscription") == [(0,)]
