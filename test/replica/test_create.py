"""What `create` checks, and what it brings along."""

import os
import re
import subprocess
import threading
from pathlib import Path

import psycopg
import pytest

from harness.cluster import running_cluster, wait_until
from harness.replica import PASSWORD, POLICY, Pair

RICH = r'''
CREATE SCHEMA "Odd ""Name""";
CREATE EXTENSION citext;
CREATE TYPE mood AS ENUM ('sad', 'glad');
CREATE TYPE point3 AS (x int, y int, z int);
CREATE TYPE span AS RANGE (subtype = float8);
CREATE DOMAIN price AS numeric NOT NULL CHECK (VALUE >= 0);
CREATE FUNCTION twice(n int) RETURNS int IMMUTABLE LANGUAGE sql RETURN n * 2;
CREATE AGGREGATE product (int) (sfunc = int4mul, stype = int);
CREATE TABLE "Odd ""Name"""."Größe.x" ("user" int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, "it's" citext,
    feeling mood DEFAULT 'glad', at point3, cost price, range span, n int,
    double int GENERATED ALWAYS AS (twice(n)) STORED);
INSERT INTO "Odd ""Name"""."Größe.x" ("it's", at, cost, range, n) VALUES ('Ä\', (1, 2, 3), 5, span(1, 2), 4);
COMMENT ON COLUMN orders.total IS E'In euros.\n\\unrestrict it';
CREATE TABLE events (id int, day date, kind text, PRIMARY KEY (id, day)) PARTITION BY RANGE (day);
CREATE TABLE events_1 PARTITION OF events FOR VALUES FROM ('2020-01-01') TO ('2021-01-01') PARTITION BY HASH (id);
CREATE TABLE events_1a PARTITION OF events_1 FOR VALUES WITH (MODULUS 1, REMAINDER 0);
CREATE TABLE events_rest PARTITION OF events DEFAULT;
CREATE INDEX ON events (kind);
INSERT INTO events VALUES (1, '2020-05-05', 'a'), (2, '2024-01-01', 'b');
CREATE TABLE animals (id int PRIMARY KEY, name text CHECK (name <> ''));
CREATE TABLE cats (lives int, PRIMARY KEY (id)) INHERITS (animals);
INSERT INTO cats VALUES (1, 'Tom', 9);
CREATE TABLE by_index (code text NOT NULL, n int);
CREATE UNIQUE INDEX by_code ON by_index (code);
ALTER TABLE by_index REPLICA IDENTITY USING INDEX by_code;
CREATE TABLE by_all (a int, b text);
ALTER TABLE by_all REPLICA IDENTITY FULL;
INSERT INTO by_index VALUES ('a', 1); INSERT INTO by_all VALUES (1, 'a');
CREATE VIEW spending AS SELECT c.id, c.name, sum(total)
    FROM customers c JOIN orders ON c.id = customer_id GROUP BY c.id;
CREATE FUNCTION order_count() RETURNS bigint STABLE LANGUAGE sql AS 'SELECT count(*) FROM public.orders';
CREATE MATERIALIZED VIEW z_top AS SELECT *, order_count() FROM spending WHERE sum > 300;
CREATE VIEW z_view AS TABLE z_top;
CREATE MATERIALIZED VIEW a_count AS SELECT count(*) FROM z_view;
CREATE UNIQUE INDEX ON z_top (id);
CREATE STATISTICS both_columns ON customer_id, total FROM orders;
CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO by_all VALUES (7); RETURN NEW; END';
CREATE TRIGGER once AFTER UPDATE ON by_index FOR EACH ROW EXECUTE FUNCTION refuse();
ALTER TABLE by_index ENABLE ALWAYS TRIGGER once;
'''


def test_the_answers_are_the_sources(pair):
    pair.write(RICH, "CREATE UNLOGGED TABLE scratch (n int)", "CREATE VIEW over_scratch AS TABLE scratch")
    output = pair.run("create")
    for named in ("unlogged): public.scratch", "public.over_scratch", "public.z_top", "public.orders_id_seq"):
        assert named in output
    pair.write("UPDATE by_index SET n = 2", "UPDATE by_all SET b = 'c'", "UPDATE events SET day = '2020-06-06'",
               'UPDATE "Odd ""Name"""."Größe.x" SET n = 5', "DELETE FROM animals")
    pair.assert_same("scratch", "over_scratch")
    for query in ("SELECT last_value FROM orders_id_seq", "SELECT col_description('orders'::regclass, 3)",
                  "SELECT product(id) FROM orders WHERE id < 5",
                  "SELECT indexdef FROM pg_indexes WHERE schemaname = 'public' ORDER BY 1",
                  "SELECT conname, contype FROM pg_constraint WHERE connamespace = 2200 AND contype <> 'n' ORDER BY 1"):
        assert pair.here(query) == pair.there(query)
    assert pair.here("SELECT count(DISTINCT tablename) FROM pg_stats WHERE tablename IN ('orders', 'events')") == [(2,)]
    assert "to be copied" not in pair.run("sync")


