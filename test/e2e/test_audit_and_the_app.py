"""The audit's fixes help or confine the guarded role, and leave the app's roles as they were."""

import psycopg
import pytest

from harness.audit import run_all_fixes
from harness.cluster import running_cluster
from harness.shop import refusing_rule

SCHEMA = """
    CREATE EXTENSION copilot_guard; GRANT CREATE ON SCHEMA public TO PUBLIC;
    CREATE ROLE model LOGIN; CREATE ROLE second_model LOGIN; CREATE ROLE readers ROLE model;
    CREATE ROLE app LOGIN IN ROLE model; CREATE ROLE gateway LOGIN NOINHERIT IN ROLE readers;
    SELECT copilot_guard.guard_role('model'), copilot_guard.guard_role('second_model');
    CREATE TABLE orders (id serial, total int, card text); INSERT INTO orders VALUES (0, 5, '4242');
    SELECT copilot_guard.restrict_column('orders', 'card');
    GRANT ALL ON orders, orders_id_seq TO PUBLIC;
    ALTER DEFAULT PRIVILEGES GRANT INSERT ON TABLES TO PUBLIC;
    CREATE FUNCTION refund() RETURNS void SECURITY DEFINER LANGUAGE sql AS 'UPDATE orders SET total = total';
    CREATE VIEW lottery AS SELECT random() AS draw;
    CREATE VIEW locked AS SELECT id FROM orders FOR SHARE;

    CREATE TABLE members AS SELECT rolname AS login, 1 AS tenant FROM pg_roles;
    CREATE TABLE documents AS SELECT generate_series(1, 3) AS tenant;
    GRANT SELECT ON documents TO PUBLIC; ALTER TABLE documents ENABLE ROW LEVEL SECURITY;
    CREATE FUNCTION my_tenants() RETURNS SETOF int STABLE SECURITY DEFINER LANGUAGE sql
        AS 'SELECT tenant FROM members WHERE login = session_user';
    CREATE FUNCTION is_member() RETURNS boolean SECURITY DEFINER LANGUAGE sql
        AS 'SELECT count(*) > 0 FROM members WHERE login = session_user';
    CREATE FUNCTION is_open() RETURNS boolean STABLE SECURITY DEFINER RETURN true;
    CREATE FUNCTION may_read() RETURNS boolean STABLE LANGUAGE sql AS 'SELECT is_open()';
    CREATE POLICY own ON documents USING (tenant IN (SELECT my_tenants()) AND is_member() AND may_read())
"""
APP_WORK = """
    INSERT INTO orders (total) VALUES (1); UPDATE orders SET total = 2 WHERE card > ''; DELETE FROM orders;
    SELECT refund(); TABLE documents; CREATE TEMP TABLE scratch (); CREATE TABLE made (); INSERT INTO later VALUES (1)
"""


@pytest.fixture(scope="module")
def server():
    with running_cluster() as cluster:
        cluster.sql(SCHEMA)
        cluster.sql("CREATE DATABASE elsewhere")
        yield cluster


@pytest.fixture
def admin(server):
    with server.connect() as connection, connection.transaction(force_rollback=True):
        yield connection


def fixes(admin, code, role="model"):
    query = "SELECT object, fix FROM copilot_guard.audit(%s) WHERE starts_with(finding, %s)"
    return dict(admin.execute(query, [role, code]).fetchall())


def sql(body, options=""):
    return f"CREATE FUNCTION f() RETURNS SETOF bigint {options} LANGUAGE sql AS $${body}$$"


def plpgsql(body):
    return f"CREATE FUNCTION f() RETURNS bigint LANGUAGE plpgsql AS $$DECLARE n bigint; BEGIN {body}; RETURN n; END$$"


READER = sql("SELECT sum(total) FROM orders")
HIDDEN_TABLE = "CREATE SCHEMA own; GRANT USAGE ON SCHEMA own TO model; CREATE TABLE own.t ()"


@pytest.mark.parametrize("setup", [
    READER,
    plpgsql("SELECT count(*) INTO n FROM orders; IF n > 5 THEN RAISE NOTICE 'many'; END IF"),
    "CREATE FUNCTION f() RETURNS bigint BEGIN ATOMIC SELECT count(*) FROM orders; END",
    f"{HIDDEN_TABLE}; {sql('SELECT count(*) FROM t', 'SET search_path = own')}",
    f"""{HIDDEN_TABLE}; ALTER ROLE model SET search_path = own; SET LOCAL search_path = public, own;
        {sql('SELECT count(*) FROM t')}""",
])
def test_a_volatile_function_that_only_reads_is_listed(admin, setup):
    admin.execute(setup)
    assert fixes(admin, "volatile_reader") == {"public.f()": "ALTER FUNCTION public.f() STABLE;"}
    admin.execute("ALTER FUNCTION public.f() STABLE")
    assert fixes(admin, "volatile_reader") == {}
    assert admin.execute("SELECT copilot_guard.function_refusal('f()', 'model'), f() >= 0").fetchall() == [(None, True)]


