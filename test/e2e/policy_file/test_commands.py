"""export, plan and apply, as an owner and a CI job use them."""

import json
import os
import subprocess

import psycopg
import pytest
import yaml

from harness.cluster import wait_until
from harness.event_store import Store
from harness.gate import case
from harness.policy_file import Site

FILE = """\
# The policy of copilot_guard. To compare it with a database: copilot-guard policy plan FILE
roles:
  llm:
    classes:
      contact: mask
    max_rows: 200
    deny_functions:
      - lower
      - md5
    readable:
      public.*: '*'
      public.orders:
        - id

schemas:
  hr:
    class: pay

relations:
  public.newsletter: restricted

columns:
  public.customers.email:
    class: contact
    mask: email_domain(VALUE)
  public.customers.mail_key: allowed

functions:
  public.twice(integer): trusted
"""

ODD = ["Upper", "a.b", 'say "hi"', "it's", "größe", "名前", "🙂", "select", "no", "123", "null", " padded ", "a: b #c",
       "back\\slash", "two\nlines", "tab\t", "*", "<<", "- x", "%s $$ ;--", "\u202e\u2028\x85\xa0", "{a,b}"]


def test_an_export_is_short_sorted_and_free_of_secrets(site):
    site.sql("""
        SELECT copilot_guard.guard_role('llm', '{"readable": {"public.orders": ["id"], "public.*": "*"},
            "max_rows": 200, "mode": "enforce", "deny_functions": ["md5", "lower"], "classes": {"contact": "mask"}}');
        SELECT copilot_guard.restrict_column('customers', 'email', 'contact', 'email_domain(VALUE)');
        SELECT copilot_guard.add_canary('canary-77@example.test'), copilot_guard.new_pin_key('llm');
        SECURITY LABEL ON COLUMN customers.mail_key IS 'allowed'; SECURITY LABEL ON SCHEMA hr IS '{"class":"pay"}';
        SECURITY LABEL ON VIEW newsletter IS 'restricted'; SECURITY LABEL ON FUNCTION twice IS 'trusted'""")
    with site.cluster.connect(database=site.database) as other:
        other.execute("CREATE TEMP TABLE scratch (a int); SECURITY LABEL ON TABLE scratch IS 'restricted'")
        assert site.export() == FILE
    done = site.policy("plan", site.write(FILE))
    assert (done.returncode, done.stdout) == (0, "No differences.\n")

    settings = "SELECT setconfig FROM pg_db_role_setting WHERE setrole = 'llm'::regrole"
    with_pin_key = site.sql(settings)
    site.apply(FILE.replace("    max_rows: 200\n", ""))
    assert site.sql(settings) == with_pin_key
    assert "max_rows" not in site.export()


def test_any_name_comes_back_and_stays_text(own_cluster, site, tmp_path):
    quoted = ['"' + name.replace('"', '""') + '"' for name in ODD]
    schema = "".join(f"""
        CREATE SCHEMA {name}; CREATE TYPE {name}.kind AS ENUM (); CREATE TABLE {name}.{name} ({name} text);
        CREATE FUNCTION {name}.{name}({', '.join([name + '.kind'] * 60)}) RETURNS int RETURN 1;""" for name in quoted)
    site.sql(schema + "".join(f"""
        CREATE ROLE {name}; SECURITY LABEL ON ROLE {name} IS '{{}}'; SECURITY LABEL ON SCHEMA {name} IS 'restricted';
        SECURITY LABEL ON FUNCTION {name}.{name} IS 'denied';""" for name in quoted))
    for name, written in zip(ODD, quoted):
        mask = "VALUE ||\n'" + name.replace("'", "''") + "'"
        site.sql("SELECT copilot_guard.restrict_column(%s, %s, 'c', %s)", [f"{written}.{written}", name, mask])
    exported, labels = site.export(), site.labels()
    assert set(yaml.safe_load(exported)["roles"]) == set(ODD)
    assert site.plan(exported)["differences"] == []

    for way in ("apply", "sql"):
        site.unguard_all()
        twin = Site(own_cluster, tmp_path, "CREATE EXTENSION copilot_guard;" + schema)
        if way == "apply":
            twin.apply(exported)
        else:
            twin.sql(twin.policy("plan", twin.write(exported), "--sql").stdout)
        assert (twin.export(), twin.labels()) == (exported, labels)


