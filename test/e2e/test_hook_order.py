"""The guard beside an extension that does not always call the hooks beneath it, in each order of loading."""

import subprocess
from pathlib import Path

import psycopg
import pytest

from harness.shop import PROJECT, assert_shop_is_guarded, refusing_rule, running_shop

# shared_preload_libraries, session_preload_libraries, and whether the neighbour waits for the first statement.
ORDERS = {
    "before": ("{neighbour}, copilot_guard", "", "off"),
    "after": ("copilot_guard, {neighbour}", "", "off"),
    "late, before": ("{neighbour}, copilot_guard", "", "on"),
    "late, after": ("copilot_guard, {neighbour}", "", "on"),
    "at login": ("copilot_guard", "{neighbour}", "off"),
}
# The planner runs an IMMUTABLE function, and so sees the hint's value. Owners do declare such helpers so.
SETUP = """
    CREATE TABLE invoices AS VALUES (1, 100), (2, 999);
    CREATE FUNCTION tenant() RETURNS int IMMUTABLE LANGUAGE plpgsql
        AS $$ BEGIN RETURN current_setting('app.tenant')::int; END $$;
    CREATE FUNCTION total() RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT sum(column2) FROM invoices';
    ALTER TABLE invoices ENABLE ROW LEVEL SECURITY;
    CREATE POLICY own ON invoices USING (column1 = tenant());
    CREATE TABLE readings (value int);
    CREATE ROLE reader LOGIN;
    CREATE ROLE app LOGIN IN ROLE reader;
    GRANT ALL ON ALL TABLES IN SCHEMA public TO llm, reader;
    SECURITY LABEL FOR copilot_guard ON ROLE reader
        IS '{"pinned_settings": ["app.tenant"], "allow_settings": ["enable_seqscan"]}'
"""
TENANT = {"options": "-c app.tenant=1"}


@pytest.fixture(scope="module")
def shop_with_neighbour():
    with running_shop() as cluster:
        def folder(option):
            return subprocess.check_output([cluster.bindir / "pg_config", option], text=True).strip()

        library = cluster.home / "neighbour.so"
        subprocess.run(["cc", "-shared", "-fPIC", "-Wall", "-D_GNU_SOURCE", "-isystem", folder("--includedir-server"),
                        "-idirafter", PROJECT / "src/pg/shims", "-idirafter", folder("--includedir"),
                        Path(__file__).parent / "neighbour/neighbour.c", "-o", library], check=True)
        library.chmod(0o755)
        cluster.sql(SETUP)
        yield cluster, library


@pytest.fixture(scope="module", params=ORDERS)
def server(request, shop_with_neighbour):
    cluster, library = shop_with_neighbour
    shared, session, late = (text.format(neighbour=library) for text in ORDERS[request.param])
    cluster.configure(shared_preload_libraries=shared, session_preload_libraries=session,
                      **{"neighbour.loads_late": late})
    cluster.restart()
    return cluster


@pytest.fixture(params=["login", "SET LOCAL ROLE"])
def model(request, server):
    with server.connect("reader" if request.param == "login" else "app", **TENANT) as connection:
        if request.param != "login":
            connection.execute("BEGIN")
            connection.execute("SET LOCAL ROLE reader")
        yield connection


def copied(connection, statement):
    with connection.cursor().copy(statement) as copy:
        return [bytes(line) for line in copy]


def test_the_neighbour_works_for_other_roles(server):
    with server.connect("app", **TENANT) as app:
        assert app.execute("/*+ Set(app.tenant 2) */ SELECT column2 FROM invoices").fetchall() == [(999,)]
        with app.transaction(force_rollback=True):
            app.execute("TRUNCATE readings")
            with app.cursor().copy("COPY readings FROM STDIN") as copy:
                copy.write("1\n")
            assert copied(app, "COPY readings TO STDOUT") == [b"1\n"]


def test_the_usual_rules_hold(server):
    assert_shop_is_guarded(server)


def test_copy_into_a_table_is_refused_as_the_first_statement(server, model):
    with pytest.raises(psycopg.Error, match=r"copilot_guard\[(write_statement|statement_not_allowed)\]"):
        with model.cursor().copy("COPY readings FROM STDIN") as copy:
            copy.write("1\n")
    assert server.sql("SELECT count(*) FROM readings") == [(0,)]


def test_truncate_is_refused(model):
    assert refusing_rule(model, "TRUNCATE order_items") == "write_statement"


@pytest.mark.parametrize("source, rule", [("customers", "restricted_column"), ("orders", "row_cap")])
def test_copy_out_is_judged_and_counted(model, source, rule):
    assert copied(model, "COPY (SELECT name FROM customers WHERE id = 7) TO STDOUT") == [b"Customer 7\n"]
    with pytest.raises(psycopg.Error, match=rf"copilot_guard\[{rule}\]"):
        copied(model, f"COPY {source} TO STDOUT")


@pytest.mark.parametrize("query", [
    "/*+ Set(app.tenant 2) */ SELECT column2 FROM invoices",
    "/*+ Set(app.tenant 2) */ SELECT ('total ' || total()::text)::int",  # planning fails, and would quote the total
    "EXPLAIN /*+ Set(app.tenant 2) */ SELECT column2 FROM invoices",
    "/*+ Set(work_mem 2GB) */ SELECT count(*) FROM orders",
    "/*+ Set(max_parallel_workers_per_gather 64) */ SELECT count(*) FROM orders",
])
def test_a_hint_cannot_change_what_set_could_not(model, query):
    assert refusing_rule(model, query) == "setting_not_allowed"


def test_a_hint_cannot_leave_the_role(model):
    assert refusing_rule(model, "/*+ Set(role none) */ SELECT email FROM customers WHERE id = 7") in (
        "setting_not_allowed", "restricted_column")


def test_a_hint_may_change_what_set_could(model):
    query = "SELECT name FROM customers WHERE id = 7"
    assert "Seq Scan" in str(model.execute("EXPLAIN " + query).fetchall())
    assert "Seq Scan" not in str(model.execute("EXPLAIN /*+ Set(enable_seqscan off) */ " + query).fetchall())
    assert model.execute(f"/*+ Set(max_parallel_workers_per_gather 0) */ {query}").fetchall()
    assert model.execute(f"/*+ Set(parallel_setup_cost 1000) */ {query}").fetchall()
    assert model.execute("/*+ Set(timezone UTC) */ SELECT column2 FROM invoices").fetchall() == [(100,)]
