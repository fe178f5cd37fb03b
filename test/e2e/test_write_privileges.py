"""check_write_privileges finds each way to write, and its fixes remove them."""

import psycopg
import pytest

from harness.audit import is_advice

# Every name needs quoting, and would run as SQL without it.
ROLE, GROUP, MIDDLE = '"w ""model""; --"', '"w group\'s"', '"W %s middle"'
SCHEMA = '"s; DROP"'
TABLE, COLUMN = f'{SCHEMA}."t ""1"""', '"c\\ 1"'
ON_TABLE = ("table", TABLE)


@pytest.fixture
def admin(cluster, database):
    """A transaction that is rolled back, in which ROLE can read and nothing more."""
    with cluster.connect(database=database) as connection, connection.transaction(force_rollback=True):
        connection.execute(f"""
            CREATE ROLE {ROLE} LOGIN; CREATE ROLE {GROUP}; CREATE ROLE {MIDDLE};
            REVOKE TEMP ON DATABASE {database} FROM PUBLIC; REVOKE CREATE ON SCHEMA public FROM PUBLIC;
            CREATE SCHEMA {SCHEMA}; CREATE TABLE {TABLE} (id serial, {COLUMN} text); CREATE SEQUENCE {SCHEMA}.q;
            GRANT USAGE ON SCHEMA {SCHEMA} TO PUBLIC; GRANT SELECT ON {TABLE}, {SCHEMA}.q TO {ROLE};
        """)
        yield connection


def findings(admin):
    rows = admin.execute("SELECT * FROM copilot_guard.check_write_privileges(%s)", [ROLE]).fetchall()
    return {row[:4]: row[4] for row in rows}


def assert_found_and_fixed(admin, expected):
    found = findings(admin)
    assert set(found) == set(expected)
    for fix in found.values():
        admin.execute(fix)
    assert findings(admin) == {}


def needs(admin, major):
    if admin.info.server_version < major * 10000:
        pytest.skip(f"needs PostgreSQL {major}")


def test_a_reader_has_no_findings(admin):
    admin.execute(f"GRANT pg_read_all_data, pg_monitor TO {ROLE}; GRANT INSERT ON {TABLE} TO {GROUP}")
    admin.execute(f"CREATE FUNCTION {SCHEMA}.f() RETURNS int RETURN 1")
    admin.execute(f"GRANT EXECUTE ON FUNCTION pg_ls_dir(text) TO {ROLE}")
    assert findings(admin) == {}


GRANTS = [
    *[("", f"{privilege} ON {TABLE}", (*ON_TABLE, privilege))
      for privilege in ["INSERT", "UPDATE", "DELETE", "TRUNCATE", "TRIGGER", "REFERENCES"]],
    ("", f"UPDATE ({COLUMN}) ON {TABLE}", ("column", f"{TABLE}.{COLUMN}", "UPDATE")),
    ("", f"USAGE ON {SCHEMA}.q", ("sequence", f"{SCHEMA}.q", "USAGE")),
    ("", f"UPDATE ON {SCHEMA}.q", ("sequence", f"{SCHEMA}.q", "UPDATE")),
    ("", f"CREATE ON SCHEMA {SCHEMA}", ("schema", SCHEMA, "CREATE")),
    ("", "CREATE ON TABLESPACE pg_default", ("tablespace", "pg_default", "CREATE")),
    ("", "UPDATE ON pg_class", ("table", "pg_catalog.pg_class", "UPDATE")),
    ("", "EXECUTE ON FUNCTION lo_export",
     ("function", "pg_catalog.lo_export(pg_catalog.oid,pg_catalog.text)", "EXECUTE")),
    (f"CREATE VIEW v AS TABLE {TABLE}", "DELETE ON v", ("view", "public.v", "DELETE")),
    ("SELECT lo_create(4711)", "UPDATE ON LARGE OBJECT 4711", ("large object", "4711", "UPDATE")),
    ("CREATE FOREIGN DATA WRAPPER w", "USAGE ON FOREIGN DATA WRAPPER w", ("foreign-data wrapper", "w", "USAGE")),
    ("CREATE FOREIGN DATA WRAPPER w; CREATE SERVER s FOREIGN DATA WRAPPER w", "USAGE ON FOREIGN SERVER s",
     ("server", "s", "USAGE")),
    ("CREATE PROCEDURE p(int) SECURITY DEFINER LANGUAGE sql AS ''; REVOKE ALL ON PROCEDURE p FROM PUBLIC",
     "EXECUTE ON PROCEDURE p", ("procedure", "public.p(integer)", "EXECUTE")),
]


