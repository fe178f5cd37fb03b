"""audit() finds what is exposed, and its fixes remove the findings."""

import json

import psycopg
import pytest

from harness import audit

# Every name needs quoting, and would run as SQL without it.
ROLE, GROUP = '"a ""model\'s""; --"', '"A group"'
SCHEMA = '"s\'; --"'
TABLE, SECRET, VIEW = f'{SCHEMA}."t ""1"""', '"e-mail\\\'"', f'{SCHEMA}."v %s"'


def literal(text):
    return psycopg.sql.Literal(text).as_string(None)


def guard(policy="{}", role=ROLE):
    return f"SELECT copilot_guard.guard_role({literal(role)}, '{policy}')"


def label(target, value):
    return f"SECURITY LABEL FOR copilot_guard ON {target} IS '{value}'"


def classed(treatment, more=""):
    """Gives the secret column a class, and the role a treatment of it."""
    column = ", ".join(map(literal, [TABLE, SECRET.strip('"')]))
    policy = json.dumps({"classes": {"it''s": treatment}})
    return f"SELECT copilot_guard.restrict_column({column}, class => 'it''s'{more}); {guard(policy)};"


@pytest.fixture
def admin(cluster, database):
    """A transaction that is rolled back, in which the audit of ROLE is clean."""
    with cluster.connect(database=database) as connection, connection.transaction(force_rollback=True):
        for name, in connection.execute("SELECT quote_ident(datname) FROM pg_database").fetchall():
            connection.execute(f"REVOKE ALL ON DATABASE {name} FROM PUBLIC")
        connection.execute(f"""
            CREATE ROLE {ROLE} LOGIN; CREATE ROLE {GROUP}; {guard()}; REVOKE CREATE ON SCHEMA public FROM PUBLIC;
            CREATE SCHEMA {SCHEMA}; CREATE TABLE {TABLE} (id int, {SECRET} text, "Open" text);
            {label(f"COLUMN {TABLE}.{SECRET}", "restricted")};
            GRANT USAGE ON SCHEMA {SCHEMA} TO {ROLE}; GRANT SELECT (id) ON {TABLE} TO {ROLE}
        """)
        yield connection


def findings(admin):
    return audit.findings(admin, ROLE)


