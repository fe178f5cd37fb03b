"""Whatever takes a restricted name has its label."""

import psycopg
import pytest
from harness.cluster import wait_until

from .site import CONTACT, PARTIAL, PAY, label

ROW = "SELECT 2 AS id, 'Bo' AS name, 'bo@example.org' AS email"
CREATE = f"CREATE TABLE people AS {ROW}"
COLUMNS = "(id int, name text, email text)"
EMAIL = {"public.people.email": "restricted"}

WAYS_TO_FREE = {
    "drop": "DROP TABLE people",
    "rename": "ALTER TABLE people RENAME TO former",
    "rename as an index": "ALTER INDEX people RENAME TO former",
    "move": "CREATE SCHEMA attic; ALTER TABLE people SET SCHEMA attic",
    "drop the schema": "DROP SCHEMA public CASCADE; CREATE SCHEMA public",
    "rename the schema": "ALTER SCHEMA public RENAME TO attic; CREATE SCHEMA public",
    "drop owned": "DROP OWNED BY migrator; CREATE SCHEMA public",
    "drop the column first": "ALTER TABLE people DROP email; DROP TABLE people",
    "rename the column first": "ALTER TABLE people RENAME email TO mail; DROP TABLE people",
    "drop the column's type": """CREATE DOMAIN address text; ALTER TABLE people ALTER email TYPE address;
        DROP DOMAIN address CASCADE; DROP TABLE people""",
    "in a block": "DO $$ BEGIN EXECUTE 'DROP TABLE people'; END $$",
}
WAYS_TO_TAKE = {
    "table": f"CREATE TABLE people {COLUMNS}",
    "table as": CREATE,
    "select into": f"{ROW} INTO people",
    "explain analyze": f"EXPLAIN ANALYZE {CREATE}",
    "view": f"CREATE VIEW people AS {ROW}",
    "materialized view": f"CREATE MATERIALIZED VIEW people AS {ROW}",
    "partitioned table": f"CREATE TABLE people {COLUMNS} PARTITION BY LIST (id)",
    "partition": f"CREATE TABLE every {COLUMNS} PARTITION BY LIST (id); CREATE TABLE people PARTITION OF every DEFAULT",
    "serial column": "CREATE TABLE people (id serial PRIMARY KEY, name text, email serial)",
    "rename": f"CREATE TABLE fresh AS {ROW}; ALTER TABLE fresh RENAME TO people",
    "move": f"CREATE SCHEMA stage; CREATE TABLE stage.people AS {ROW}; ALTER TABLE stage.people SET SCHEMA public",
    "schema swap": f"""CREATE SCHEMA stage CREATE TABLE people {COLUMNS};
        ALTER SCHEMA public RENAME TO attic; ALTER SCHEMA stage RENAME TO public""",
    "schema elements": f"DROP SCHEMA public; CREATE SCHEMA public CREATE TABLE people {COLUMNS}",
    "added column": "CREATE TABLE people (name text); ALTER TABLE people ADD email text",
    "renamed column": "CREATE TABLE people (name text, mail text); ALTER TABLE people RENAME mail TO email",
    "view's added column": """CREATE VIEW people AS SELECT 'a' AS name;
        CREATE OR REPLACE VIEW people AS SELECT 'a' AS name, 'b' AS email""",
    "parent's added column": """CREATE TABLE every (name text); CREATE TABLE people () INHERITS (every);
        ALTER TABLE every ADD email text""",
    "parent's renamed column": """CREATE TABLE every (name text, mail text); CREATE TABLE people () INHERITS (every);
        ALTER TABLE every RENAME mail TO email""",
    "type's added field": """CREATE TYPE person AS (name text); CREATE TABLE people OF person;
        ALTER TYPE person ADD ATTRIBUTE email text CASCADE""",
    "in a function": f"CREATE FUNCTION build() RETURNS void LANGUAGE sql AS $${CREATE}$$; SELECT build()",
}


def assert_only_email_is_restricted(site):
    assert site.rule("SELECT email FROM people") == "restricted_column"
    assert site.rule("SELECT name FROM people") is None
    assert site.labels()["public.people.email"] == "restricted"
    assert "public.people.email" not in site.remembered()