@pytest.mark.parametrize("grantee, via", [(ROLE, "direct"), ("PUBLIC", "PUBLIC"), (GROUP, GROUP)])
def test_grants(admin, grantee, via):
    admin.execute(f"GRANT {GROUP} TO {MIDDLE}; GRANT {MIDDLE} TO {ROLE}")
    for setup, grant, finding in GRANTS:
        with admin.transaction(force_rollback=True):
            admin.execute(f"{setup}; GRANT {grant} TO {grantee}")
            assert_found_and_fixed(admin, [(*finding, via)])


def test_create_and_temp_in_the_database(admin, database):
    admin.execute(f"GRANT TEMP ON DATABASE {database} TO PUBLIC; GRANT CREATE ON DATABASE {database} TO {ROLE}")
    assert_found_and_fixed(admin, [("database", database, "TEMPORARY", "PUBLIC"),
                                   ("database", database, "CREATE", "direct")])


def test_privileges_that_public_has_without_any_grant(cluster):
    cluster.sql("CREATE DATABASE untouched")
    cluster.sql("CREATE FUNCTION f() RETURNS int SECURITY DEFINER RETURN 1", database="untouched")
    rows = cluster.sql("SELECT object, privilege, via FROM copilot_guard.check_write_privileges('pg_read_all_data')",
                       database="untouched")
    assert {("untouched", "TEMPORARY", "PUBLIC"), ("public.f()", "EXECUTE", "PUBLIC")} <= set(rows)


def test_default_privileges(admin):
    admin.execute(f"""
        ALTER DEFAULT PRIVILEGES IN SCHEMA {SCHEMA} GRANT SELECT, INSERT ON TABLES TO {ROLE};
        ALTER DEFAULT PRIVILEGES FOR ROLE {GROUP} GRANT USAGE ON SEQUENCES TO PUBLIC
    """)
    assert_found_and_fixed(admin, [
        ("default privileges", f"tables created by postgres in schema {SCHEMA}", "INSERT", "direct"),
        ("default privileges", f"sequences created by {GROUP}", "USAGE", "PUBLIC"),
    ])


def test_a_grant_from_several_grantors_and_passed_on(admin):
    admin.execute(f"""
        GRANT INSERT ON {TABLE} TO {GROUP}, {ROLE} WITH GRANT OPTION;
        SET ROLE {GROUP}; GRANT INSERT ON {TABLE} TO {ROLE};
        SET ROLE {ROLE}; GRANT INSERT ON {TABLE} TO {MIDDLE}; RESET ROLE
    """)
    assert_found_and_fixed(admin, [(*ON_TABLE, "INSERT", "direct")])


def test_ownership(admin):
    owned = [
        ("table", TABLE, ""),
        ("schema", SCHEMA, ""),
        ("sequence", f"{SCHEMA}.q", ""),
        ("view", "public.v", "CREATE VIEW v AS SELECT 1"),
        ("materialized view", "public.m", "CREATE MATERIALIZED VIEW m AS SELECT 1"),
        ("function", "public.f()", "CREATE FUNCTION f() RETURNS int RETURN 1"),
        ("aggregate", "public.a(integer)", "CREATE AGGREGATE a(int) (sfunc = int4pl, stype = int)"),
        ("type", "public.d", "CREATE DOMAIN d int"),
        ("type", "public.pair", "CREATE TYPE pair AS (a int, b int)"),
        ("large object", "4711", "SELECT lo_create(4711)"),
        ("statistics object", "public.st", f"CREATE STATISTICS st ON id, {COLUMN} FROM {TABLE}"),
        ("database", "template1", ""),
    ]
    for kind, name, setup in owned:
        admin.execute(f"{setup}; ALTER {kind.replace('statistics object', 'statistics')} {name} OWNER TO {ROLE}")
    assert_found_and_fixed(admin, [(kind, name, "OWNER", "direct") for kind, name, _ in owned])


