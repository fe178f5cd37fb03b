"""Every restriction that reaches a column applies: through views, partitions and generated columns."""

import pytest

from rules.clinic import OK, outcome, value
from rules.treatments.bank import CLASSES, HIDDEN, REFUSED, is_token

SCHEMA = """
CREATE VIEW contacts AS SELECT id, email AS contact, upper(email) AS loud, born FROM clients WHERE email LIKE '%@m1%';
CREATE VIEW contacts_again (n, address, shout, birth) AS TABLE contacts;
CREATE MATERIALIZED VIEW contacts_kept AS TABLE contacts_again;
CREATE VIEW pooled AS SELECT email AS same, email AS classes, email AS with_open, email AS with_secret FROM leads
    UNION ALL SELECT email, name, city, pin FROM clients, (SELECT pin FROM cards) c;
CREATE VIEW relabelled AS SELECT email AS same, email AS other, email AS opened, email AS released FROM leads;
CREATE VIEW from_open AS SELECT city, income FROM clients;

CREATE TABLE mail (id int, sender text, reader text) PARTITION BY LIST (id);
CREATE TABLE mail_1 (reader text, sender text, id int);
ALTER TABLE mail ATTACH PARTITION mail_1 FOR VALUES IN (1);
CREATE TABLE mail_2 PARTITION OF mail FOR VALUES IN (2);
INSERT INTO mail SELECT id, email, email FROM leads WHERE id < 3;

CREATE TABLE forms (email text, nick citext, label name, age int, plain text,
                    host text GENERATED ALWAYS AS (split_part(email, '@', 1)) STORED);
INSERT INTO forms VALUES ('xyzzy@m', 'xyzzy', 'xyzzy', 7, 'xyzzy');

SELECT copilot_guard.restrict_column(t::regclass, c::name, class => k) FROM (VALUES
    ('relabelled', 'same', 'contact'), ('relabelled', 'other', 'person'), ('relabelled', 'opened', 'public'),
    ('from_open', 'city', 'person'), ('mail', 'sender', 'contact'), ('mail', 'reader', 'contact'),
    ('mail_2', 'reader', 'person'), ('forms', 'email', 'contact'), ('forms', 'nick', 'contact'),
    ('forms', 'label', 'contact'), ('forms', 'age', 'contact'), ('forms', 'plain', 'partial')) labels(t, c, k);
SECURITY LABEL FOR copilot_guard ON COLUMN relabelled.released IS 'allowed';
"""
CARDS = """
CREATE TABLE cards AS SELECT 'xyzzy' AS pin;
SELECT copilot_guard.restrict_column('cards', 'pin', class => 'secret');
CREATE TABLE wages AS SELECT 5 AS amount, 'xyzzy' AS memo;
SECURITY LABEL FOR copilot_guard ON TABLE wages IS '{"class": "pay"}';
SELECT copilot_guard.restrict_column('wages', 'memo', class => 'secret');
CREATE SCHEMA board;
CREATE TABLE board.votes AS SELECT 3 AS ayes;
SECURITY LABEL FOR copilot_guard ON SCHEMA board IS '{"class": "pay"}';
"""


@pytest.fixture(scope="module", autouse=True)
def clerk(bank):
    bank.sql(CARDS + SCHEMA)
    return bank.role(classes=CLASSES | {"secret": "refuse", "public": "open"})


@pytest.mark.parametrize("relation, column, expected", [
    ("contacts", "contact", "pseudonym"), ("contacts", "loud", "hide"), ("contacts", "born", "mask"),
    ("contacts_again", "address", "pseudonym"), ("contacts_again", "shout", "hide"),
    ("contacts_again", "birth", "mask"),
    ("contacts_kept", "address", "pseudonym"), ("contacts_kept", "shout", "hide"),
    ("pooled", "same", "pseudonym"), ("pooled", "classes", "hide"), ("pooled", "with_secret", "refuse"),
    ("relabelled", "same", "pseudonym"), ("relabelled", "other", "hide"), ("relabelled", "opened", "pseudonym"),
    ("from_open", "city", "pseudonym"),
    ("mail", "sender", "pseudonym"), ("mail_1", "sender", "pseudonym"), ("mail_1", "reader", "pseudonym"),
    ("mail", "reader", "hide"), ("mail_2", "reader", "hide"),
    ("forms", "host", "hide"), ("forms", "nick", "hide"), ("forms", "label", "hide"), ("forms", "plain", "hide"),
])
def test_the_treatment_that_results(bank, clerk, relation, column, expected):
    sql = f"SELECT {column} FROM {relation}"
    with bank.connect(clerk) as guarded:
        assert outcome(guarded, sql) == (REFUSED if expected == "refuse" else OK)
        if expected == "refuse":
            return
        first = value(guarded, sql)
    assert {"pseudonym": is_token(str(first)), "hide": first == HIDDEN, "mask": str(first).endswith("-01-01")}[expected]
    assert set(bank.treatments(sql, clerk).values()) == {expected}


def test_a_column_that_is_no_string_is_hidden_instead(masked):
    assert masked.execute("TABLE forms").fetchone()[3] is None
    assert outcome(masked, "SELECT count(DISTINCT age) FROM forms") == REFUSED


def test_a_union_with_an_open_column_gives_no_wrong_number(bank, masked):
    sql = "SELECT count(DISTINCT with_open) FROM pooled"
    assert outcome(masked, "SELECT with_open FROM pooled") == OK
    assert outcome(masked, sql) == REFUSED or masked.execute(sql).fetchall() == bank.sql(sql)


@pytest.mark.parametrize("sql", [
    "SELECT n FROM contacts_again WHERE address IS NOT NULL ORDER BY 1",
    "SELECT n, l.id FROM contacts_kept JOIN leads l ON email = address ORDER BY 1, 2",
    "SELECT m.id, l.id FROM mail_1 m JOIN leads l ON email = sender",
    "SELECT count(*) FROM relabelled WHERE released LIKE '%@m1%'",
])
def test_the_same_rows_are_picked(bank, masked, sql):
    assert masked.execute(sql).fetchall() == bank.sql(sql) != []


def test_a_relation_or_schema_is_open_or_refused(bank, masked):
    with bank.guarded(classes={"pay": "open", "secret": "refuse"}) as payroll, bank.guarded(
            classes={"pay": "pseudonym"}) as curious:
        for sql in ("SELECT amount FROM wages", "SELECT ayes FROM board.votes"):
            assert [outcome(each, sql) for each in (payroll, curious, masked)] == [OK, *["restricted_relation"] * 2]
        assert outcome(payroll, "SELECT memo FROM wages") == REFUSED


def test_open_does_not_lift_deny_relations(bank):
    with bank.guarded(classes={"pay": "open"}, deny_relations=["public.wages", "public.clients"]) as guarded:
        assert outcome(guarded, "SELECT amount FROM wages") == "restricted_relation"
        assert outcome(guarded, "SELECT income FROM from_open") == REFUSED


def test_a_change_of_class_reaches_an_open_session(bank, masked):
    bank.sql("CREATE TABLE moving AS SELECT email FROM leads; CREATE VIEW over_moving AS TABLE moving")
    masked.execute("PREPARE look AS TABLE over_moving")
    seen = []
    for kind in ("contact", "person", "pay"):
        bank.sql("SELECT copilot_guard.restrict_column('moving', 'email', class => %s)", [kind])
        seen.append(value(masked, "EXECUTE look"))
    assert is_token(seen[0]) and is_token(seen[1]) and seen[0] != seen[1] and seen[2] == HIDDEN