READABLE = ("restricted_readable", f"{TABLE}.{SECRET}")
SECRET_PATH, GRANTED = f"{TABLE}.{SECRET}", f"GRANT SELECT ON {TABLE} TO {ROLE}"
PRELOAD = "SET session_preload_libraries ="
CASES = {
    "clean": ("", []),
    "no label": (f"SELECT copilot_guard.unguard_role({literal(ROLE)})", [("not_guarded", ROLE)]),
    "observing": (guard('{"mode": "observe"}'), [("observe_mode", ROLE)]),
    "superuser": (f"ALTER ROLE {ROLE} SUPERUSER", [("superuser", ROLE), READABLE]),
    "preload reset": (f"ALTER ROLE {ROLE} RESET ALL", [("fails_open", ROLE)]),
    "preload of a look-alike": (
        f"ALTER ROLE {ROLE} {PRELOAD} 'not_copilot_guard', 'x, copilot_guard'", [("fails_open", ROLE)]),
    "preload by path": (f"ALTER ROLE {ROLE} {PRELOAD} 'auto_explain', '$libdir/copilot_guard'", []),
    "preload emptied in one database": (
        f"ALTER ROLE {ROLE} IN DATABASE postgres {PRELOAD} ''", [("fails_open", f"{ROLE} in database postgres")]),
    "no login": (f"ALTER ROLE {ROLE} NOLOGIN", [("no_login", ROLE)]),
    "member": (
        f'GRANT {ROLE} TO {GROUP}; CREATE ROLE "an app" LOGIN IN ROLE {GROUP}', [("unguarded_member", '"an app"')]),
    "guarded member": (f"CREATE ROLE an_app LOGIN IN ROLE {ROLE}; {guard(role='an_app')}", []),
    "limit off": (guard('{"max_rows": null, "max_cost": null}'), [("limit_off", ROLE)]),
    "allow list": (guard('{"allow_functions": ["pg_sleep"]}'), [("allowed_function", ROLE)]),
    "other database": ("GRANT CONNECT ON DATABASE postgres TO PUBLIC", [("other_database", "postgres")]),
    "write": (f"GRANT DELETE ON {TABLE} TO {ROLE}", [("write_privilege", TABLE)]),
    "table grant": (f"GRANT SELECT ON {TABLE} TO {ROLE}", [READABLE]),
    "column grant": (f"GRANT SELECT ({SECRET}) ON {TABLE} TO PUBLIC", [READABLE]),
    "every path at once": (
        f"GRANT SELECT ON {TABLE} TO {ROLE}, {GROUP}, PUBLIC; GRANT {GROUP}, pg_read_all_data TO {ROLE}", [READABLE]),
    "owner": (f"ALTER TABLE {TABLE} OWNER TO {ROLE}", [READABLE, ("write_privilege", TABLE)]),
    "grant without the schema": (f"GRANT SELECT ON {TABLE} TO {ROLE}; REVOKE ALL ON SCHEMA {SCHEMA} FROM {ROLE}", []),
    "restricted table": (label(f"TABLE {TABLE}", "restricted"), [("restricted_readable", TABLE)]),
    "restricted schema": (label(f"SCHEMA {SCHEMA}", "restricted"), [("restricted_readable", TABLE)]),
    "view of a view": (
        f"""CREATE VIEW hidden AS SELECT id, lower({SECRET}) AS c FROM {TABLE};
            CREATE VIEW {VIEW} AS TABLE hidden; GRANT SELECT ON {VIEW} TO {ROLE}""",
        [("view_exposes_restricted", f"{VIEW}.c")]),
    "harmless view": (
        f"CREATE VIEW {VIEW} AS SELECT id FROM {TABLE} WHERE id > 1; GRANT SELECT ON {VIEW} TO {ROLE}", []),
    "filter": (
        f"CREATE VIEW {VIEW} AS SELECT id FROM {TABLE} WHERE {SECRET} > ''", [("view_filters_on_restricted", VIEW)]),
    "stored grouping": (
        f"CREATE MATERIALIZED VIEW {VIEW} AS SELECT count(*) FROM {TABLE} GROUP BY {SECRET}",
        [("view_filters_on_restricted", VIEW)]),
    "released": (
        f"""CREATE VIEW {VIEW} AS SELECT right({SECRET}, 3) AS "C" FROM {TABLE}; GRANT SELECT ON {VIEW} TO {ROLE};
            {label(f'COLUMN {VIEW}."C"', "allowed")}""",
        [("released_column", f'{VIEW}."C"')]),
    "labelled functions": (
        f"""CREATE FUNCTION "F"(int) RETURNS int RETURN 1; {label('FUNCTION "F"', "trusted")};
            CREATE FUNCTION g() RETURNS int RETURN 1; {label("FUNCTION g", "allowed")};
            CREATE FUNCTION h() RETURNS int RETURN 1; {label("FUNCTION h", "denied")}""",
        [("trusted_function", 'public."F"(integer)'), ("allowed_function", "public.g()")]),
    "granted and hidden": (classed("hide") + GRANTED, [READABLE]),
    "granted for its pseudonyms": (classed("pseudonym") + GRANTED, []),
    "granted for its mask": (classed("mask", ", mask => 'email_domain(VALUE)'") + GRANTED, []),
    "mask class without a mask": (classed("mask"), []),
    "open class": (classed("open") + GRANTED, [("open_class", "it's")]),
    "open table with a restricted column": (
        label(f"TABLE {TABLE}", '{"class": "pay"}') + ";" + guard('{"classes": {"pay": "open"}}') + ";" + GRANTED,
        [("open_class", "pay"), READABLE]),
    "unused classes": (
        guard('{"classes": {"a": "hide", "b": "mask"}}'), [("unused_class", "a"), ("unused_class", "b")]),
    "free mask": (classed("mask", ", mask => $$VALUE || ''$$, mask_use => 'any'"), [("free_mask", SECRET_PATH)]),
    "free mask of another role": (classed("hide", ", mask => 'VALUE', mask_use => 'any'"), []),
    "mask whose function is gone": (
        f"""CREATE FUNCTION gone(text) RETURNS text IMMUTABLE RETURN 'x';
            {classed("mask", ", mask => 'public.gone(VALUE)'")} DROP FUNCTION gone""",
        [("unresolved_mask", SECRET_PATH)]),
    "lists that name nothing": (
        guard(json.dumps({"deny_relations": ["public.wagse", "pg_catalog.PG_PROC"], "deny_functions": ["Lower", "lowr"],
                          "allow_functions": ["restrict_column", "copilot_guard.redact"]})),
        [("unknown_name", "public.wagse"), ("unknown_name", "lowr"), ("unknown_name", "restrict_column"),
         ("allowed_function", ROLE)]),
    "settings that name nothing": (
        guard('{"allow_settings": ["work_men", "Work_Mem", "app.page"], "pinned_settings": ["tenant_id"]}'),
        [("unknown_name", "work_men"), ("unknown_name", "tenant_id")]),
    "readable that names nothing": (
        'CREATE TABLE "Mixed" (a int, "B c" int);' + guard(json.dumps({"readable": {
            "public.Mixed": ["A", "B c", "d"], "public.gone": ["a"], "nowhere.*": "*", "public.*": ["a", "e"]}})),
        [("unknown_name", name) for name in ['public."Mixed".d', "public.gone", "nowhere.*", "public.*.e"]]),
    "closed by readable": (
        f"""CREATE TABLE t (a int, b int); GRANT SELECT ON t TO {ROLE}; {GRANTED};
            CREATE VIEW v AS SELECT {SECRET} FROM {TABLE} WHERE {SECRET} > ''; GRANT SELECT ON v TO {ROLE};
            {guard('{"readable": {"public.t": ["a"]}}')}""", []),
    "covered by readable": (
        f"""CREATE VIEW v AS SELECT {SECRET} AS c FROM {TABLE} WHERE {SECRET} > ''; GRANT SELECT ON v TO {ROLE};
            {guard('{"readable": {"public.*": "*"}}')}""",
        [("view_exposes_restricted", "public.v.c"), ("view_filters_on_restricted", "public.v")]),
    "readable and no label": (
        f"""SECURITY LABEL FOR copilot_guard ON COLUMN {SECRET_PATH} IS NULL; {guard('{"readable": {}}')}""", []),
    "partition keys": (
        f"""CREATE TABLE p (a int, b text, c text) PARTITION BY RANGE (a, lower(b));
            {"; ".join(label(f"COLUMN p.{column}", "restricted") for column in "abc")}""",
        [("restricted_partition_key", "public.p.a"), ("restricted_partition_key", "public.p.b")]),
}


