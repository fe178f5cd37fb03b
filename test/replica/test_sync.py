"""Migrations on the source, with writes before and after each step."""

import pytest

from harness.replica import POLICY

EVENTS = """
CREATE TABLE events (id int, year int, secret text, PRIMARY KEY (id, year)) PARTITION BY LIST (year);
CREATE TABLE events_1 PARTITION OF events FOR VALUES IN (1);
CREATE TABLE events_rest PARTITION OF events DEFAULT;
INSERT INTO events VALUES (1, 1, 'a'), (2, 2, 'b'), (3, 3, 'c');
CREATE TYPE mood AS ENUM ('sad', 'glad');
CREATE TYPE pair AS (a int, b int);
CREATE FUNCTION twice(n int) RETURNS int IMMUTABLE LANGUAGE sql RETURN n * 2;
CREATE TABLE moods (id int PRIMARY KEY, mood mood, pair pair, double int GENERATED ALWAYS AS (twice(id)) STORED);
INSERT INTO moods VALUES (1, 'sad', (1, 2));
CREATE TABLE loose (a int); ALTER TABLE loose REPLICA IDENTITY FULL; INSERT INTO loose VALUES (1);
CREATE VIEW totals AS SELECT customer_id, sum(total) FROM orders GROUP BY 1;
CREATE VIEW top AS SELECT max(sum) FROM totals;
"""
ORDER = "INSERT INTO orders (customer_id) VALUES (1); UPDATE orders SET customer_id = 2 WHERE id = 2"
# The steps, and the tables that are copied again if the subscription kept up until it stalled.
MIGRATIONS = {
    "added column": (["ALTER TABLE orders ADD note text", ORDER], []),
    "added with a default that then changes": (
        ["ALTER TABLE orders ADD at timestamptz NOT NULL DEFAULT now(), ADD tags text[] DEFAULT '{a,\"b c\"}'",
         "ALTER TABLE orders ALTER at SET DEFAULT '2001-01-01'", ORDER], []),
    "added with a volatile default": (["ALTER TABLE orders ADD luck float8 DEFAULT random()", ORDER], ["orders"]),
    "added, then rewritten": (["ALTER TABLE orders ADD n int DEFAULT 7", "VACUUM FULL orders"], ["orders"]),
    "added under a full identity": (
        ["UPDATE loose SET a = 2", "ALTER TABLE loose ADD b int DEFAULT 3", "UPDATE loose SET a = 4"], ["loose"]),
    "added to partitions": (["ALTER TABLE events ADD n int DEFAULT 7", "UPDATE events SET n = 8 WHERE id = 1"], []),
    "added and generated": (["ALTER TABLE orders ADD n int GENERATED ALWAYS AS (twice(id)) STORED", ORDER], []),
    "added with a new type": (["CREATE TYPE size AS ENUM ('s'); ALTER TABLE orders ADD size size DEFAULT 's'",
                               "CREATE VIEW sizes AS SELECT size FROM orders", ORDER], []),
    "renamed column": (["ALTER TABLE orders RENAME total TO amount", ORDER], []),
    "renamed in partitions": (["ALTER TABLE events RENAME secret TO s", "UPDATE events SET s = 'x'"], []),
    "renamed twice": (
        ["ALTER TABLE orders RENAME total TO a", ORDER, "ALTER TABLE orders RENAME a TO b", ORDER], ["orders"]),
    "swapped columns": (
        ["""ALTER TABLE customers RENAME name TO x; ALTER TABLE customers RENAME email TO name;
            ALTER TABLE customers RENAME x TO email""", "UPDATE customers SET name = id"], ["customers"]),
    "dropped column": (["ALTER TABLE customers DROP name", "INSERT INTO customers VALUES (99)"], []),
    "dropped in partitions": (["UPDATE events SET secret = 'x'", "ALTER TABLE events DROP secret"], []),
    "dropped and added again": (["ALTER TABLE customers DROP name, ADD name text", "INSERT INTO customers VALUES (99)"],
                                ["customers"]),
    "replaced by a backfilled one": (["ALTER TABLE customers ADD new text", "UPDATE customers SET new = upper(name)",
                                      "ALTER TABLE customers DROP name", "ALTER TABLE customers RENAME new TO name"],
                                     ["customers"]),
    "a column that came and went": (["ALTER TABLE orders ADD n int", ORDER, "ALTER TABLE orders DROP n"], ["orders"]),
    "another type": (["ALTER TABLE orders ALTER id TYPE bigint", "INSERT INTO orders VALUES (1e10)"], ["orders"]),
    "the same type with other values": (
        ["ALTER TABLE customers ALTER name TYPE text USING upper(name)"], ["customers"]),
    "looser constraints": (["ALTER TABLE customers ALTER name DROP NOT NULL, DROP CONSTRAINT customers_email_key",
                            "UPDATE customers SET name = NULL, email = 'same'"], []),
    "tighter constraints": (["UPDATE orders SET total = NULL", "UPDATE orders SET total = id",
                             "ALTER TABLE orders ALTER total SET NOT NULL, ADD UNIQUE (total)"], []),
    "another key": (
        ["ALTER TABLE orders DROP CONSTRAINT orders_pkey, ADD PRIMARY KEY (id, customer_id)", ORDER], ["orders"]),
    "renamed table": (["ALTER TABLE orders RENAME TO sales", ORDER.replace("orders", "sales")], []),
    "moved table": (
        ["CREATE SCHEMA old; ALTER TABLE orders SET SCHEMA old", "DELETE FROM old.orders WHERE id = 1"], []),
    "a view in the table's place": (
        ["ALTER TABLE orders RENAME TO sales; CREATE VIEW orders AS TABLE sales", ORDER], []),
    "a table swapped in": (["CREATE TABLE new (LIKE loose); ALTER TABLE new REPLICA IDENTITY FULL",
                            "ALTER TABLE loose RENAME TO old; ALTER TABLE new RENAME TO loose",
                            "INSERT INTO loose VALUES (5); INSERT INTO old VALUES (6)"], ["loose", "old"]),
    "dropped table": ([ORDER, "DROP TABLE orders CASCADE"], []),
    "new partition": (
        ["DELETE FROM events WHERE year = 2", "CREATE TABLE events_2 PARTITION OF events FOR VALUES IN (2)",
         "INSERT INTO events VALUES (4, 2, 'd')"], ["events_2", "events_rest"]),
    "detached partition": (["ALTER TABLE events DETACH PARTITION events_1", "UPDATE events_1 SET year = 9"], []),
    "detached after a rename": (
        ["ALTER INDEX events_1_pkey RENAME TO old_key", "ALTER TABLE events DETACH PARTITION events_1",
         "UPDATE events_1 SET year = 9"], []),
    "dropped partition": (["DROP TABLE events_1"], []),
    "new enum values": (
        ["ALTER TYPE mood ADD VALUE 'meh' BEFORE 'glad'; ALTER TYPE mood ADD VALUE 'wild'",
         "INSERT INTO moods VALUES (2, 'meh'); CREATE VIEW meh AS SELECT 'meh'::mood < 'glad' AS m"], []),
    "renamed enum and value": (["UPDATE moods SET mood = 'sad'", "ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'",
                                "ALTER TYPE mood RENAME TO feeling", "INSERT INTO moods VALUES (2, 'blue')"], []),
    "enum made anew": (
        ["""ALTER TYPE mood RENAME TO gone; CREATE TYPE mood AS ENUM ('sad');
            ALTER TABLE moods ALTER mood TYPE mood USING mood::text::mood; DROP TYPE gone"""], ["moods"]),
    "composite type": (["ALTER TYPE pair ADD ATTRIBUTE c int", "UPDATE moods SET pair = (1, 2, 3)"], ["moods"]),
    "views and functions": (
        ["CREATE OR REPLACE VIEW totals AS SELECT customer_id, sum(total + 1) FROM orders GROUP BY 1",
         "CREATE OR REPLACE FUNCTION twice(n int) RETURNS int IMMUTABLE LANGUAGE sql RETURN n + n",
         "CREATE MATERIALIZED VIEW kept AS SELECT twice(2), * FROM top"], ["moods"]),
    "no longer generated": (
        ["ALTER TABLE moods ALTER double DROP EXPRESSION", "UPDATE moods SET double = 9"], ["moods"]),
}
COLUMNS = """SELECT table_name, column_name, data_type, is_nullable, column_default FROM information_schema.columns
             WHERE table_schema = 'public' ORDER BY 1, ordinal_position"""