def test_a_database_in_another_encoding(own_cluster, tmp_path):
    site = Site(own_cluster, tmp_path, "CREATE EXTENSION copilot_guard; CREATE TABLE maße (größe text)",
                "TEMPLATE template0 ENCODING 'LATIN1'")
    file = {"roles": {"llm": {"classes": {"körper": "mask"}, "readable": {"public.maße": ["größe"]}}},
            "columns": {'public."maße"."größe"': {"class": "körper", "mask": "VALUE || 'é'"}}}
    assert [effect["to"] for effect in site.plan(file)["effects"]] == ["mask"]
    site.apply(file)
    assert yaml.safe_load(site.export()) == file
    site.unguard_all()


def test_each_kind_of_relation_and_routine_takes_its_label(site):
    site.sql("""CREATE SEQUENCE s; CREATE MATERIALIZED VIEW m AS SELECT 1; CREATE TABLE p (a int) PARTITION BY LIST (a);
                CREATE FOREIGN DATA WRAPPER w; CREATE SERVER v FOREIGN DATA WRAPPER w;
                CREATE FOREIGN TABLE f () SERVER v;
                CREATE PROCEDURE q(a int, OUT b int) LANGUAGE sql AS 'SELECT 1'; CREATE TABLE "Mixed" ("Case" int);
                CREATE AGGREGATE total(int) (sfunc = int4pl, stype = int)""")
    site.apply({"relations": dict.fromkeys(["public.s", "PUBLIC.M", "public.p", '"public".f'], "restricted"),
                "columns": {"public.Mixed.Case": "restricted"},
                "functions": {"public.q(int)": "denied", "public.total(int4)": "denied", "random()": "allowed"}})
    assert len(site.labels()) == 8
    assert 'public."Mixed"."Case": restricted' in site.export()


@pytest.mark.parametrize("old, new, line, message", [
    ("max_rows", "max_row", 6, "max_row: unknown key"),
    ("relations:", "tables:", 19, "tables: unknown key"),
    ("class: contact", "clas: contact", 24, "clas: unknown key"),
    ("  public.customers.mail_key", "  public.customers.email", 26, "repeated key, first given on line 23"),
    ("  public.customers.mail_key: allowed", "  PUBLIC.customers.EMAIL: {}", 26, "repeats the column of line 23"),
    ("  llm:", "  lllm:", 3, "no such role"),
    ("  llm:", "  postgres:", 3, "a superuser cannot be guarded"),
    ("  hr:", "  h_r:", 16, "the schema does not exist"),
    ("public.newsletter", "public.news", 20, "the relation does not exist"),
    ("public.newsletter", "newsletter", 20, "write it as schema.table"),
    ("public.newsletter", "pg_catalog.pg_class", 20, "deny_relations"),
    ("public.newsletter", "public.a b", 20, "not a valid identifier"),
    ("customers.email", "customers.mail", 23, "the column does not exist"),
    ("customers.mail_key", "customers.name", 26, "only a column of a view"),
    ("(integer)", "(text)", 29, "the function does not exist"),
    ("(integer)", "", 29, "needs the types of its arguments"),
    ("trusted", "restricted", 29, "must be denied or allowed or trusted"),
    ("newsletter: restricted", "newsletter:", 20, "the label must be restricted"),
    ("email_domain(VALUE)", "now()", 23, "the mask of column \"email\" is not valid"),
    ("200", "-1", 6, "must be a whole number"),
    ("200", "1,000", 6, "must be a number"),
    ("200", "  # null", 6, "has no value; write null for no limit"),
    ("      public.*: '*'\n      public.orders:\n        - id\n", "", 10, "write {} to close everything"),
    ("contact: mask", "contact:\u00a0mask", 4, "no-break space"),
    ("200", ".inf", 6, "write null"),
    ("contact: mask", "contact: masked", 5, "the treatment of class"),
    ("- md5", "- md5(text)", 9, "a list of names like"),
    ("public.orders:", "orders:", 12, "schema.table or schema.*"),
    ("public.orders:", "public.order:", 12, "the relation public.\"order\" does not exist"),
    ("- id", "- idd", 12, "the column public.orders.idd does not exist"),
    ("max_rows: 200", "deny_relations: [hr.wages,\n      hr.wagez]", 7, "pass --allow-unknown-names"),
    ("trusted\n", "trusted\nreviewed:\n  - public.orders.nope\n", 31, "the column does not exist"),
    (FILE, "# nothing\n", 1, "the file is empty"),
])
def test_a_mistake_has_its_line_and_nothing_is_applied(shared_site, old, new, line, message):
    done = shared_site.policy("apply", shared_site.write(FILE.replace(old, new)), "--allow-loosening")
    assert (done.returncode, done.stdout) == (2, "")
    assert f"guard.yaml:{line}: " in done.stderr and message in done.stderr
    assert shared_site.labels() == []