@pytest.mark.parametrize("way", WAYS_TO_FREE)
def test_each_way_to_free_a_name(site, way):
    site.migrate(WAYS_TO_FREE[way])
    assert site.remembered()["public.people.email"] == "restricted" and "public.people.email" not in site.labels()
    site.migrate(CREATE)
    assert_only_email_is_restricted(site)


@pytest.mark.parametrize("way", WAYS_TO_TAKE)
def test_each_way_to_take_a_name(site, way):
    site.migrate("DROP TABLE people", WAYS_TO_TAKE[way])
    assert_only_email_is_restricted(site)


@pytest.mark.parametrize("migration", [
    "ALTER TABLE people DROP email, ADD email text",
    "ALTER TABLE people ADD fresh text; ALTER TABLE people DROP email; ALTER TABLE people RENAME fresh TO email",
    "ALTER TABLE people ALTER email TYPE varchar(40) USING lower(email); TRUNCATE people",
    f"DO $$ BEGIN DROP TABLE people; COMMIT; {CREATE}; COMMIT; END $$",
    f"DO $$ BEGIN DROP TABLE people; BEGIN {CREATE}; RAISE 'undo'; EXCEPTION WHEN OTHERS THEN {CREATE}; END; END $$",
    f"BEGIN ISOLATION LEVEL SERIALIZABLE; DROP TABLE people; {CREATE}; COMMIT",
])
def test_a_column_replaced_in_place(site, migration):
    site.migrate(migration)
    assert_only_email_is_restricted(site)
    assert site.labels() == EMAIL and site.remembered() == {}


def test_foreign_tables(site):
    place = f"host '127.0.0.1', port '{site.cluster.port}', dbname '{site.database}'"
    site.migrate(f"DROP TABLE people; CREATE SCHEMA remote; CREATE TABLE remote.people AS {ROW}")
    site.admin.execute(f"""
        CREATE EXTENSION postgres_fdw; CREATE SERVER here FOREIGN DATA WRAPPER postgres_fdw OPTIONS ({place});
        CREATE USER MAPPING FOR postgres SERVER here OPTIONS (user 'postgres');
        IMPORT FOREIGN SCHEMA remote FROM SERVER here INTO public
    """)
    assert site.labels() == EMAIL
    site.admin.execute("DROP EXTENSION postgres_fdw CASCADE")
    assert site.remembered() == EMAIL


def test_swapped_columns_are_both_restricted(site):
    site.migrate("ALTER TABLE people RENAME email TO t; ALTER TABLE people RENAME name TO email;"
                 "ALTER TABLE people RENAME t TO name")
    assert site.labels() == {**EMAIL, "public.people.name": "restricted"}


def test_classes_masks_relations_schemas_and_odd_names(site):
    odd = '"a.b"."Ünï ""q"""'
    create = f"""CREATE SCHEMA "a.b"; CREATE TABLE {odd} AS SELECT 'abc' AS "x.y", 'def' AS "select";
        CREATE TABLE wages (); CREATE SEQUENCE serials; CREATE SCHEMA legal CREATE TABLE cases ();"""
    labels = {f'{odd}."x.y"': CONTACT, f'{odd}."select"': PARTIAL, "public.wages": PAY, "public.serials": "restricted",
              "legal": "restricted"}
    kinds = ["COLUMN", "COLUMN", "TABLE", "SEQUENCE", "SCHEMA"]
    site.migrate(create, *(label(f"{kind} {name}", text) for kind, (name, text) in zip(kinds, labels.items())))
    site.migrate('DROP SCHEMA "a.b", legal CASCADE; DROP TABLE wages; DROP SEQUENCE serials')
    assert site.remembered() == labels
    listed = site.admin.execute("SELECT * FROM copilot_guard.remembered_names WHERE label <> %s", [PARTIAL]).fetchall()
    assert {row[1:5] for row in listed} == {
        ("column", "a.b", 'Ünï "q"', "x.y"), ("relation", "public", "wages", None),
        ("relation", "public", "serials", None), ("schema", "legal", None, None)}

    site.migrate(create)
    assert site.labels() == {**EMAIL, **labels} and site.remembered() == {}
    assert site.value(f'SELECT "x.y" FROM {odd}').startswith("p_")
    assert site.value(f'SELECT "select" FROM {odd}') == 'de"é'
    assert (site.rule("TABLE wages"), site.rule("TABLE legal.cases")) == (None, "restricted_relation")

    site.migrate('DROP SCHEMA "a.b", legal CASCADE; DROP TABLE wages; DROP SEQUENCE serials')
    forgotten = site.admin.execute("SELECT copilot_guard.forget_restriction(name) FROM copilot_guard.remembered_names")
    assert forgotten.fetchall() == [(True,)] * len(labels) and site.remembered() == {}


