"""Rows that were restricted through something else stay so when that tie is cut."""

import psycopg
import pytest

from .site import CONTACT, PARTIAL, PAY, label

EMAIL = {"public.people.email": "restricted"}
PAYMENTS = """
    CREATE TABLE payments (year int, card text, amount int) PARTITION BY LIST (year);
    CREATE TABLE old (amount int, card text, year int) PARTITION BY LIST (amount);
    CREATE TABLE oldest PARTITION OF old DEFAULT;
    ALTER TABLE payments ATTACH PARTITION old FOR VALUES IN (2001);
    CREATE TABLE recent PARTITION OF payments FOR VALUES IN (2002);
    INSERT INTO payments VALUES (2001, '4111', 5), (2002, '5500', 6);
"""
KEY = "ALTER TABLE people ADD key text GENERATED ALWAYS AS (lower(email)) STORED;"
COPY = """
    CREATE VIEW source AS SELECT id, email AS contact FROM people;
    CREATE VIEW between_them AS TABLE source;
    CREATE MATERIALIZED VIEW stored AS TABLE between_them;
    CREATE UNIQUE INDEX ON stored (id);
"""
REDEFINE = "CREATE OR REPLACE VIEW source AS SELECT id, name AS contact, 1 AS added FROM people"


@pytest.mark.parametrize("how", ["", "CONCURRENTLY"])
@pytest.mark.parametrize("text", ["restricted", CONTACT, PARTIAL])
def test_a_detached_partition_has_its_parents_label(site, how, text):
    site.migrate(PAYMENTS + label("COLUMN payments.card", text), f"ALTER TABLE payments DETACH PARTITION old {how}")
    assert site.labels() == {**EMAIL, "public.payments.card": text, "public.old.card": text}
    assert site.rule("SELECT amount FROM oldest") is None
    assert site.rule("SELECT card FROM oldest") == ("restricted_column" if text == "restricted" else None)


def test_an_interrupted_detach(site):
    site.migrate(PAYMENTS + label("COLUMN payments.card"))
    with site.cluster.connect("migrator", site.database) as reader:
        reader.execute("BEGIN; TABLE payments")
        with pytest.raises(psycopg.errors.LockNotAvailable):
            site.migrate("SET lock_timeout = 50", "ALTER TABLE payments DETACH PARTITION recent CONCURRENTLY")
    assert site.rule("SELECT card FROM recent") == "restricted_column"
    site.migrate("RESET lock_timeout", "ALTER TABLE payments DETACH PARTITION recent FINALIZE")
    assert site.rule("SELECT card FROM recent") == "restricted_column" and "public.recent.card" in site.labels()


def test_a_restricted_table_and_a_restricted_column_are_carried_apart(site):
    site.migrate(PAYMENTS + label("TABLE payments", PAY) + label("COLUMN payments.card", CONTACT))
    site.migrate("ALTER TABLE old DETACH PARTITION oldest")
    assert {name: text for name, text in site.labels().items() if "old" in name} == {
        "public.oldest": PAY, "public.oldest.card": CONTACT}


@pytest.mark.parametrize("own, result", [(CONTACT, CONTACT), (PAY, "restricted")])
def test_two_labels_become_one_that_gives_no_more(site, own, result):
    site.migrate(PAYMENTS + label("COLUMN payments.card", CONTACT) + label("COLUMN old.card", own))
    site.migrate("ALTER TABLE payments DETACH PARTITION old")
    assert site.labels()["public.old.card"] == result


def test_rows_that_were_open_stay_open(site):
    site.migrate(PAYMENTS + label("COLUMN old.card"), "ALTER TABLE payments DETACH PARTITION old",
                 "ALTER TABLE payments DETACH PARTITION recent")
    assert site.labels() == {**EMAIL, "public.old.card": "restricted"}