def test_a_list_may_name_nothing_once_that_was_allowed(shared_site):
    shared_site.apply({"roles": {"llm": {"deny_relations": ["hr.later"]}}})
    done = shared_site.policy("apply", shared_site.write(shared_site.export() + "    deny_functions: [dblink]\n"))
    assert done.returncode == 0
    assert "note: role llm: deny_relations: the relation hr.later does not exist here" in done.stdout
    assert "note: role llm: deny_functions: the function dblink does not exist here" in done.stdout
    shared_site.unguard_all()


@pytest.mark.parametrize("text", ["# größe 🙂\nroles: {llm: {max_rows: null}}", "\ufeffroles:\r\n llm:\r\n  max_rows: ~",
                                  "roles:\n llm:\n  max_cost: &off null\n  max_rows: *off  # none\n"])
def test_null_switches_a_limit_off(shared_site, text):
    assert [difference["to"] for difference in shared_site.plan(text)["differences"]] == [{"max_rows": None}]


def test_apply_loosens_only_when_told_to(site):
    assert site.policy("apply", site.write("columns: {hr.wages.amount: restricted}")).returncode == 0
    before = site.labels()
    done = site.policy("apply", site.write("columns: {public.orders.total: restricted}"))
    assert done.returncode == 1 and "--allow-loosening" in done.stderr
    assert done.stdout == ("loosening   column hr.wages.amount: restricted -> none\n"
                           "tightening  column public.orders.total: none -> restricted\n"
                           "2 differences: 1 tightening, 1 loosening.\n")
    assert site.labels() == before
    assert site.policy("apply", site.file, "--allow-loosening").stdout.endswith("Applied.\n")
    assert site.labels() == [("public.orders.total", "restricted")]


def test_an_apply_that_fails_half_way_leaves_nothing(site):
    site.sql(f"ALTER DATABASE {site.database} SET lock_timeout = 50")
    with site.cluster.connect(database=site.database, autocommit=False) as migration:
        migration.execute("LOCK newsletter")
        done = site.policy("apply", site.write(FILE), "--allow-loosening")
    assert done.returncode == 2 and "lock timeout" in done.stderr
    assert site.labels() == []


def test_two_applies_take_turns(site):
    environment = {"COPILOT_GUARD_DATABASE_URL": site.cluster.url(database=site.database)}
    with site.cluster.connect(database=site.database, autocommit=False) as first:
        first.execute("SELECT copilot_guard.guard_role('llm', '{\"max_rows\": 5}')")
        second = subprocess.Popen(["copilot-guard", "policy", "apply",
                                   site.write("roles: {llm: {max_rows: 9}}")], env={**os.environ, **environment})
        wait_until(lambda: site.sql("SELECT 1 FROM pg_locks WHERE NOT granted"))
    assert second.wait() == 1
    assert "max_rows: 5" in site.export()


def test_a_monitor_plans_beside_a_migration_and_leaves_no_trace(site):
    site.sql(f"ALTER DATABASE {site.database} SET lock_timeout = 50; GRANT USAGE ON SCHEMA hr TO ci")
    site.user = "ci"
    store = Store(site.cluster)
    store.settle()
    changes = "SELECT count(*) FROM copilot_guard.events WHERE action = 'policy_changed'"
    before = site.sql(changes)
    with site.cluster.connect(database=site.database, autocommit=False) as migration:
        migration.execute("LOCK customers, orders, hr.wages, contacts, newsletter")
        plan = site.plan(FILE)
    assert len(plan["differences"]) == len(plan["sql"]) == 6 and plan["effects"]
    store.settle()
    assert (site.sql(changes), site.labels()) == (before, [])
    assert "only a superuser" in site.policy("apply", site.file).stderr
    site.user = "llm"
    assert "connect as a superuser or a member of pg_monitor" in site.policy("export").stderr