def test_look_alikes_are_left_alone(site):
    site.migrate(f"""
        DROP TABLE people; CREATE TABLE "People" AS {ROW}; CREATE SCHEMA other; CREATE TABLE other.people AS {ROW};
        CREATE INDEX people ON "People" (email); DROP INDEX people; CREATE TYPE people AS {COLUMNS}; DROP TYPE people;
        CREATE TEMP TABLE people AS {ROW}
    """)
    assert site.labels() == {} and site.remembered() == EMAIL


def test_releases_and_temporary_tables_are_not_remembered(site):
    view = "CREATE VIEW domains AS SELECT split_part(email, '@', 2) AS domain FROM people;"
    site.migrate(view + label("COLUMN domains.domain", "allowed"), "DROP VIEW domains", view)
    site.migrate("CREATE TEMP TABLE notes (body text);" + label("COLUMN notes.body"), "DROP TABLE notes")
    assert site.rule("TABLE domains") == "restricted_column" and site.remembered() == {}


@pytest.mark.parametrize("named, own, result", [
    (CONTACT, CONTACT, CONTACT), (PARTIAL, PARTIAL, PARTIAL), (PARTIAL, '{"class": "partial"}', '{"class": "partial"}'),
    ("restricted", PAY, "restricted"), (CONTACT, PAY, "restricted"), (PAY, "restricted", "restricted"),
    (CONTACT, "allowed", CONTACT),
])
def test_an_objects_own_label_does_not_loosen_that_of_its_name(site, named, own, result):
    site.migrate(label("COLUMN people.email", named), f"CREATE VIEW fresh AS {ROW};" + label("COLUMN fresh.email", own))
    site.migrate("DROP TABLE people; ALTER VIEW fresh RENAME TO people")
    assert site.labels() == {"public.people.email": result}


def test_a_lifted_label_stays_lifted(site):
    site.migrate("DROP TABLE people", CREATE, label("COLUMN people.email", None), "DROP TABLE people", CREATE)
    assert site.value("SELECT email FROM people") == "bo@example.org"


def test_forgetting(site):
    site.migrate("DROP TABLE people")
    forget = "SELECT copilot_guard.forget_restriction(%s)"
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        site.owner.execute(forget, ["public.people.email"])
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        site.owner.execute("DELETE FROM copilot_guard._remembered")
    for wrong in ["", "a..b", "a.b.c.d", None]:
        with pytest.raises(psycopg.Error, match="name"):
            site.admin.execute(forget, [wrong])
    warnings = []
    with site.cluster.connect(database=site.database) as admin:
        admin.add_notice_handler(lambda notice: warnings.append(notice.message_primary))
        answers = [admin.execute(forget, [name]).fetchone()[0] for name in ["public.people", "Public.People.EMAIL"]]
    assert answers == [False, True] and warnings == ["copilot_guard: the name public.people is not remembered"]
    site.migrate(CREATE)
    assert site.value("SELECT email FROM people") == "bo@example.org"


def test_a_guarded_role_cannot_forget(site):
    site.migrate("DROP TABLE people")
    site.admin.execute("GRANT EXECUTE ON FUNCTION copilot_guard.forget_restriction TO onlooker")
    assert site.rule("SELECT copilot_guard.forget_restriction('public.people.email')") == "function_not_allowed"
    assert site.remembered() == EMAIL


