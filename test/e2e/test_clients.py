"""Runs the policies of docs/clients.md, and sends statements of the forms that each tool sends."""

import json
import re

import psycopg
import pytest

from harness.cluster import wait_until
from harness.shop import PROJECT, refusing_rule, running_shop

POLICIES = re.findall(r"```sql\n(.*?)```", (PROJECT / "docs/clients.md").read_text(), re.DOTALL)
BEFORE = """
    CREATE ROLE authenticator LOGIN NOINHERIT;
    CREATE TABLE notes AS SELECT * FROM (VALUES ('ann', 'first'), ('bob', 'second')) v (author, body);
    ALTER TABLE notes ENABLE ROW LEVEL SECURITY;
    CREATE POLICY own ON notes USING (author = current_setting('request.jwt.claims', true)::json ->> 'sub');
    CREATE FUNCTION notes_of(who text) RETURNS SETOF notes STABLE LANGUAGE plpgsql AS $$ BEGIN
        PERFORM set_config('request.jwt.claims', json_build_object('sub', who)::text, true);
        RETURN QUERY SELECT * FROM notes;
    END $$;
    CREATE TABLE payroll (amount int);
    SECURITY LABEL FOR copilot_guard ON TABLE payroll IS 'restricted'
"""
AFTER = """
    CREATE ROLE staff;
    GRANT ALL ON ALL TABLES IN SCHEMA public TO staff;
    GRANT staff, reader TO authenticator;
    CREATE ROLE metabase LOGIN IN ROLE staff, reader
"""


@pytest.fixture(scope="module")
def server():
    with running_shop() as cluster:
        for script in [BEFORE, *POLICIES, AFTER]:
            cluster.sql(script)
        yield cluster


@pytest.fixture
def postgrest(server):
    """Sends one request. Its statements are prepared once, and serve every role on the connection."""
    with server.connect("authenticator", prepare_threshold=0) as connection:
        def request(role, source, subject="ann", mode="READ ONLY"):
            settings = {"search_path": '"public"', "role": role,
                        "request.jwt.claims": json.dumps({"role": role, "sub": subject}), "request.method": "GET",
                        "request.path": "/", "request.headers": "{}", "request.cookies": "{}"}
            connection.pgconn.exec_(f"BEGIN ISOLATION LEVEL READ COMMITTED {mode}".encode())
            try:
                connection.execute("SELECT " + ", ".join(f"set_config('{name}', %s, true)" for name in settings),
                                   list(settings.values()))
                return connection.execute(f"""
                    WITH source AS ({source})
                    SELECT coalesce(json_agg(page), '[]'), pg_catalog.count(page),
                           nullif(current_setting('response.headers', true), ''),
                           nullif(current_setting('response.status', true), '')
                    FROM (SELECT * FROM source) page""").fetchone()[0]
            finally:
                connection.pgconn.exec_(b"COMMIT")

        yield request


def refused(rule):
    return pytest.raises(psycopg.Error, match=rf"^copilot_guard\[{rule}\]")


def test_postgrest_reads_with_embedding(postgrest):
    source = """SELECT c.name, coalesce(embedded.orders, '[]') AS orders FROM public.customers c
                LEFT JOIN LATERAL (SELECT json_agg(o)::jsonb AS orders FROM (
                    SELECT id FROM public.orders WHERE customer_id = c.id ORDER BY id) o) embedded ON true
                WHERE c.id = 7"""
    assert postgrest("web_model", source) == postgrest("staff", source) != []


def test_postgrest_needs_the_response_settings(postgrest):
    with refused("setting_not_allowed"):
        postgrest("reader", "SELECT name FROM public.products")


def test_postgrest_guards_one_role_of_a_shared_connection(postgrest):
    source = "SELECT customers.* FROM public.customers WHERE id = 7"
    for _ in range(2):
        assert postgrest("staff", source)[0]["email"] == "customer7@example.com"
        with refused("restricted_column"):
            postgrest("web_model", source)
    with refused("write_statement"):
        postgrest("web_model", "DELETE FROM public.order_items RETURNING 1", mode="READ WRITE")


def test_postgrest_claims_reach_row_security_and_cannot_be_changed(postgrest):
    assert postgrest("web_model", "SELECT body FROM public.notes") == [{"body": "first"}]
    assert postgrest("web_model", "SELECT body FROM public.notes", subject="bob") == [{"body": "second"}]
    with refused("setting_not_allowed"):
        postgrest("web_model", "SELECT body FROM public.notes_of('bob')")