@pytest.mark.parametrize("setup, owned", [
    ("CREATE FUNCTION f() RETURNS int SECURITY DEFINER RETURN 1", "FUNCTION f"),
    (f"ALTER TABLE {TABLE} ENABLE ROW LEVEL SECURITY; CREATE VIEW v AS TABLE {TABLE}", "VIEW v"),
    ("CREATE TABLE ungranted (); CREATE VIEW v AS TABLE ungranted", "VIEW v"),
    (f"CREATE ROLE w_app LOGIN IN ROLE {ROLE}", f"TABLE {TABLE}"),
])
def test_what_would_gain_rights_or_stop_an_app_does_not_change_hands(admin, setup, owned):
    admin.execute(f"{setup}; ALTER {owned} OWNER TO {ROLE}")
    [fix] = [fix for finding, fix in findings(admin).items() if finding[2] == "OWNER"]
    assert is_advice(fix)


def test_the_owner_of_the_database_holds_what_pg_database_owner_does(admin, database):
    admin.execute(f"ALTER DATABASE {database} OWNER TO {ROLE}; ALTER SCHEMA public OWNER TO pg_database_owner")
    assert_found_and_fixed(admin, [("database", database, "OWNER", "direct"),
                                   ("schema", "public", "OWNER", "pg_database_owner")])


@pytest.mark.parametrize("holder, via", [(ROLE, "direct"), (GROUP, GROUP)])
def test_attributes_and_predefined_roles(admin, holder, via):
    attributes = ["SUPERUSER", "CREATEROLE", "CREATEDB", "REPLICATION", "BYPASSRLS"]
    predefined = ["pg_write_all_data", "pg_write_server_files", "pg_execute_server_program", "pg_signal_backend"]
    admin.execute(f"ALTER ROLE {ROLE} NOINHERIT; GRANT {GROUP} TO {ROLE}; ALTER ROLE {holder} {' '.join(attributes)}")
    admin.execute(f"GRANT {', '.join(predefined)} TO {holder}; GRANT {MIDDLE} TO {holder} WITH ADMIN OPTION")
    assert_found_and_fixed(admin, [
        *[("role", holder, attribute, via) for attribute in attributes],
        *[("role", name, "MEMBER", via) for name in predefined],
        ("role", MIDDLE, "ADMIN", via),
    ])


def test_a_fix_cuts_every_path_and_leaves_the_group_its_grant(admin):
    admin.execute(f"GRANT {GROUP} TO {MIDDLE}, {ROLE}; GRANT {MIDDLE} TO {ROLE}; GRANT INSERT ON {TABLE} TO {GROUP}")
    assert_found_and_fixed(admin, [(*ON_TABLE, "INSERT", GROUP)])
    assert admin.execute("SELECT has_table_privilege(%s::regrole, %s::text, 'INSERT')", [MIDDLE, TABLE]).fetchone()[0]


@pytest.mark.parametrize("options, expected", [
    ("INHERIT false, SET false", []),
    ("INHERIT true, SET false", [(*ON_TABLE, "INSERT", GROUP)]),
    ("INHERIT false, SET true", [(*ON_TABLE, "INSERT", GROUP), ("role", GROUP, "CREATEDB", GROUP)]),
    ("INHERIT false, SET false, ADMIN true",
     [(*ON_TABLE, "INSERT", GROUP), ("role", GROUP, "CREATEDB", GROUP), ("role", GROUP, "ADMIN", "direct")]),
])
def test_membership_options(admin, options, expected):
    needs(admin, 16)
    admin.execute(f"""
        ALTER ROLE {GROUP} CREATEDB; GRANT INSERT ON {TABLE} TO {GROUP}; GRANT {GROUP} TO {MIDDLE} WITH ADMIN true;
        GRANT {GROUP} TO {ROLE} WITH {options} GRANTED BY {MIDDLE}
    """)
    assert_found_and_fixed(admin, expected)


def test_alter_system(admin):
    needs(admin, 15)
    admin.execute(f"GRANT SET, ALTER SYSTEM ON PARAMETER work_mem, app.x TO {ROLE}")
    assert_found_and_fixed(admin, [("parameter", name, "ALTER SYSTEM", "direct") for name in ["work_mem", "app.x"]])


def test_maintain(admin):
    needs(admin, 17)
    admin.execute(f"GRANT MAINTAIN ON {TABLE} TO {ROLE}; GRANT pg_maintain TO {ROLE}")
    assert_found_and_fixed(admin, [(*ON_TABLE, "MAINTAIN", "direct"), ("role", "pg_maintain", "MEMBER", "direct")])


@pytest.mark.parametrize("role", ["NULL", "'-'", "4000000000"])
def test_no_such_role_is_an_error_and_not_a_clean_report(admin, role):
    with pytest.raises(psycopg.errors.UndefinedObject):
        admin.execute(f"SELECT copilot_guard.check_write_privileges({role}::regrole)")