@pytest.mark.parametrize("cut", [
    "ALTER TABLE child NO INHERIT people",
    "ALTER TABLE ONLY people DROP email",
    "ALTER TABLE people DROP email",
    "CREATE TABLE other (email text); ALTER TABLE child INHERIT other, NO INHERIT people",
])
def test_a_child_that_keeps_its_column(site, cut):
    site.migrate("CREATE TABLE child (email text) INHERITS (people); CREATE TABLE grandchild () INHERITS (child)", cut)
    assert site.rule("SELECT email FROM grandchild") == "restricted_column"
    assert site.labels().keys() - EMAIL.keys() == {"public.child.email"}


def test_leaving_a_restricted_schema(site):
    site.migrate(f"CREATE SCHEMA hr; SET search_path = hr; {PAYMENTS} RESET search_path;" + label("SCHEMA hr", PAY))
    site.migrate("CREATE SCHEMA pay;" + label("SCHEMA pay", PAY), "CREATE TABLE hr.a (); CREATE TABLE hr.b ()")
    site.migrate("ALTER TABLE hr.a SET SCHEMA public; ALTER TABLE hr.b SET SCHEMA pay",
                 "ALTER TABLE hr.recent SET SCHEMA public; ALTER TABLE hr.payments DETACH PARTITION recent")
    assert site.labels() == {**EMAIL, "hr": PAY, "pay": PAY, "public.a": PAY, "public.recent": PAY}


def test_a_generated_column_that_becomes_plain(site):
    site.migrate(KEY + label("COLUMN people.email", CONTACT),
                 "ALTER TABLE people ADD initial text GENERATED ALWAYS AS (left(name, 1)) STORED",
                 "ALTER TABLE people ALTER key SET STATISTICS 5")
    assert site.labels() == {"public.people.email": CONTACT}
    site.migrate("ALTER TABLE people ALTER key DROP EXPRESSION, ALTER initial DROP EXPRESSION, DROP email")
    assert site.labels() == {"public.people.key": "restricted"}


def test_a_released_column_stays_open_and_its_table_restorable(site):
    site.migrate(KEY + label("COLUMN people.key", "allowed"), "CREATE TABLE child () INHERITS (people)",
                 "ALTER TABLE people ALTER key DROP EXPRESSION")
    assert site.labels() == EMAIL and site.rule("SELECT key FROM child") is None


def test_a_label_on_the_input_is_enough(site):
    site.migrate(KEY, "CREATE TABLE child () INHERITS (people); ALTER TABLE child NO INHERIT people")
    assert site.labels() == {**EMAIL, "public.child.email": "restricted"}
    assert site.rule("SELECT key FROM child") == "restricted_column"


def test_another_expression(site):
    if site.version < 17:
        pytest.skip("SET EXPRESSION came with PostgreSQL 17")
    site.migrate(KEY, "CREATE MATERIALIZED VIEW keys AS SELECT key FROM people",
                 "ALTER TABLE people ALTER key SET EXPRESSION AS (lower(name))")
    assert site.rule("SELECT key FROM people") == "restricted_column"
    site.migrate(label("COLUMN people.key", None))
    assert site.value("SELECT key FROM people") == "ann" and site.rule("TABLE keys") == "restricted_column"


@pytest.mark.parametrize("refresh", ["", "CONCURRENTLY"])
def test_a_materialized_view_is_restricted_until_it_is_refreshed(site, refresh):
    site.migrate(COPY, REDEFINE)
    assert site.value("SELECT contact FROM source") == "Ann" and site.value("SELECT id FROM stored") == 1
    site.migrate("BEGIN; REFRESH MATERIALIZED VIEW stored; ROLLBACK")
    assert site.rule("SELECT contact FROM stored") == "restricted_column"
    assert site.labels() == {**EMAIL, "public.stored.contact": '{"until": "refresh"}'}
    site.migrate(f"REFRESH MATERIALIZED VIEW {refresh} stored")
    assert site.value("SELECT contact FROM stored") == "Ann" and site.labels() == EMAIL


@pytest.mark.parametrize("text", [CONTACT, PARTIAL])
def test_it_keeps_its_treatment(site, text):
    site.migrate(COPY + label("COLUMN people.email", text))
    before = site.value("SELECT contact FROM stored")
    site.migrate(REDEFINE)
    assert site.value("SELECT contact FROM stored") == before != "ann@example.org"