@pytest.mark.parametrize("migration", [
    "BEGIN; DROP TABLE people; ROLLBACK",
    "BEGIN; SAVEPOINT s; ALTER TABLE people RENAME email TO mail; ROLLBACK TO s; COMMIT",
    "DO $$ BEGIN ALTER TABLE people DROP email, ADD name text; EXCEPTION WHEN duplicate_column THEN END $$",
])
def test_what_is_undone_leaves_nothing(site, migration):
    site.migrate(migration)
    assert site.labels() == EMAIL and site.remembered() == {}


def test_replica_mode_and_a_role_that_is_observed(site):
    site.admin.execute("SET session_replication_role = replica; DROP TABLE people")
    site.admin.execute("""CREATE ROLE watched LOGIN IN ROLE migrator;
        SELECT copilot_guard.guard_role('watched', '{"mode": "observe"}')""")
    with site.cluster.connect("watched", site.database) as watched:
        watched.execute(f"{CREATE}; ALTER TABLE people OWNER TO migrator")
    assert_only_email_is_restricted(site)


def test_the_label_is_there_within_the_transaction_and_is_reported(site):
    notices = []
    with site.cluster.connect(database=site.database) as admin:
        admin.add_notice_handler(lambda notice: notices.append(notice.message_primary))
        admin.execute(f"BEGIN; DROP TABLE people; {CREATE}; SET LOCAL ROLE onlooker")
        with pytest.raises(psycopg.Error, match="restricted_column"):
            admin.execute("SELECT email FROM people")
        admin.execute("ROLLBACK")
    assert notices == ["copilot_guard: public.people.email stays restricted, as its name was"]
    site.migrate("DROP TABLE people; CREATE TABLE people (email inet)")
    wait_until(lambda: site.admin.execute("""SELECT FROM copilot_guard.events
        WHERE (action, rule, object) = ('policy_changed', 'restricted', 'public.people.email') AND statement ~ 'inet'
    """).fetchall())


def test_an_old_snapshot_misses_no_name(site):
    with site.cluster.connect("migrator", site.database) as other:
        other.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        site.migrate("DROP TABLE people")
        other.execute(f"{CREATE}; COMMIT")
    assert_only_email_is_restricted(site)


def test_a_name_that_two_transactions_give_between_them(site):
    site.migrate("CREATE SCHEMA stage")
    with site.cluster.connect("migrator", site.database) as other:
        other.execute(f"BEGIN; CREATE TABLE stage.people AS {ROW}")
        site.migrate("ALTER SCHEMA public RENAME TO attic; ALTER SCHEMA stage RENAME TO public")
        other.execute("COMMIT")
    assert site.rule("SELECT email FROM people") == "restricted_column"
    site.migrate("ALTER TABLE people RENAME TO moved")
    assert site.rule("SELECT email FROM moved") == "restricted_column"
    site.migrate(CREATE, label("COLUMN people.email", None))
    assert site.rule("SELECT email FROM people") is None


def test_serializable_migrations_do_not_fail_each_other(site):
    site.migrate("CREATE TABLE second (secret text);" + label("COLUMN second.secret"))
    with site.cluster.connect("migrator", site.database) as other:
        for connection, table in [(site.owner, "people"), (other, "second")]:
            connection.execute(f"BEGIN ISOLATION LEVEL SERIALIZABLE; DROP TABLE {table}")
        other.execute("COMMIT")
        site.migrate("COMMIT")
    assert site.remembered() == {**EMAIL, "public.second.secret": "restricted"}


def test_a_busy_session_hears_of_new_labels_and_names(site):
    busy = "CREATE TABLE passing (); DROP TABLE passing;" * 20
    site.migrate("CREATE TABLE late (secret text)", busy)
    site.admin.execute(label("COLUMN late.secret"))
    site.migrate("DROP TABLE late", "BEGIN", busy)
    site.admin.execute("DROP TABLE people")
    site.migrate(CREATE, "CREATE TABLE late (secret text)", busy)
    site.migrate(label("COLUMN people.id") + f"DROP TABLE people; {CREATE}; COMMIT")
    assert site.labels() == {**EMAIL, "public.late.secret": "restricted", "public.people.id": "restricted"}