# What an owner chose, and what no SQL could end without a risk to an app or the loss of a restriction.
ADVISED = {"no_login", "unguarded_member", "allowed_function", "trusted_function", "released_column", "open_class",
           "unused_class", "unresolved_mask", "view_filters_on_restricted", "restricted_partition_key", "unknown_name"}


@pytest.mark.parametrize("name", CASES)
def test_findings_and_their_fixes(admin, name):
    setup, expected = CASES[name]
    admin.execute(setup)
    found = findings(admin)
    assert sorted(finding for finding, _ in found) == sorted(expected)
    assert audit.run_all_fixes(admin, ROLE) == {finding for finding in expected if finding[0] in ADVISED}


def test_a_fix_keeps_the_grant_of_a_pseudonym_but_not_of_one_that_is_hidden(admin):
    admin.execute(f"""{classed("pseudonym")} ALTER TABLE {TABLE} ADD born date; {GRANTED};
                      SELECT copilot_guard.restrict_column({literal(TABLE)}, 'born', class => 'it''s')""")
    found = dict(findings(admin))
    assert set(found) == {("restricted_readable", f"{TABLE}.born"), ("hidden_pseudonym", f"{TABLE}.born")}
    admin.execute("".join(found.values()))
    granted = "SELECT has_column_privilege(%s::regrole, %s, n::smallint, 'SELECT') FROM generate_series(1, 4) n"
    assert admin.execute(granted, [ROLE, TABLE]).fetchall() == [(True,), (True,), (True,), (False,)]