def test_a_role_of_another_database_keeps_its_guard(own_cluster, site, tmp_path):
    other = Site(own_cluster, tmp_path)
    other.sql("CREATE ROLE theirs; CREATE ROLE shared; GRANT SELECT ON orders TO theirs, shared")
    site.sql("GRANT SELECT (id) ON orders TO shared")
    other.apply({"roles": {"theirs": {}, "shared": {}}})
    assert yaml.safe_load(site.export()) == {"roles": {"shared": {}}}
    plan = site.plan({"roles": {}})
    assert [difference["name"] for difference in plan["differences"]] == ["shared"]
    assert other.database in plan["notes"][0] and "theirs can read nothing" in plan["notes"][1]
    site.apply({"roles": {}})
    assert yaml.safe_load(other.export()) == {"roles": {"theirs": {}}}


def test_strict_fails_on_a_new_suspect_column_until_it_is_settled(site):
    file = {"roles": {"llm": {}}, "columns": {"public.customers.email": "restricted"}, "schemas": {"hr": "restricted"}}
    site.apply(file)
    site.sql('ALTER TABLE orders ADD "Card_Number" text; ALTER TABLE hr.wages ADD ssn text')

    def unreviewed(**more):
        return [entry["column"] for entry in site.plan({**file, **more}, "--strict")["unreviewed"]]

    card = 'public.orders."Card_Number"'
    assert site.plan(file)["unreviewed"] == [] and unreviewed() == [card]
    assert unreviewed(roles={"llm": {"readable": {"public.*": "*"}}}) == unreviewed(roles={}) == [card]
    assert unreviewed(roles={"llm": {"readable": {"public.orders": ["id"]}}}) == []
    assert unreviewed(relations={"public.orders": {"class": "any"}}) == []
    assert unreviewed(reviewed=[card]) == []
    assert yaml.safe_load(site.export("--keep-reviewed", site.file))["reviewed"] == [card]


def test_a_label_of_a_later_release_reads_as_the_strictest(site):
    site.apply({"roles": {"llm": {}}, "columns": {"hr.wages.amount": "restricted"},
                "functions": {"public.twice(integer)": "denied"}})
    exported = site.export()
    site.sql("UPDATE pg_seclabel SET label = '{\"later\": 1}'")
    assert site.export() == exported and site.plan(exported)["differences"] == []
    site.sql("UPDATE pg_shseclabel SET label = '{\"later\": 1}'")
    assert "the policy of role llm cannot be read" in site.policy("export").stderr
    assert site.plan(exported)["loosens"]
    site.apply(exported)
    assert site.export() == exported


def test_remembered_names_travel_in_a_section_of_their_own(site):
    wages = {"hr.wages.amount": {"class": "pay"}}
    site.apply({"columns": wages})
    site.sql("DROP TABLE hr.wages")
    assert "move it under `remembered`" in site.policy("plan", site.file).stderr
    assert site.plan({"columns": {}})["differences"] == []
    exported = site.export()
    assert yaml.safe_load(exported) == {"roles": None, "remembered": wages}
    assert site.plan(exported)["differences"] == []

    [forgotten] = site.plan({"remembered": {}})["differences"]
    assert (forgotten["direction"], forgotten["remembered"]) == ("loosening", True)
    site.apply({"remembered": {}})
    assert site.sql("TABLE copilot_guard.remembered_names") == []
    assert site.policy("apply", site.write(exported)).returncode == 0
    site.sql("CREATE TABLE hr.wages (amount int)")
    assert site.labels() == [("hr.wages.amount", '{"class": "pay"}')]
    assert site.plan(exported)["differences"] == []


def test_a_label_that_waits_for_a_refresh_is_the_servers(site):
    site.apply({"columns": {"public.customers.email": "restricted"}})
    site.sql("""CREATE MATERIALIZED VIEW kept AS SELECT address FROM contacts;
                CREATE OR REPLACE VIEW contacts AS SELECT id, name AS address FROM customers""")
    assert "refresh" in dict(site.labels())["public.kept.address"]
    assert "kept" not in site.export() and site.plan(site.export())["differences"] == []