def copied(output):
    return sorted(line.split(".")[-1] for line in output.splitlines() if line.startswith("to be copied"))


@pytest.mark.parametrize("kept_up", [True, False], ids=["kept up", "held back"])
@pytest.mark.parametrize("name", MIGRATIONS)
def test_migration(pair, name, kept_up):
    steps, copies = MIGRATIONS[name]
    pair.write(EVENTS)
    pair.run("create")
    if not kept_up:
        pair.pause()
        pair.write(ORDER, "UPDATE customers SET name = name || '!'", "UPDATE events SET secret = secret || '!'")
    for step in steps:
        pair.write(step)
        if kept_up:
            pair.settle()
    output = pair.run("sync", "--allow-drop")
    if kept_up:
        assert copied(output) == copies and "all tables" not in output
    pair.assert_same()
    assert pair.here(COLUMNS) == pair.there(COLUMNS)
    assert len(pair.leftovers()) == 2


def test_changes_from_both_sides_of_a_rename_cost_one_tables_copy(replica):
    replica.pause()
    replica.write(ORDER, "ALTER TABLE orders RENAME total TO amount", ORDER, "UPDATE customers SET name = 'x'")
    assert copied(replica.run("sync")) == ["orders"]
    replica.assert_same()


@pytest.mark.parametrize("change, kept", [
    ("ALTER TABLE customers DROP name", "SELECT count(name) FROM customers"),
    ("ALTER TABLE customers DROP name, ADD name text", "SELECT count(name) FROM customers"),
    ("DROP TABLE orders", "SELECT count(*) / 5 FROM orders")])