def test_the_fix_of_two_columns_appears_once(admin):
    admin.execute(f"""{label(f'COLUMN {TABLE}."Open"', "restricted")}; {GRANTED}""")
    assert [fix for _, fix in findings(admin)] == [
        f"REVOKE SELECT ON TABLE {TABLE} FROM {ROLE}; GRANT SELECT (id) ON TABLE {TABLE} TO {ROLE};",
        "/* A fix above ends this too. */"]


def test_the_auditor_is_not_told_to_give_up_superuser(admin):
    assert audit.is_advice(dict(audit.findings(admin, "postgres"))["superuser", "postgres"])


def test_a_fix_leaves_the_other_columns_readable(admin):
    admin.execute(f"REVOKE ALL ON SCHEMA {SCHEMA} FROM {ROLE}; GRANT pg_read_all_data TO {ROLE}")
    admin.execute(dict(findings(admin))[READABLE])
    assert admin.execute("""
        SELECT array_agg(attname::text ORDER BY attnum),
               has_schema_privilege(%(role)s::regrole, %(schema)s::regnamespace, 'USAGE')
        FROM pg_attribute WHERE attrelid = %(table)s::regclass
                            AND has_column_privilege(%(role)s::regrole, attrelid, attnum, 'SELECT')
    """, {"role": ROLE, "table": TABLE, "schema": SCHEMA}).fetchone() == (["id", "Open"], True)


def test_a_fix_keeps_the_other_preloaded_libraries(admin):
    admin.execute(f"""ALTER ROLE {ROLE} {PRELOAD} 'auto_explain', 'it''s, "odd"'""")
    admin.execute(dict(findings(admin))["fails_open", ROLE])
    assert admin.execute("SELECT rolconfig FROM pg_roles WHERE oid = %s::regrole", [ROLE]).fetchone()[0] == [
        'session_preload_libraries=auto_explain, "it\'s, ""odd""", copilot_guard']


def test_a_database_without_restrictions(admin, database):
    admin.execute(f"SECURITY LABEL FOR copilot_guard ON COLUMN {TABLE}.{SECRET} IS NULL")
    [(finding, fix)] = findings(admin)
    assert finding == ("nothing_restricted", database)
    assert "suggest_restrictions" in fix
    admin.execute(admin.execute("SELECT fix FROM copilot_guard.suggest_restrictions()").fetchone()[0])
    assert findings(admin) == []


def test_the_worst_comes_first_and_a_finding_names_its_cause(admin):
    admin.execute(f"""{guard('{"mode": "observe"}')}; GRANT INSERT ON {TABLE} TO PUBLIC; GRANT {GROUP} TO {ROLE};
                      CREATE VIEW v AS SELECT {SECRET} FROM {TABLE}; GRANT SELECT ON v TO {GROUP}""")
    rows = admin.execute("SELECT severity, finding FROM copilot_guard.audit(%s)", [ROLE]).fetchall()
    assert [severity for severity, _ in rows] == ["critical", "high", "medium"]
    assert "INSERT" in rows[1][1] and "via PUBLIC" in rows[1][1]
    assert "e-mail" in rows[2][1] and f"via {GROUP}" in rows[2][1]


def test_no_role_is_an_error_and_not_a_clean_report(admin):
    with pytest.raises(psycopg.Error):
        admin.execute("SELECT copilot_guard.audit(NULL)")