def test_a_materialized_view_is_refreshed_in_the_sources_time_zone(pair):
    pair.write(f"ALTER DATABASE {pair.name} SET TimeZone = 'Asia/Tokyo'")
    pair.write("CREATE MATERIALIZED VIEW days AS SELECT timestamptz '2020-01-01 20:00Z'::date AS day")
    assert "TimeZone is Asia/Tokyo on the source" in pair.run("create")
    assert pair.here("SELECT day::text FROM days") == [("2020-01-02",)]


def test_row_security_and_grants_come_along(pair):
    pair.source.sql("CREATE ROLE tenants; CREATE ROLE llm IN ROLE tenants; CREATE ROLE reporter")
    pair.source.sql("GRANT reporter TO app")
    pair.there("GRANT CREATE ON SCHEMA public TO reporter")
    pair.write("""ALTER TABLE orders ENABLE ROW LEVEL SECURITY; GRANT SELECT ON orders TO reporter;
                  CREATE POLICY few ON orders FOR SELECT TO tenants USING (id <= 3);
                  CREATE POLICY odd ON orders AS RESTRICTIVE TO tenants USING (id % 2 = 1);
                  CREATE POLICY many ON orders TO reporter USING (id <= 10);
                  CREATE VIEW report AS SELECT id FROM orders; ALTER VIEW report OWNER TO reporter""")
    pair.run("create")
    assert pair.here("SELECT id FROM orders ORDER BY 1", "llm") == [(1,), (3,)]
    assert pair.here("SELECT count(*) FROM report", "llm") == [(10,)]
    pair.write("ALTER POLICY few ON orders USING (id <= 5); DROP POLICY odd ON orders")
    pair.run("sync")
    assert pair.here("SELECT count(*) FROM orders", "llm") == [(5,)]


def test_an_owner_does_not_gain_the_rights_of_its_namesake(pair):
    pair.source.sql("CREATE ROLE admin LOGIN REPLICATION; GRANT admin TO app")
    pair.target.sql("CREATE ROLE admin SUPERUSER")
    pair.there("GRANT CREATE ON SCHEMA public TO admin")
    pair.write("""ALTER TABLE orders ENABLE ROW LEVEL SECURITY; GRANT SELECT ON orders TO admin;
                  CREATE POLICY few ON orders TO admin USING (id <= 3);
                  CREATE VIEW report AS SELECT id FROM orders; ALTER VIEW report OWNER TO admin""")
    pair.run("create")
    assert pair.here("SELECT count(*) FROM report", "llm") == [(3,)]


def test_every_problem_is_named_and_nothing_changes(pair):
    pair.write("""CREATE TABLE no_key (n int); CREATE TABLE late_key (n int PRIMARY KEY DEFERRABLE);
                  CREATE TABLE nothing (n int PRIMARY KEY); ALTER TABLE nothing REPLICA IDENTITY NOTHING;
                  CREATE TABLE documents (body json); ALTER TABLE documents REPLICA IDENTITY FULL;
                  CREATE TABLE parts (n int) PARTITION BY LIST (n); CREATE TABLE part PARTITION OF parts DEFAULT;
                  CREATE UNLOGGED TABLE gap PARTITION OF parts FOR VALUES IN (1);
                  ALTER TABLE orders ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY; CREATE EXTENSION citext""")
    pair.there("CREATE TABLE theirs (n int PRIMARY KEY)")
    pair.there("UPDATE pg_extension SET extname = 'vendors' WHERE extname = 'citext'")
    pair.here("CREATE TABLE customers (n int)")
    pair.policy.write_text("roles: {nobody: {}}")
    output = pair.run("create", "--skip", "public.misspelt", code=2)
    for expected in (*(f"public.{name} has no replica identity" for name in ("no_key", "late_key", "nothing", "part")),
                     "public.documents has REPLICA IDENTITY FULL", "public.gap cannot be replicated",
                     "hide rows of table public.orders", "public.theirs belongs to postgres",
                     "lacks the extension vendors", "table public.customers of its own", "no public.misspelt",
                     "CREATE ROLE nobody"):
        assert expected in output
    assert pair.leftovers() == [] and pair.here("SELECT to_regclass('orders')") == [(None,)]