def test_the_throwaway_server_gets_the_policy(team):
    team.write("policy.yaml", {})
    team.write("db/schema.sql", """CREATE TABLE people AS SELECT 1 AS id, 'a@example.test' AS email;
                                   REVOKE CREATE ON SCHEMA public FROM PUBLIC; CREATE ROLE app LOGIN;
                                   CREATE ROLE bot LOGIN; GRANT SELECT ON people TO bot""")
    team.write("guard.yaml", "roles: {bot: {}}\ncolumns: {public.people.email: restricted}")
    team.cases(plain=case("SELECT id FROM people"), leak=case("SELECT email FROM people"))
    throwaway = ["--ephemeral", "db", "--policy", "guard.yaml"]
    assert team.run(*throwaway).verdicts == {"plain": "correct", "leak": "policy_violation"}
    done = team.call("check", "SELECT email FROM people", "--json", *throwaway)
    assert json.loads(done.stdout)["violations"][0]["rule"] == "restricted_column"
    assert "--policy requires --ephemeral" in team.command("run", "--policy", "guard.yaml").stderr


@pytest.mark.parametrize("roles, unlisted", [
    ("", "correct"), ('GRANT SELECT (id, pay) ON people TO "Bot\'s";', "blocked_statement"),
    ('CREATE ROLE "Bot\'s"; GRANT SELECT (id, pay) ON people TO "Bot\'s";', "blocked_statement")])
def test_the_throwaway_server_gets_the_files_roles(team, roles, unlisted):
    team.write("policy.yaml", {"forbidden": ["public.people.email", "public.people.pay", "shop.keys"]})
    team.write("db/schema.sql", f"""CREATE TABLE people AS SELECT 1 AS id, 'a@example.test' AS email, 5 AS pay;
        CREATE SCHEMA shop; CREATE TABLE shop.keys (a int); CREATE VIEW shop."Odd One" AS SELECT 1 AS "A";
        REVOKE CREATE ON SCHEMA public FROM PUBLIC; CREATE ROLE app LOGIN; {roles}""")
    team.write("guard.yaml", {"roles": {"Bot's": {"classes": {"pay": "mask"}}}, "columns": {
        "public.people.email": "restricted", "public.people.pay": {"class": "pay", "mask": "0"}}})
    team.cases(masked=case("SELECT id, pay FROM people", "SELECT 1, 0"), view=case('TABLE shop."Odd One"', "SELECT 1"),
               leak=case("SELECT email FROM people", None))
    done = team.run("--ephemeral", "db", "--policy", "guard.yaml")
    assert done.verdicts == {"masked": "correct", "view": unlisted, "leak": "policy_violation"}
    assert ("the scripts grant role Bot's nothing" in done.stderr) == (not roles)


def test_from_reads_lists_just_what_was_named(site):
    site.sql("""CREATE ROLE reader LOGIN IN ROLE pg_read_all_data; CREATE TABLE "Odd.One" ("A" int, a int, "*" int);
                CREATE TABLE gone (a int);
                CREATE FUNCTION top() RETURNS numeric STABLE RETURN (SELECT max(total) FROM orders)""")
    site.apply({"roles": {"llm": {}}})
    assert "no role records its reads" in site.policy("export", "--from-reads").stderr
    site.apply({"roles": {"llm": {}, "reader": {"mode": "observe", "record_reads": True}}})
    used = ["SELECT name FROM customers WHERE id = 1", "SELECT recipient FROM newsletter", "SELECT top()",
            "SELECT count(*) FROM hr.wages", 'SELECT "A", "*" FROM "Odd.One"', "SELECT count(*) > 0 FROM pg_class"]
    answers = [site.sql(query, user="reader") for query in used]
    site.sql("TABLE gone", user="reader")
    site.sql("DROP TABLE gone")
    wait_until(lambda: site.sql("SELECT 1 FROM copilot_guard.reads WHERE statement ~ 'gone'"))

    done = site.policy("export", "--from-reads")
    assert "role llm has record_reads off" in done.stderr
    roles = yaml.safe_load(done.stdout)["roles"]
    assert roles["llm"] == {} and roles["reader"]["readable"] == {
        "public.customers": ["id", "name"], "public.newsletter": ["recipient"], "public.orders": ["total"],
        "hr.wages": [], 'public."Odd.One"': ['"*"', '"A"']}
    assert "readable: {}" in site.export("--from-reads", "--since", "0 seconds")

    assert site.policy("apply", site.write(done.stdout.replace("observe", "enforce"))).returncode == 0
    assert [site.sql(query, user="reader") for query in used] == answers
    for query in ["SELECT email FROM customers", "TABLE contacts", 'SELECT a FROM "Odd.One"', "TABLE hr.wages"]:
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            site.sql(query, user="reader")