def test_no_data_is_dropped_unasked(replica, change, kept):
    replica.write(change)
    assert "--allow-drop" in replica.run("sync", code=2)
    assert replica.here(kept) == [(20,)]
    assert replica.status(code=1)["state"] == "streaming"


def test_changes_made_by_hand_on_the_target_are_taken_up(replica):
    both = "ALTER TABLE customers DROP name; ALTER TABLE orders RENAME total TO amount; ALTER TABLE orders ADD n int"
    replica.write(both + " DEFAULT 3")
    replica.here(both + "; ALTER TABLE orders DROP CONSTRAINT orders_total_check")
    replica.run("sync")
    replica.assert_same()
    assert replica.refuses("SELECT n FROM orders")


def test_the_targets_own_objects_are_kept(pair):
    pair.write("CREATE VIEW names AS SELECT name FROM customers")
    pair.run("create")
    pair.here("CREATE ROLE own; GRANT SELECT ON names TO own; CREATE VIEW mine AS TABLE names")
    pair.write("CREATE OR REPLACE VIEW names AS SELECT upper(name) AS name FROM customers")
    assert "view public.mine" in pair.run("sync", code=2)
    assert pair.status(code=1)["state"] == "streaming"
    pair.here("DROP VIEW mine")
    pair.run("sync")
    assert pair.here("SELECT has_table_privilege('own', 'names', 'SELECT')") == [(True,)]


@pytest.mark.parametrize("role", ["{}", "{readable: {public.*: '*'}}", "{readable: {public.customers: '*'}}"])
def test_what_sync_brings_is_closed_until_the_file_lists_it(pair, role):
    policy = POLICY.replace("{}", role)
    pair.policy.write_text(policy)
    pair.run("create")
    pair.write("ALTER TABLE customers ADD ssn text DEFAULT '1'", "CREATE TABLE cards (id int PRIMARY KEY)",
               "CREATE VIEW leak AS SELECT id FROM customers")
    for _ in range(2):
        pair.run("sync")
        assert all(map(pair.refuses, ["SELECT ssn FROM customers", "TABLE cards", "TABLE leak"]))
        assert not pair.refuses("SELECT name FROM customers")
    pair.write("ALTER TABLE customers RENAME ssn TO tax_id")
    pair.run("sync")
    assert pair.refuses("SELECT tax_id FROM customers")
    assert pair.status()["closed"] == ["public.cards", "public.customers.tax_id", "public.leak"]
    pair.policy.write_text(POLICY.replace("{}", "{readable: {public.customers: [id, tax_id], public.cards: '*'}}"))
    pair.run("sync")
    assert pair.here("SELECT tax_id FROM customers WHERE id = 1", "llm") == [("1",)]
    assert pair.here("TABLE cards", "llm") == []


def test_a_renamed_column_or_table_stays_restricted(replica):
    for change, query in [("ALTER TABLE customers RENAME email TO address", "SELECT address FROM customers"),
                          ("ALTER TABLE customers RENAME TO people", "SELECT address FROM people"),
                          ("ALTER TABLE people RENAME address TO contact", "SELECT contact FROM people")]:
        replica.write(change)
        assert "public.customers.email" in replica.run("sync") and "stays restricted" in replica.run("sync")
        assert replica.refuses(query) and not replica.refuses(query.replace(query.split()[1], "name", 1))
    replica.policy.write_text(POLICY.replace("customers.email", "people.contact"))
    assert "public.customers.email" not in replica.run("sync")
    assert replica.refuses("SELECT contact FROM people")


