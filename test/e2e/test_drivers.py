"""Real clients with their default settings, as a guarded role."""

import asyncio
import subprocess
from pathlib import Path

import asyncpg
import psycopg
import psycopg2
import psycopg2.errors
import pytest
import sqlalchemy

from harness.shop import JDBC_DRIVER, logged_refusals, running_shop

WIDE_TABLES = 120  # enough that introspection passes the row cap, and reflection the rate limit


@pytest.fixture(scope="module")
def server():
    with running_shop() as cluster:
        columns = ", ".join(f"c{number} text" for number in range(9))
        cluster.sql("CREATE SCHEMA wide; GRANT USAGE ON SCHEMA wide TO PUBLIC;" + "".join(
            f"CREATE TABLE wide.t{number} (id serial PRIMARY KEY, {columns});" for number in range(WIDE_TABLES)))
        cluster.sql("""
            CREATE TABLE visits (day date, guest text) PARTITION BY RANGE (day);
            CREATE TABLE visits_2024 PARTITION OF visits FOR VALUES FROM ('2024-01-01') TO ('2025-01-01');
            CREATE STATISTICS customer_places ON country, joined_on FROM customers;
            CREATE ROLE twin LOGIN;
            GRANT SELECT ON ALL TABLES IN SCHEMA public, wide TO llm, twin
        """)
        yield cluster


@pytest.fixture
def refused(server):
    """Gives the rules that have refused something in this test, even where a driver swallowed the error."""
    earlier = len(logged_refusals(server))
    return lambda: [event["rule"] for event in logged_refusals(server)[earlier:]]


def psql(server, user, script):
    return subprocess.run([server.bindir / "psql", "-X", server.url(user)], input=script, text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=True).stdout


@pytest.mark.parametrize("script, expected", [
    (r"\d", "order_items"),
    (r"\d customers", "Referenced by"),
    (r"\d+ products", "Euros for 100 grams"),
    (r"\d+ newsletter", "View definition"),
    (r"\d+ visits", "visits_2024"),
    (r"\d visits_2024", "Partition of"),
    (r"\d customers_pkey", "primary key"),
    (r"\d wide.t0_id_seq", "Owned by"),
    (r"\dt+", "kB"),
    (r"\di+", "orders_pkey"),
    (r"\dv", "newsletter"),
    (r"\dT+", "cancelled"),
    (r"\dP+", "visits"),
    (r"\dn+", "wide"),
    (r"\dp", "llm="),
    (r"\du", "twin"),
    (r"\dx", "copilot_guard"),
    (r"\l", "template1"),
    (r"\df pg_catalog.*", "xpath_exists"),
    (r"\sv newsletter", "CREATE OR REPLACE VIEW"),
    (r"SELECT name, price FROM products \gdesc", "numeric(6,2)"),
    ("\\set FETCH_COUNT 7\nSELECT name FROM customers ORDER BY id;", "Customer 300"),
    ("\\set ON_ERROR_ROLLBACK on\nBEGIN; SELECT 1 / 0; SELECT count(*) FROM orders; COMMIT;", "2000"),
])
def test_psql_prints_what_it_prints_for_an_unguarded_role(server, refused, script, expected):
    output = psql(server, "llm", script)
    assert expected in output
    assert output == psql(server, "twin", script)
    assert refused() == []


def test_psycopg2(server, refused):
    connection = psycopg2.connect(server.url("llm"))
    with connection, connection.cursor() as cursor:
        cursor.execute("SELECT name FROM customers WHERE id = %s", [7])
        assert cursor.fetchall() == [("Customer 7",)]
    with pytest.raises(psycopg2.errors.InsufficientPrivilege, match="select only id, name"), connection:
        connection.cursor().execute("SELECT * FROM customers")
    connection.set_session(isolation_level="REPEATABLE READ", readonly=True)
    with connection, connection.cursor("stream") as cursor:
        cursor.itersize = 40
        cursor.execute("SELECT id FROM customers")
        assert len(list(cursor)) == 300
    connection.autocommit = True
    connection.set_session(readonly=False)
    connection.reset()
    connection.close()
    assert refused() == ["restricted_column"]