def test_an_unfit_server_is_named(servers, tmp_path):
    with running_cluster(servers[0].bindir, shared_preload_libraries="", max_replication_slots=1,
                         max_wal_senders=1) as source:
        source.sql("CREATE ROLE app LOGIN")
        pair = Pair(source, servers[1], tmp_path)
        source.sql(f"ALTER DATABASE {pair.name} OWNER TO postgres")
        pair.here("DROP EXTENSION copilot_guard")
        output = pair.run("create", code=2)
    for remedy in ("wal_level", "ALTER ROLE app REPLICATION", "GRANT CREATE ON DATABASE", "max_replication_slots",
                   "max_wal_senders", "CREATE EXTENSION copilot_guard"):
        assert remedy in output


def test_a_policy_that_names_nothing_leaves_nothing(pair):
    pair.policy.write_text(pair.policy.read_text().replace("email", "emial"))
    assert "emial" in pair.run("create", code=2)
    assert pair.leftovers() == [] and pair.here("SELECT to_regclass('orders')") == [(None,)]


def test_skips_are_remembered_and_take_along_what_needs_them(pair):
    pair.write("""CREATE SCHEMA vendor; CREATE TABLE vendor.users (id int UNIQUE); CREATE TABLE log (line text);
                  CREATE EXTENSION citext; CREATE TABLE tags (name citext PRIMARY KEY);
                  CREATE TABLE notes (id int PRIMARY KEY REFERENCES vendor.users (id));
                  CREATE TABLE secrets (id int PRIMARY KEY); ALTER TABLE secrets ENABLE ROW LEVEL SECURITY;
                  CREATE POLICY known ON secrets AS RESTRICTIVE USING (id IN (TABLE vendor.users))""")
    pair.run("create", "--skip", "vendor.*", "--skip", "public.log", "--skip-extension", "citext")
    pair.write("ALTER TABLE log RENAME TO old_log", "CREATE TABLE log (line text)", "CREATE TABLE vendor.more (n int)")
    pair.run("sync")
    pair.assert_same("vendor.users", "vendor.more", "log", "old_log", "tags", "secrets")
    assert pair.here("SELECT to_regclass('old_log'), to_regclass('tags'), to_regclass('secrets')") == [(None,) * 3]


def test_writes_during_the_first_copy(pair):
    pair.write("INSERT INTO orders (customer_id, total) SELECT 1, n FROM generate_series(1, 200000) n")
    stop, rounds = threading.Event(), []

    def keep_writing():
        with pair.connect() as connection:
            while not stop.wait(0.005):
                connection.execute(f"""UPDATE orders SET total = total + 1 WHERE id = {len(rounds) * 37 + 1};
                                       DELETE FROM orders WHERE id = {200000 - len(rounds)};
                                       INSERT INTO orders (customer_id, total) VALUES (2, 1)""")
                rounds.append(1)

    writer = threading.Thread(target=keep_writing)
    writer.start()
    try:
        assert "copying: " in pair.run("create")
    finally:
        stop.set()
        writer.join()
    assert len(rounds) > 10
    pair.assert_same()


@pytest.mark.parametrize("place", ["url", "file", "variable"])
def test_the_password_reaches_no_child_and_no_guarded_role(pair, tmp_path, place):
    del pair.environment["PGPASSWORD"]
    with_password = pair.url.replace("app@", f"app:{PASSWORD}@")
    if place == "url":
        pair.url = with_password
    elif place == "variable":
        pair.url, pair.environment["COPILOT_GUARD_SOURCE_URL"] = "", with_password
    else:
        (tmp_path / "passwords").write_text(f"*:{pair.source.port}:*:app:{PASSWORD}\n")
        (tmp_path / "passwords").chmod(0o600)
        pair.environment["PGPASSFILE"] = str(tmp_path / "passwords")
    scripts = {"pg_config": f"echo {tmp_path}"} | {
        name: f'echo "$@" >>{tmp_path}/arguments; exec {pair.target.bindir / name} "$@"'
        for name in ("pg_dump", "pg_restore")}
    for name, script in scripts.items():
        Path(tmp_path, name).write_text(f"#!/bin/sh\n{script}\n")
        os.chmod(tmp_path / name, 0o755)
    pair.environment["PG_CONFIG"] = str(tmp_path / "pg_config")
    pair.run("create")
    arguments = (tmp_path / "arguments").read_text()
    assert "--schema-only" in arguments and PASSWORD not in arguments + pair.target.log()
    assert PASSWORD not in pair.here("SELECT state FROM copilot_guard._replica")[0][0]
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        pair.here("SELECT s::text FROM pg_subscription s", "llm")


