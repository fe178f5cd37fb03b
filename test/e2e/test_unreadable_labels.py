"""A label that this release cannot read, as a later one might leave it, harms only what it is on."""

import psycopg
import pytest

from harness.shop import refusing_rule, running_shop

SET_POLICY = "UPDATE pg_shseclabel SET label = %s WHERE objoid = 'odd'::regrole"


@pytest.fixture(scope="module")
def shop():
    with running_shop() as cluster:
        cluster.sql("CREATE ROLE odd LOGIN IN ROLE pg_read_all_data; SELECT copilot_guard.guard_role('odd')")
        yield cluster


def findings(shop, role, code):
    return shop.sql("SELECT object, fix FROM copilot_guard.audit(%s) WHERE starts_with(finding, %s)", [role, code])


@pytest.mark.parametrize("label", ["not json", "[]", '{"a_later_key": 1}', '{"max_rows": "many"}'])
def test_an_unreadable_policy_is_a_finding_and_its_role_is_refused(shop, label):
    others = shop.sql("SELECT * FROM copilot_guard.audit('llm')")
    shop.sql(SET_POLICY, [label])
    for user in ["postgres", "llm"]:
        assert shop.sql("SELECT role::text, policy -> 'max_rows' FROM copilot_guard.guarded_roles ORDER BY 1",
                        user=user) == [("llm", 1000), ("odd", None)]
        assert shop.sql("SELECT label FROM copilot_guard.labels WHERE object = 'odd'", user=user) == [(label,)]
    assert shop.sql("SELECT * FROM copilot_guard.audit('llm')") == others
    with pytest.raises(psycopg.Error, match="policy cannot be read"):
        shop.sql("SELECT name FROM products", user="odd")

    assert findings(shop, "odd", "not_guarded") == []
    [(name, fix)] = findings(shop, "odd", "unreadable_policy")
    assert fix.startswith("/*") and "SECURITY LABEL" in fix
    shop.sql("SECURITY LABEL FOR copilot_guard ON ROLE odd IS '{}'")
    assert name == "odd" and findings(shop, "odd", "unreadable_policy") == []
    with shop.connect("odd") as model:
        assert refusing_rule(model, "SELECT email FROM customers") == "restricted_column"


@pytest.mark.parametrize("encoding, shown", [("UTF8", ["é給", "?", "\\u0000"]), ("LATIN1", ["é?", "?", "\\u0000"])])
def test_a_policy_shows_where_some_of_its_characters_cannot(shop, encoding, shown):
    shop.sql(f"CREATE DATABASE {encoding} ENCODING {encoding} TEMPLATE template0")
    shop.sql(SET_POLICY, [r'{"blocked_categories": ["\u00e9\u7d66", "\u0000", "\\u0000"]}'])
    with shop.connect(database=encoding.lower(), client_encoding="UTF8") as admin:
        admin.execute("CREATE EXTENSION copilot_guard")
        query = "SELECT policy -> 'blocked_categories' FROM copilot_guard.guarded_roles WHERE role = 'odd'::regrole"
        assert admin.execute(query).fetchall() == [(shown,)]


@pytest.mark.parametrize("setup, target, query, rule", [
    ("CREATE TABLE a (x int)", "COLUMN public.a.x", "SELECT x FROM a", "restricted_column"),
    ("CREATE MATERIALIZED VIEW b AS SELECT 1", "MATERIALIZED VIEW public.b", "TABLE b", "restricted_relation"),
    ("CREATE SCHEMA c; CREATE TABLE c.t (); GRANT USAGE ON SCHEMA c TO llm", "SCHEMA c", "TABLE c.t",
     "restricted_relation"),
    ("CREATE FUNCTION d() RETURNS int STABLE RETURN 1", "FUNCTION public.d()", "SELECT d()", "function_not_allowed"),
])
def test_an_unreadable_label_is_a_finding_and_its_object_is_refused(shop, setup, target, query, rule):
    word, name = "denied" if "FUNCTION" in target else "restricted", target.split()[-1]
    shop.sql(f"""
        {setup}; SECURITY LABEL FOR copilot_guard ON {target} IS '{word}';
        UPDATE pg_seclabel SET label = 'it''s later' WHERE xmin = pg_current_xact_id()::xid
    """)
    assert shop.sql("SELECT label FROM copilot_guard.labels WHERE object = %s", [name]) == [("it's later",)]
    with shop.connect("llm") as model:
        assert refusing_rule(model, query) == rule
        [(found, fix)] = findings(shop, "llm", "unreadable_label")
        shop.sql(fix)
        assert found == name and findings(shop, "llm", "unreadable_label") == []
        assert refusing_rule(model, query) == rule


@pytest.mark.parametrize("label, is_readable", [
    ('{"class": "a"}', True), (' {"class": "a", "mask": "no such thing", "mask_use": "any"}', True),
    ('{"class": 1}', False), ('{"class": "a", "a_later_key": 1}', False), ('{"class"', False)])
def test_a_json_label_is_a_finding_only_if_it_cannot_be_read(shop, label, is_readable):
    with shop.connect() as admin, admin.transaction(force_rollback=True):
        admin.execute("CREATE TABLE j (email text); SELECT copilot_guard.restrict_column('j', 'email')")
        admin.execute("UPDATE pg_seclabel SET label = %s WHERE objoid = 'j'::regclass", [label])
        found = admin.execute("SELECT object FROM copilot_guard.audit('llm') WHERE finding ~ '^unreadable_label'")
        assert found.fetchall() == ([] if is_readable else [("public.j.email",)])
        assert ("public.j",) not in admin.execute("SELECT relation FROM copilot_guard.suggest_restrictions(0)")