def test_a_renamed_table_does_not_escape_a_roles_list(pair):
    pair.policy.write_text(POLICY.replace("{}", "{deny_relations: [public.orders]}"))
    pair.run("create")
    pair.write("ALTER TABLE orders RENAME TO sales")
    pair.run("sync")
    assert pair.refuses("TABLE sales")


def test_a_new_partition_has_its_parents_policy(pair):
    pair.write(EVENTS)
    pair.policy.write_text(POLICY + "  public.events.secret: restricted\n")
    pair.run("create")
    pair.write("CREATE TABLE events_5 PARTITION OF events FOR VALUES IN (5)", "INSERT INTO events VALUES (5, 5, 'e')")
    pair.run("sync")
    assert pair.here("SELECT count(*) FROM events", "llm") == [(4,)]
    assert pair.refuses("SELECT secret FROM events_5")


def test_loosening_needs_its_flag(replica):
    replica.policy.write_text("roles: {llm: {}}")
    assert "--allow-loosening" in replica.run("sync", code=2)
    assert replica.refuses("SELECT email FROM customers")
    replica.run("sync", "--allow-loosening")
    assert not replica.refuses("SELECT email FROM customers")


def test_a_table_that_loses_its_identity_is_unpublished(replica):
    replica.write("ALTER TABLE orders DROP CONSTRAINT orders_pkey", "CREATE TABLE log (n int)")
    assert "FAIL ON THE SOURCE" in replica.run("status", code=1)
    assert "public.log has no replica identity" in replica.run("sync", code=2)
    replica.write("UPDATE orders SET total = 1; UPDATE log SET n = 1")
    assert replica.refuses("TABLE orders")
    replica.write("ALTER TABLE orders ADD PRIMARY KEY (id)")
    replica.run("sync", "--skip", "public.log")
    replica.assert_same("log")
    assert not replica.refuses("TABLE orders")


def test_rows_that_fail_an_unvalidated_check_still_come(pair):
    pair.write("CREATE DOMAIN stars AS int; ALTER TABLE customers ADD stars stars DEFAULT 0",
               "ALTER DOMAIN stars ADD CHECK (VALUE > 0) NOT VALID",
               "ALTER TABLE orders ADD CONSTRAINT big CHECK (total > 50) NOT VALID")
    pair.run("create")
    pair.write("UPDATE customers SET name = 'x'", "ALTER TABLE orders ALTER id TYPE bigint")
    assert copied(pair.run("sync")) == ["orders"]
    pair.assert_same()
    assert pair.here("SELECT convalidated FROM pg_constraint WHERE conname = 'big'") == [(False,)]


def test_a_type_changes_with_the_one_inside_it(pair):
    pair.write("""CREATE TYPE core AS (x int); CREATE TYPE shell AS (core core, n int);
                  CREATE DOMAIN cores AS core[] CHECK (cardinality(VALUE) > 0);
                  CREATE TABLE nested (id int PRIMARY KEY, shell shell, cores cores);
                  INSERT INTO nested VALUES (1, ROW(ROW(1), 2), ARRAY[ROW(3)::core])""")
    pair.run("create")
    pair.write("ALTER TYPE core ADD ATTRIBUTE y int")
    assert copied(pair.run("sync")) == ["nested"]
    pair.assert_same()


def test_an_idle_transaction_on_the_target_stops_sync_with_a_message(replica):
    replica.here(f"ALTER DATABASE {replica.name} SET lock_timeout = '200ms'")
    replica.write("ALTER TABLE orders ADD note text")
    with replica.target.connect("llm", replica.name) as model:
        model.execute("BEGIN; SELECT count(*) FROM orders")
        assert "idle in a transaction" in replica.run("sync", code=2)
    assert replica.status(code=1)["state"] == "streaming"
    replica.here(f"ALTER DATABASE {replica.name} RESET lock_timeout")
    replica.run("sync")
    replica.assert_same()


def test_what_a_function_computed_follows_its_new_body(pair):
    function = "CREATE OR REPLACE FUNCTION rate(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN {}; END'"
    pair.write(function.format("n"), "ALTER TABLE customers ADD rate int GENERATED ALWAYS AS (rate(id)) STORED",
               "CREATE INDEX ON orders (rate(id))")
    pair.run("create")
    pair.write(function.format("n"))
    assert pair.status()["drift"] == []
    pair.write(function.format("-n"), "UPDATE customers SET id = id; REINDEX TABLE orders")
    pair.settle()
    assert copied(pair.run("sync")) == ["customers"]
    pair.assert_same()
    pair.here(f"ALTER DATABASE {pair.name} SET enable_seqscan = off")
    assert pair.here("SELECT id FROM orders WHERE rate(id) = -7") == [(7,)]