def test_a_second_create_and_another_source_are_refused(replica, tmp_path):
    assert "a replica already" in replica.run("create", code=2)
    own, replica.url = replica.url, replica.source.url("app", "postgres")
    for command in ("sync", "status", "drop"):
        assert "another database" in replica.run(command, code=2)
    replica.url = own
    replica.assert_same()


def test_a_stray_url_is_not_repeated_with_its_password(pair):
    assert "not expected" in pair.run("status", pair.url.replace("app@", f"app:{PASSWORD}@"), code=2)


def test_an_observed_role_is_kept_from_the_password(pair):
    pair.policy.write_text(POLICY.replace("{}", "{mode: observe}"))
    assert "REVOKE pg_read_all_data FROM llm" in pair.run("create", code=2) and pair.leftovers() == []
    pair.here("REVOKE pg_read_all_data FROM llm")
    try:
        assert "GRANT SELECT ON ALL TABLES" in pair.run("create")
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            pair.here("SELECT subconninfo FROM pg_subscription", "llm")
        assert "observe mode" not in pair.run("status")
    finally:
        pair.here("GRANT pg_read_all_data TO llm")
    assert "role llm is in observe mode" in pair.run("status")


def test_a_generated_column_is_no_part_of_an_identity(pair):
    twice = "twice int GENERATED ALWAYS AS (n * 2) STORED"
    pair.write(f"""CREATE TABLE in_key (n int, {twice} PRIMARY KEY); CREATE TABLE beside (n int PRIMARY KEY, {twice});
                   CREATE TABLE both_ways (n int, {twice} PRIMARY KEY); ALTER TABLE both_ways REPLICA IDENTITY FULL;
                   CREATE TABLE whole (n int, {twice}); ALTER TABLE whole REPLICA IDENTITY FULL""")
    output = pair.run("create", code=2)
    named = {name for name in ("in_key", "beside", "both_ways", "whole") if f"{name} has a generated column" in output}
    is_18 = int(pair.there("SHOW server_version_num")[0][0]) >= 180000
    assert named == {"in_key", "both_ways"} | ({"whole"} if is_18 else set())


def test_functions_that_run_for_each_row_find_what_they_call(pair):
    pair.write("""
        CREATE FUNCTION squeeze(t text) RETURNS text IMMUTABLE LANGUAGE sql AS $$ SELECT replace(t, ' ', '') $$;
        CREATE FUNCTION slug(t text) RETURNS text IMMUTABLE LANGUAGE sql AS 'SELECT lower(squeeze(t))';
        CREATE FUNCTION fits(t text) RETURNS bool IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN squeeze(t) > $$$$; END';
        CREATE FUNCTION sort_key(t text) RETURNS text IMMUTABLE LANGUAGE sql AS 'SELECT upper(squeeze(t))';
        ALTER TABLE customers ADD slug text GENERATED ALWAYS AS (slug(name)) STORED, ADD CHECK (fits(name))""")
    pair.run("create")
    pair.write("CREATE INDEX ON customers (sort_key(name))")
    assert "to be copied" not in pair.run("sync")
    pair.write("UPDATE customers SET name = 'A b'")
    pair.assert_same()
    assert pair.here("SELECT slug, sort_key(name) FROM customers WHERE id = 1", "llm") == [("ab", "AB")]
    assert pair.refuses("SELECT sort_key(email) FROM customers")


def test_one_server_cannot_be_both_sides(pair):
    pair.url = pair.target.url()
    assert "are one server" in pair.run("create", code=2)


def test_the_report_takes_no_alarm_at_the_replicas_own_labels(replica, tmp_path):
    def removals():
        wait_until(lambda: replica.here("SELECT 1 FROM copilot_guard.event_store_status() WHERE queued_bytes = 0"))
        command = [replica.program, "report", "--html-out", tmp_path / "page"]
        subprocess.run(command, env=replica.environment, check=True)
        return sum(map(int, re.findall(r"(\d+) labels? or canar", (tmp_path / "page").read_text())))

    before = removals()
    replica.write("CREATE TABLE cards (id int PRIMARY KEY)")
    replica.run("sync")
    replica.run("sync")
    replica.here("SECURITY LABEL ON COLUMN customers.email IS NULL")
    assert removals() == before + 1
