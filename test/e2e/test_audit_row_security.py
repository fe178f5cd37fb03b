"""audit() reports a way around row security exactly where the role reads another tenant's rows."""

import psycopg
import pytest

from harness.audit import findings, is_advice, run_all_fixes
from harness.cluster import running_cluster

SCHEMA = """
    CREATE EXTENSION copilot_guard; REVOKE TEMP ON DATABASE postgres FROM PUBLIC;
    REVOKE CREATE ON SCHEMA public FROM PUBLIC;
    CREATE ROLE model LOGIN; CREATE ROLE app LOGIN; CREATE ROLE keeper; CREATE ROLE clerk;
    SELECT copilot_guard.guard_role('model');
    CREATE TABLE bills (tenant int, year int, card text) PARTITION BY RANGE (year);
    CREATE TABLE old PARTITION OF bills DEFAULT PARTITION BY LIST (year);
    CREATE TABLE oldest PARTITION OF old DEFAULT;
    INSERT INTO bills VALUES (1, 2020), (2, 2020);
    SELECT copilot_guard.restrict_column('bills', 'card');
    ALTER TABLE bills ENABLE ROW LEVEL SECURITY, OWNER TO keeper;
    CREATE POLICY own ON bills USING (tenant = 1); CREATE POLICY everything ON bills TO app USING (true);
    GRANT SELECT (tenant, year) ON bills TO model, clerk; GRANT ALL ON bills, oldest TO app
"""
INVOKER = "ALTER VIEW v SET (security_invoker = on)"


def view(owner, source="bills", name="v", readers="model, app"):
    return f"""CREATE VIEW {name} AS SELECT tenant FROM {source}; ALTER VIEW {name} OWNER TO {owner};
               GRANT SELECT ON {name} TO {readers};"""


def policy(changes):
    return f"SELECT copilot_guard.guard_role('model', '{changes}');"


PARTITION = "GRANT SELECT ON oldest TO model;"
FAMILY = """CREATE TABLE parent (tenant int); CREATE TABLE child () INHERITS (parent);
            INSERT INTO child VALUES (1), (2); GRANT SELECT ON parent, child TO model, app;
            ALTER TABLE {0} ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON {0} USING (tenant = 1);"""
# The set-up, the relation that the role reads, and whether it sees the other tenant there.
CASES = {
    "the table": ("", "bills", False),
    "a partition": (PARTITION, "oldest", True),
    "a partition without a grant": ("", "oldest", False),
    "a partition through PUBLIC": ("GRANT SELECT (tenant) ON oldest TO PUBLIC", "oldest", True),
    "a partition with its own policy": (
        f"{PARTITION} ALTER TABLE oldest ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON oldest USING (tenant = 1)",
        "oldest", False),
    "a partition whose own policy passes every row": (
        f"{PARTITION} ALTER TABLE oldest ENABLE ROW LEVEL SECURITY; CREATE POLICY open ON oldest USING (true)",
        "oldest", True),
    "a child": (FAMILY.format("parent"), "child", True),
    "a parent": (FAMILY.format("child"), "parent", True),
    "a superuser's view": (view("postgres"), "v", True),
    "the owner's view": (view("keeper"), "v", True),
    "the owner's view, forced": (view("keeper") + "ALTER TABLE bills FORCE ROW LEVEL SECURITY", "v", False),
    "the view of a role with a wider policy": (view("app"), "v", True),
    "the view of a role with the same policy": (view("clerk"), "v", False),
    "an invoker's view": (view("postgres") + INVOKER, "v", False),
    "an invoker's view of an owner's": (view("keeper", name="u") + view("clerk", "u") + INVOKER, "v", True),
    "an owner's view of an invoker's": (view("clerk") + INVOKER + ";" + view("postgres", "v", "w"), "w", False),
    "a view of a view": (view("keeper", name="u", readers="clerk") + view("clerk", "u"), "v", True),
    "a view of a partition": ("GRANT SELECT ON oldest TO clerk;" + view("clerk", "oldest"), "v", True),
    "a materialized view": (
        "CREATE MATERIALIZED VIEW v AS SELECT tenant FROM bills; GRANT SELECT ON v TO model, app", "v", True),
    "a denied view": (view("keeper") + policy('{"deny_relations": ["public.v"]}'), "v", False),
    "a view that readable closes": (view("keeper") + policy('{"readable": {"public.bills": "*"}}'), "v", False),
    "a view that readable lists": (
        view("keeper") + policy('{"readable": {"public.v": "*", "public.bills": "*"}}'), "v", True),
    "its own table": ("ALTER TABLE bills OWNER TO model", "bills", True),
}


@pytest.fixture(scope="module")
def server():
    with running_cluster() as cluster:
        cluster.sql(SCHEMA)
        yield cluster


