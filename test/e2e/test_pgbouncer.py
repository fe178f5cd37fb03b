"""Behind PgBouncer, where every client inherits the previous one's backend."""

import contextlib

import psycopg
import pytest

from harness.pgbouncer import running_pgbouncer
from harness.shop import logged_refusals, refusing_rule, running_shop

SESSION = "pool_mode = session"
TRANSACTION = "pool_mode = transaction"
TRANSACTION_WITH_RESET = "pool_mode = transaction\nserver_reset_query_always = 1"
every_mode = pytest.mark.parametrize("mode", [SESSION, TRANSACTION, TRANSACTION_WITH_RESET])


@pytest.fixture(scope="module")
def server():
    with running_shop() as cluster:
        cluster.sql("""
            SELECT copilot_guard.guard_role('llm', '{"pinned_settings": ["app.country"]}');
            CREATE TABLE notes AS SELECT DISTINCT country FROM customers;
            ALTER TABLE notes ENABLE ROW LEVEL SECURITY;
            CREATE POLICY own_country ON notes USING (country = current_setting('app.country', true));
            CREATE ROLE app LOGIN IN ROLE llm;
            CREATE ROLE slow LOGIN;
            SELECT copilot_guard.guard_role('slow', '{"queries_per_minute": 1}');
            GRANT SELECT ON notes, products TO llm, slow
        """)
        yield cluster


@pytest.fixture
def client(server, mode):
    """Starts PgBouncer, and gives a function that connects through it."""
    def connect(user="llm", **options):
        return psycopg.connect(host="127.0.0.1", port=port, user=user, dbname="postgres", autocommit=True,
                               prepare_threshold=None, **options)

    with running_pgbouncer(server, ["llm", "app", "slow"], mode) as port:
        yield connect


def value(connection, query):
    return connection.execute(query).fetchone()[0]


@every_mode
def test_pins_end_with_their_transaction(server, client):
    backends = set()
    for country in ("Japan", "Kenya"):
        with client() as model:
            assert model.execute("TABLE notes").fetchall() == []
            with model.transaction():
                model.execute(f"SET LOCAL app.country = '{country}'")
                model.execute(f"SET LOCAL copilot_guard.end_user = 'someone in {country}'")
                assert model.execute("TABLE notes").fetchall() == [(country,)]
                backends.add(value(model, "SELECT pg_backend_pid()"))
            assert refusing_rule(model, f"SET app.country = '{country}'") == "setting_not_allowed"
            assert not logged_refusals(server)[-1]["end_user"]
    assert len(backends) == 1


@every_mode
def test_one_tenants_rows_cannot_be_left_in_a_held_cursor(client):
    with client() as first, contextlib.suppress(psycopg.errors.InsufficientPrivilege), first.transaction():
        first.execute("SET LOCAL app.country = 'Japan'")
        first.execute("DECLARE kept CURSOR WITH HOLD FOR TABLE notes")
    with client() as second, pytest.raises((psycopg.errors.InvalidCursorName, psycopg.errors.InsufficientPrivilege)):
        second.execute("FETCH ALL FROM kept")


@pytest.mark.parametrize("mode", [SESSION, TRANSACTION_WITH_RESET])
def test_the_reset_clears_all_that_a_model_can_leave(server, client):
    with client() as first:
        backend = value(first, "SELECT pg_backend_pid()")
        first.execute("SET search_path = nowhere")
        first.execute("PREPARE left_behind AS SELECT 1")
        first.execute("DECLARE kept CURSOR WITH HOLD FOR SELECT 1")
        assert refusing_rule(first, "SELECT id FROM public.orders") == "row_cap"
    with client() as second:
        assert value(second, "SELECT pg_backend_pid()") == backend
        assert value(second, "SELECT count(*) FROM products") == 8
        for leftover in ("EXECUTE left_behind", "FETCH kept"):
            with pytest.raises(psycopg.Error, match="does not exist"):
                second.execute(leftover)
    assert logged_refusals(server)[-1]["rule"] == "row_cap"


@every_mode
def test_each_client_gets_its_own_parameters(server, client):
    for name, encoding in [("first", "LATIN1"), ("second", "UTF8")]:
        with client(application_name=name, client_encoding=encoding) as model:
            assert value(model, "SHOW client_encoding") == encoding
            assert refusing_rule(model, "SELECT email FROM customers") == "restricted_column"
            assert logged_refusals(server)[-1]["application_name"] == name


@every_mode
def test_a_guard_taken_for_one_transaction_does_not_reach_the_next_client(client):
    with client("app") as first:
        backend = value(first, "SELECT pg_backend_pid()")
        with pytest.raises(psycopg.errors.InsufficientPrivilege, match="restricted_column"), first.transaction():
            first.execute("SET LOCAL ROLE llm")
            first.execute("SELECT email FROM customers")
    with client("app") as second:
        assert value(second, "SELECT pg_backend_pid()") == backend
        assert len(second.execute("SELECT email FROM customers, generate_series(1, 4)").fetchall()) == 1200


@every_mode
def test_a_spent_budget_stays_with_its_end_user(client, mode):
    def ask(end_user):
        with client("slow") as model, model.transaction():
            model.execute("SELECT set_config('copilot_guard.end_user', %s, true)", [end_user + mode])
            return refusing_rule(model, "TABLE products")

    assert [ask("first"), ask("first"), ask("second")] == [None, "rate_limit", None]


@pytest.mark.parametrize("mode", [SESSION])
def test_a_role_taken_for_good_keeps_the_backend_guarded(client):
    with client("app") as first:
        first.execute("SET ROLE llm")
    with client("app") as second:
        assert refusing_rule(second, "SELECT email FROM customers") == "restricted_column"