def test_an_owners_label_outlasts_the_refresh(site):
    site.migrate(COPY + label("COLUMN stored.contact"), REDEFINE, "REFRESH MATERIALIZED VIEW stored")
    assert site.labels() == {**EMAIL, "public.stored.contact": "restricted"}


def test_old_rows_that_were_copied_on(site):
    site.migrate(COPY, REDEFINE, "CREATE MATERIALIZED VIEW second AS TABLE stored", "REFRESH MATERIALIZED VIEW stored")
    assert site.rule("SELECT contact FROM second") == "restricted_column"
    site.migrate("DROP MATERIALIZED VIEW second; CREATE MATERIALIZED VIEW second AS TABLE stored")
    assert site.value("SELECT contact FROM second") == "Ann" and site.remembered() == {}


@pytest.mark.parametrize("change", [
    "CREATE OR REPLACE VIEW source AS SELECT id, email AS contact FROM people WHERE id > 0",
    f"REFRESH MATERIALIZED VIEW stored WITH NO DATA; {REDEFINE}",
    "ALTER TABLE people RENAME name TO called; ALTER VIEW source RENAME TO origin",
])
def test_a_change_that_cuts_nothing_leaves_no_label(site, change):
    site.migrate(COPY, change)
    assert site.labels() == EMAIL


@pytest.mark.parametrize("cut", ["ALTER TABLE payments DETACH PARTITION old", "DROP TABLE old"])
def test_a_materialized_view_of_a_partition_that_has_gone(site, cut):
    site.migrate(PAYMENTS + label("COLUMN oldest.card"), "CREATE MATERIALIZED VIEW stored AS TABLE payments", cut)
    assert site.value("SELECT card FROM payments") == "5500"
    assert site.rule("SELECT card FROM stored") == "restricted_column"


def test_a_function_that_is_replaced(site):
    define = "CREATE OR REPLACE FUNCTION look(int) RETURNS text IMMUTABLE LANGUAGE sql AS $$SELECT {}$$;"
    site.migrate(define.format("email FROM public.people"), "CREATE MATERIALIZED VIEW stored AS SELECT look(1)",
                 "CREATE TABLE kept (id int, seen text GENERATED ALWAYS AS (look(id)) STORED)", define.format("''"))
    assert site.rule("TABLE stored") == site.rule("SELECT seen FROM kept") == "restricted_column"


@pytest.mark.parametrize("cut", [
    "DROP TABLE people", "ALTER TABLE people RENAME TO folk", "ALTER TABLE people DROP email"])
def test_a_table_that_only_a_functions_text_names(site, cut):
    define = "CREATE FUNCTION {0}() RETURNS text STABLE LANGUAGE sql AS 'SELECT email FROM public.{1}';"
    define += "CREATE MATERIALIZED VIEW {0} AS SELECT {0}();"
    site.migrate("CREATE TABLE shops (email text)", define.format("stored", "people"), define.format("open", "shops"))
    site.migrate(cut)
    assert (site.rule("TABLE stored"), site.rule("TABLE open")) == ("restricted_column", None)


def test_a_row_for_each_element_of_a_restricted_value(site):
    define = "CREATE OR REPLACE VIEW source AS SELECT id FROM people, string_to_table({}, NULL);"
    site.migrate(define.format("email"), "CREATE MATERIALIZED VIEW stored AS TABLE source", define.format("name"))
    assert site.rule("SELECT count(*) FROM stored") is not None
    site.migrate("REFRESH MATERIALIZED VIEW stored")
    assert site.value("SELECT count(*) FROM stored") == 3


@pytest.mark.parametrize("target, text", [("people.name", '{"until": "refresh"}'), ("stored.id", '{"until": "noon"}')])
def test_only_a_refresh_can_end_a_label(site, target, text):
    with pytest.raises(psycopg.errors.InvalidParameterValue, match="refresh"):
        site.migrate(COPY + label(f"COLUMN {target}", text))