def test_postgrest_gets_around_the_row_cap_but_not_the_byte_limit(postgrest):
    assert len(postgrest("web_model", "SELECT id FROM public.orders")) == 2000
    with refused("result_too_large"):
        postgrest("web_model", "SELECT repeat('x', 5000) FROM public.orders")


def press_stop(server, user, pid):
    return server.sql(f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE pid='{pid}'", user=user)


def test_superset_queries_but_cannot_stop_by_default(server):
    with server.connect("reader", autocommit=False) as tab:
        tab.execute('SET search_path = "public"')
        pid, = tab.execute("SELECT pg_backend_pid()").fetchone()
        with refused("function_not_allowed"):
            press_stop(server, "reader", pid)
        assert len(tab.execute("SELECT name FROM products LIMIT 1001").fetchall()) == 8


def test_superset_stops_only_sessions_of_its_role_once_allowed(server):
    with server.connect() as admin, server.connect("reader") as other, server.connect("superset") as tab:
        pid, = tab.execute("SELECT pg_backend_pid()").fetchone()
        with admin.transaction():
            admin.execute("LOCK products")
            tab.pgconn.send_query(b"SELECT name FROM products")
            wait_until(lambda: server.sql("SELECT 1 FROM pg_locks WHERE pid = %s AND NOT granted", [pid]))
            assert press_stop(server, "superset", pid) == [(True,)]
            assert tab.pgconn.get_result().error_field(psycopg.pq.DiagnosticField.SQLSTATE) == b"57P01"
        tab.close()
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            press_stop(server, "superset", other.info.backend_pid)


def ask_metabase(connection, role, query):
    connection.execute("SET SESSION CHARACTERISTICS AS TRANSACTION ISOLATION LEVEL READ UNCOMMITTED")
    connection.execute("SET SESSION TIMEZONE TO 'Europe/Paris'")
    connection.execute(f"SET ROLE {role};")
    with connection.transaction(force_rollback=True):
        connection.execute("SET TRANSACTION READ ONLY")
        return connection.execute(f"-- Metabase:: userID: 1 queryType: native\n{query}").fetchall()


def test_metabase_on_a_connection_of_its_own(server):
    with server.connect("metabase_model") as pooled:
        for role in ["NONE", "metabase_model", "metabase_model", "NONE"]:
            assert len(ask_metabase(pooled, role, "SELECT id FROM orders LIMIT 2000")) == 2000
            with refused("restricted_column"):
                ask_metabase(pooled, role, "SELECT email FROM customers")


def test_metabase_impersonation_keeps_the_guarded_role(server):
    emails = "SELECT count(email) FROM customers"
    with server.connect("metabase") as pooled:
        assert ask_metabase(pooled, "staff", emails) == [(300,)]
        for _ in range(2):
            assert ask_metabase(pooled, "reader", "SELECT count(*) FROM customers") == [(300,)]
        for role in ["NONE", "staff"]:
            with refused("setting_not_allowed"):
                ask_metabase(pooled, role, emails)
        assert refusing_rule(pooled, emails) == "restricted_column"


def test_mcp_servers_list_only_what_is_readable(server):
    listed = {}
    with server.connect("mcp") as mcp:
        tables = mcp.execute("SELECT table_name FROM information_schema.tables WHERE table_schema = 'public'")
        for table, in tables.fetchall():
            columns = mcp.execute("SELECT column_name FROM information_schema.columns WHERE table_name = %s", [table])
            listed[table] = {column for column, in columns}
            mcp.execute(f"SELECT {', '.join(listed[table])} FROM {table} LIMIT 3")
        assert "email" not in mcp.execute("SELECT copilot_guard.schema_prompt()").fetchone()[0]
    assert listed["customers"] == {"id", "name", "country", "joined_on"}
    assert listed["newsletter"] == {"customer_id", "country"}
    assert "orders" in listed and "payroll" not in listed


def test_mcp_text_cannot_leave_the_servers_transaction(server):
    with server.connect("llm") as mcp:
        mcp.execute("BEGIN TRANSACTION READ ONLY")
        with pytest.raises(psycopg.Error) as refusal:
            mcp.execute("COMMIT; DELETE FROM order_items")
        mcp.execute("ROLLBACK")
    assert re.match(r"copilot_guard\[\w+\]: .*; send a", refusal.value.diag.message_primary)
    assert server.sql("SELECT count(*) > 0 FROM order_items") == [(True,)]