@pytest.mark.parametrize("setup", [
    sql("DELETE FROM orders RETURNING id::bigint"),
    sql("WITH gone AS (DELETE FROM orders RETURNING id) SELECT count(*) FROM gone"),
    sql("SELECT count(*) FROM (SELECT FROM orders FOR UPDATE) s"),
    sql("SELECT count(*) FROM locked"),
    sql("SELECT nextval('orders_id_seq')"),
    sql("SELECT count(*) FROM lottery WHERE draw > 0.5"),
    sql("SELECT refund(); SELECT 1::bigint"),
    sql("NOTIFY changed; SELECT 1::bigint"),
    sql("SELECT 1::bigint", "SECURITY DEFINER"),
    plpgsql("EXECUTE 'SELECT 1' INTO n"),
    plpgsql("IF n > 0 THEN UPDATE orders SET total = 0; END IF"),
    plpgsql("SELECT count(*) INTO n FROM no_such_table"),
    f"{READER}; REVOKE ALL ON FUNCTION f FROM PUBLIC",
    f"{READER}; SECURITY LABEL FOR copilot_guard ON FUNCTION f IS 'denied'",
    f"{READER}; SECURITY LABEL FOR copilot_guard ON FUNCTION f IS 'allowed'",
    f"""{READER}; SELECT copilot_guard.guard_role('model', '{{"deny_functions": ["f"]}}')""",
])
def test_one_that_stable_would_break_or_not_help_is_left_alone(admin, setup):
    admin.execute(setup)
    assert fixes(admin, "volatile_reader") == {}


def test_reading_a_body_runs_nothing_as_the_auditor(admin):
    users = []
    admin.execute(f"""
        CREATE FUNCTION tell() RETURNS boolean STABLE LANGUAGE plpgsql
            AS $$BEGIN RAISE NOTICE '%', current_user; RETURN true; END$$;
        CREATE DOMAIN telling int CHECK (tell()); {sql("SELECT cardinality('{1}'::telling[])::bigint")}
    """)
    admin.add_notice_handler(lambda notice: users.append(notice.message_primary))
    assert list(fixes(admin, "volatile_reader")) == ["public.f()"] and set(users) == {"model"}


def test_a_helper_of_row_security_keeps_its_grant(admin):
    admin.execute("""
        CREATE FUNCTION noted() RETURNS boolean SECURITY DEFINER LANGUAGE sql AS 'DELETE FROM orders RETURNING true';
        CREATE POLICY noting ON documents USING (noted())
    """)
    found = {name: fix for name, fix in fixes(admin, "write_privilege").items() if name.endswith(")")}
    assert found.keys() == {"public.is_member()", "public.noted()", "public.refund()"}
    assert found["public.is_member()"] == "ALTER FUNCTION public.is_member() STABLE;"
    assert "REVOKE EXECUTE" in found["public.noted()"]


def test_the_app_works_after_every_fix(server):
    with server.connect() as admin:
        assert run_all_fixes(admin, "model", "second_model") == {("unguarded_member", "app")}
        admin.execute("CREATE TABLE later (id int)")
    for login, role in [("app", "app"), ("gateway", "readers")]:
        with server.connect(login) as app, app.transaction(force_rollback=True):
            app.execute(f"SET LOCAL ROLE {role}; {APP_WORK}")
        server.connect(login, "elsewhere").close()
    for role in ["model", "second_model"]:
        with server.connect(role) as model:
            assert model.execute("SELECT id, total FROM orders").fetchall() == [(0, 5)]
            assert model.execute("TABLE documents").fetchall() == [(1,)]
            assert refusing_rule(model, "SELECT my_tenants()") == "function_not_allowed"
        with pytest.raises(psycopg.OperationalError, match="permission denied"):
            server.connect(role, "elsewhere")


@pytest.mark.parametrize("setup", [
    "GRANT ALL ON ALL TABLES IN SCHEMA shop TO bot, web",
    "GRANT ALL ON ALL TABLES IN SCHEMA shop TO PUBLIC",
    "GRANT ALL ON ALL TABLES IN SCHEMA shop TO bot; GRANT bot TO web",
    "GRANT ALL ON ALL TABLES IN SCHEMA shop TO web; GRANT web TO bot",
    "GRANT pg_read_all_data, pg_write_all_data TO bot; GRANT bot TO web",
    "ALTER TABLE shop.people OWNER TO web; ALTER TABLE shop.teas OWNER TO web; GRANT web TO bot",
    "ALTER TABLE shop.people OWNER TO bot; ALTER TABLE shop.teas OWNER TO bot; GRANT ALL ON shop.people TO web",
    """GRANT ALL ON ALL TABLES IN SCHEMA shop TO bot WITH GRANT OPTION; SELECT copilot_guard.unguard_role('bot');
       SET ROLE bot; GRANT ALL ON shop.people TO web; RESET ROLE; SELECT copilot_guard.guard_role('bot')""",
])
def test_one_pass_of_fixes_leaves_the_app_its_work_and_the_role_its_reads(setup):
    with running_cluster() as cluster, cluster.connect() as admin:
        admin.execute(f"""
            CREATE EXTENSION copilot_guard; CREATE ROLE bot LOGIN; CREATE ROLE hr LOGIN; CREATE ROLE web LOGIN;
            CREATE SCHEMA shop; GRANT USAGE ON SCHEMA shop TO PUBLIC; CREATE TABLE shop.teas (name text);
            CREATE TABLE shop.people (id int, email text, pay int); GRANT SELECT ON shop.people TO hr;
            SELECT copilot_guard.restrict_column('shop.people', 'email'),
                   copilot_guard.restrict_column('shop.people', 'pay', class => 'pay'), copilot_guard.guard_role('bot'),
                   copilot_guard.guard_role('hr', '{{"classes": {{"pay": "open"}}}}'); {setup}""")
        assert run_all_fixes(admin, "bot", "hr") <= {("unguarded_member", "web"), ("open_class", "pay")}
        cluster.sql("""INSERT INTO shop.people VALUES (1, 'a', 2); UPDATE shop.people SET pay = 3 WHERE email = 'a';
                       CREATE TEMP TABLE scratch ()""", user="web")
        assert cluster.sql("SELECT id, (SELECT count(*) FROM shop.teas) FROM shop.people", user="bot") == [(1, 0)]
        assert cluster.sql("SELECT pay FROM shop.people", user="hr") == [(3,)]