def test_psycopg3(server, refused):
    with psycopg.connect(server.url("llm")) as connection:
        for id in range(1, 12):  # past the count at which it prepares the statement
            assert connection.execute("SELECT name FROM customers WHERE id = %s", [id]).fetchone() == (
                f"Customer {id}",)
        with pytest.raises(psycopg.errors.ReadOnlySqlTransaction), connection.transaction():
            connection.execute("DELETE FROM orders WHERE id = %s", [1])
        connection.rollback()
        assert psycopg.types.TypeInfo.fetch(connection, "order_status").name == "order_status"
        with connection.cursor("stream") as cursor:
            assert len(cursor.execute("SELECT id FROM customers").fetchmany(250)) == 250
        with connection.pipeline():
            counts = [connection.execute(f"SELECT count(*) FROM {table}") for table in ("orders", "products")]
        assert [cursor.fetchone() for cursor in counts] == [(2000,), (8,)]
        assert len(list(connection.cursor(binary=True).stream("SELECT id FROM products"))) == 8
    assert refused() == ["write_statement"]


def test_sqlalchemy_reflects_every_table(server, refused):
    engine = sqlalchemy.create_engine(server.url("llm"))
    shop, wide = sqlalchemy.MetaData(), sqlalchemy.MetaData()
    shop.reflect(engine, views=True)
    wide.reflect(engine, schema="wide")
    assert len(wide.tables) == WIDE_TABLES
    orders, customers = shop.tables["orders"], shop.tables["customers"]
    assert orders.c.status.type.enums == ["placed", "shipped", "cancelled"]

    with engine.connect() as connection, connection.begin():
        # Schema samplers catch this class of error and no other.
        with pytest.raises(sqlalchemy.exc.ProgrammingError, match="restricted_column"), connection.begin_nested():
            connection.execute(customers.select().limit(3))
        query = orders.join(customers).select().with_only_columns(customers.c.name).where(orders.c.id <= 500)
        assert len(connection.execution_options(stream_results=True).execute(query).all()) == 500
    engine.dispose()
    assert refused() == ["restricted_column"]


def test_asyncpg_pool(server, refused):
    async def use_pool():
        async with asyncpg.create_pool(server.url("llm"), min_size=1, max_size=1) as pool:
            backend = await pool.fetchval("SELECT pg_backend_pid()")
            assert await pool.fetchval("SELECT status FROM orders WHERE id = $1", 17) == "cancelled"
            with pytest.raises(asyncpg.InsufficientPrivilegeError, match="restricted_column"):
                await pool.fetch("SELECT phone FROM customers")
            async with pool.acquire() as connection, connection.transaction(), connection.transaction():
                cursor = await connection.cursor("SELECT id FROM customers ORDER BY id")
                await cursor.forward(10)
                assert [row["id"] for row in await cursor.fetch(2)] == [11, 12]
            with pytest.raises(asyncpg.ProgramLimitExceededError, match="row_cap"):
                async with pool.acquire() as connection, connection.transaction():
                    async for _ in connection.cursor("SELECT id FROM orders"):
                        pass
            # The pool would have replaced a connection that it could not reset.
            assert await pool.fetchval("SELECT pg_backend_pid()") == backend

    asyncio.run(use_pool())
    assert refused() == ["restricted_column", "row_cap"]


def test_jdbc(server, refused):
    program = Path(__file__).parent / "clients/JdbcClient.java"
    done = subprocess.run(["java", "-cp", JDBC_DRIVER, program, f"jdbc:postgresql://127.0.0.1:{server.port}/postgres"],
                          capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines() == [
        "valid true",
        f"columns {WIDE_TABLES * 10}",
        "foreign keys 2",
        "indexes 2",
        "types true",
        "prepared Customer 10",
        "nullable false",
        "streamed 300",
        "refused 42501",
        "refused 25006",
        "refused 54000",
    ]
    assert refused() == ["restricted_column", "write_statement", "row_cap"]
