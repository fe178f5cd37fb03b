"""Who may use what in the extension's schema."""

import psycopg
import pytest

ADMIN_CALLS = [
    "guard_role('plain_user')", "unguard_role('plain_user')", "restrict_column('t', 'a')",
    "add_canary('tripwire')", "remove_canary('tripwire')", "audit('plain_user')",
    "suggest_restrictions()", "column_lineage('t', 'plain_user')", "verify_events()", "read_events()",
    "event_store_status()", "unrestrict_column('t', 'a')", "check_write_privileges('plain_user')",
]
FUNCTIONS = "SELECT proname FROM pg_proc WHERE pronamespace = 'copilot_guard'::regnamespace"


@pytest.fixture(scope="module")
def sql(cluster, database):
    cluster.sql("CREATE ROLE plain_user LOGIN; CREATE TABLE t (a int); ALTER TABLE t OWNER TO plain_user",
                database=database)
    return lambda query, user="postgres": cluster.sql(query, user=user, database=database)


def test_everyone_may_use_the_schema_and_nobody_may_create_in_it(sql):
    assert sql("SELECT copilot_guard.check_query('SELECT a FROM t') -> 'allowed'", "plain_user") == [(True,)]
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        sql("CREATE TABLE copilot_guard.planted ()", "plain_user")


@pytest.mark.parametrize("call", ADMIN_CALLS)
def test_admin_functions_are_not_for_everyone(sql, call):
    with pytest.raises(psycopg.errors.InsufficientPrivilege, match=f"function {call.split('(')[0]}"):
        sql(f"SELECT copilot_guard.{call}", "plain_user")


def test_no_security_definer_function_is_for_everyone(sql):
    assert sql(f"{FUNCTIONS} AND prosecdef AND has_function_privilege('public', oid, 'EXECUTE')") == []


def test_no_function_resolves_names_through_the_callers_search_path(sql):
    assert sql(f"""
        {FUNCTIONS} AND prolang <> (SELECT oid FROM pg_language WHERE lanname = 'c') AND prosqlbody IS NULL
        AND NOT 'search_path=pg_catalog, pg_temp' = ANY (coalesce(proconfig, '{{}}'))
    """) == []


def test_only_the_policy_and_an_empty_table_are_readable_by_everyone(sql):
    """Remembered names are policy as labels are, and anybody's pg_dump reads their table."""
    assert sql("""
        SELECT relname, privilege_type FROM pg_class, aclexplode(relacl)
        WHERE relnamespace = 'copilot_guard'::regnamespace AND grantee = 0 ORDER BY 1
    """) == [(name, "SELECT") for name in ("_remembered", "canary_dump", "guarded_roles", "labels", "remembered_names")]


def test_default_privileges_give_nothing_of_the_extension_away(cluster, sql):
    cluster.sql("CREATE DATABASE generous TEMPLATE template0")
    cluster.sql("""
        ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO plain_user, PUBLIC;
        ALTER DEFAULT PRIVILEGES GRANT ALL ON FUNCTIONS TO plain_user;
        CREATE EXTENSION copilot_guard
    """, database="generous")
    usable = f"""
        {FUNCTIONS} AND has_function_privilege('plain_user', oid, 'EXECUTE')
        UNION ALL
        SELECT relname || ' ' || privilege FROM pg_class, unnest('{{SELECT, INSERT, DELETE}}'::text[]) AS privilege
        WHERE relnamespace = 'copilot_guard'::regnamespace AND has_table_privilege('plain_user', oid, privilege)
        ORDER BY 1
    """
    assert cluster.sql(usable, database="generous") == sql(usable)