@pytest.fixture
def admin(server):
    with server.connect() as connection, connection.transaction(force_rollback=True):
        yield connection


def tenants(admin, role, relation):
    """What the role reads, by a dry run of the guard and the server's own privileges and policies."""
    query = f"SELECT tenant FROM {relation}"
    if not admin.execute("SELECT copilot_guard.check_query(%s, 'model') -> 'allowed'", [query]).fetchone()[0]:
        if role == "model":
            return set()
    with admin.transaction(force_rollback=True):
        admin.execute(f"SECURITY LABEL FOR copilot_guard ON ROLE model IS NULL; SET LOCAL ROLE {role}")
        try:
            return {tenant for tenant, in admin.execute(query)}
        except psycopg.errors.InsufficientPrivilege:
            return set()


@pytest.mark.parametrize("name", CASES)
def test_a_way_around_is_found_and_fixed(admin, name):
    setup, relation, leaks = CASES[name]
    if INVOKER in setup and admin.info.server_version < 150000:
        pytest.skip("needs PostgreSQL 15")
    admin.execute(setup)
    assert (2 in tenants(admin, "model", relation)) == leaks
    assert (("row_security_bypassed", f"public.{relation}") in dict(findings(admin, "model"))) == leaks
    of_the_app = tenants(admin, "app", relation)
    assert run_all_fixes(admin, "model") == set()
    assert 2 not in tenants(admin, "model", relation) and tenants(admin, "model", "bills") == {1}
    assert tenants(admin, "app", relation) == of_the_app


@pytest.mark.parametrize("setup", [
    "ALTER ROLE model BYPASSRLS", "GRANT pg_read_all_data TO model", "GRANT app TO model"])
def test_the_role_reads_its_own_rows_after_the_fixes(admin, setup):
    admin.execute(f"DROP POLICY everything ON bills; CREATE TABLE other AS SELECT 1 AS tenant; {setup};"
                  "GRANT SELECT ON other TO app")
    reads_other = tenants(admin, "model", "other")
    assert "row_security_bypassed" in {code for (code, _), _ in findings(admin, "model")}
    assert run_all_fixes(admin, "model") == set()
    assert [tenants(admin, "model", name) for name in ["bills", "oldest", "other"]] == [{1}, set(), reads_other]


def test_a_view_that_only_the_role_reads_goes_on_working(admin):
    admin.execute(view("keeper", readers="model"))
    run_all_fixes(admin, "model")
    assert tenants(admin, "model", "v") == ({1} if admin.info.server_version >= 150000 else set())


def test_a_policy_that_hides_nothing_cannot_be_got_around(admin):
    admin.execute(view("keeper") + "CREATE POLICY everyone ON bills FOR SELECT USING (true)")
    assert findings(admin, "model") == []


def test_policies_that_are_not_enabled(admin):
    admin.execute("ALTER TABLE bills DISABLE ROW LEVEL SECURITY")
    assert run_all_fixes(admin, "model") == {("row_security_off", "public.bills")}


def test_a_group_with_policies_of_its_own_is_not_left(admin):
    admin.execute("GRANT app TO model")
    assert all(is_advice(fix) for _, fix in findings(admin, "model")) and findings(admin, "model")


def test_a_grant_that_a_policy_needs_is_kept(admin):
    admin.execute("""
        CREATE TABLE members AS SELECT 1 AS tenant, 'a' AS login, 'b' AS password; GRANT SELECT ON members TO model;
        SELECT copilot_guard.restrict_column('members', name) FROM unnest('{login, password}'::name[]) AS name;
        ALTER POLICY own ON bills USING (tenant IN (SELECT tenant FROM members WHERE login = 'a'))""")
    assert run_all_fixes(admin, "model") == {("restricted_readable", "public.members.login")}
    assert tenants(admin, "model", "bills") == {1}


READS_TENANT = "ALTER POLICY own ON bills USING (tenant = current_setting('App.Tenant')::int);"
PINNED = policy('{"pinned_settings": ["app.tenant"]}')


@pytest.mark.parametrize("setup, code", [
    (READS_TENANT + PINNED, "loose_pin"),
    ("CREATE FUNCTION me() RETURNS text STABLE RETURN current_setting('app.tenant');" + PINNED, "loose_pin"),
    (READS_TENANT + policy('{"allow_settings": ["app.tenant"]}'), "unpinned_setting"),
    (READS_TENANT + PINNED + policy('{"strict_pins": true}'), None),
    (READS_TENANT + PINNED + "ALTER ROLE model SET app.tenant = 1", None),
    (READS_TENANT, None),
    (PINNED, None),
])
def test_a_setting_that_the_model_could_choose(admin, setup, code):
    admin.execute(setup)
    assert run_all_fixes(admin, "model") == ({(code, "app.tenant")} if code else set())
