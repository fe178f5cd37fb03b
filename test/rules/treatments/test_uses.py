"""What may be done with each treatment. Every refused use stands beside an honest query that looks like it."""

from collections import Counter

import pytest

from rules.clinic import OK, message, outcome
from rules.treatments.bank import REFUSED

HIDDEN_USES = [
    ("SELECT id FROM clients WHERE note LIKE 'a%'", "SELECT id, note FROM clients WHERE city LIKE 'c%'"),
    ("SELECT count(note) FROM clients", "SELECT count(*) FROM (SELECT note FROM clients) c"),
    ("SELECT id FROM clients WHERE note IS NULL", "SELECT note FROM clients WHERE city IS NOT NULL"),
    ("SELECT id FROM clients ORDER BY note", "SELECT note FROM clients ORDER BY id LIMIT 2"),
    ("SELECT DISTINCT note FROM clients", "SELECT DISTINCT ON (city) note FROM clients ORDER BY city, id"),
    ("SELECT note FROM clients GROUP BY 1", "SELECT c.note, count(*) FROM clients c, loans GROUP BY c.id"),
    ("SELECT upper(note) FROM clients", "SELECT upper(city) || ': ' || note FROM clients"),
    ("SELECT length(city || note) FROM clients", "SELECT concat(length(city), note) FROM clients"),
    ("SELECT note FROM clients UNION SELECT 'a'", "SELECT note FROM clients UNION ALL SELECT 'a'"),
    ("SELECT max(note) FROM clients", "SELECT string_agg(note, ', '), array_agg(note) FROM clients"),
    ("SELECT array_agg(DISTINCT note) FROM clients", "SELECT array_agg(note ORDER BY id) FROM clients"),
    ("SELECT json_build_object(note, 1) FROM clients", "SELECT json_build_object('note', note) FROM clients"),
    ("SELECT to_jsonb(c) ->> 'note' = '' FROM (SELECT note FROM clients) c",
     "SELECT to_jsonb(c) FROM (SELECT note FROM clients) c"),
    ("WITH c AS (TABLE clients) SELECT id FROM c WHERE note = ''", "WITH c AS (TABLE clients) SELECT note FROM c"),
    ("SELECT 1 FROM loans WHERE 'a' IN (SELECT note FROM clients)",
     "SELECT 1 FROM loans WHERE EXISTS (SELECT * FROM clients WHERE id = client_id)"),
    ("SELECT avg(income) FROM clients", "SELECT * FROM clients LIMIT 3"),
    ("SELECT id, income FROM clients", "SELECT row_to_json(c) FROM clients c"),
    ("SELECT income FROM (TABLE clients) c", "SELECT * FROM (TABLE clients) c"),
]
PSEUDONYM_USES = [
    ("SELECT id FROM clients WHERE email LIKE '%.test'", "SELECT id FROM clients WHERE email IS NOT NULL"),
    ("SELECT min(email) FROM clients", "SELECT count(email), count(DISTINCT email) FROM clients"),
    ("SELECT count(*) FROM clients GROUP BY lower(email)", "SELECT count(*) FROM clients GROUP BY email"),
    ("SELECT count(*) FROM clients GROUP BY email::varchar(5)", "SELECT count(*) FROM clients GROUP BY CUBE (email)"),
    ("SELECT count(*) FROM clients GROUP BY email || name", "SELECT count(*) FROM clients GROUP BY email, name"),
    ("SELECT 1 FROM clients c JOIN leads l ON c.email < l.email", "SELECT 1 FROM clients JOIN leads USING (email)"),
    ("SELECT 1 FROM leads l JOIN clients ON l.email = name", "SELECT 1 FROM leads FULL JOIN clients USING (email)"),
    ("SELECT 1 FROM leads WHERE email = source", "SELECT 1 FROM leads a, leads b WHERE a.email <> b.email"),
    ("SELECT 1 FROM leads a, leads b WHERE a.email::citext = b.email::citext",
     "SELECT 1 FROM leads a, leads b WHERE a.email IS NOT DISTINCT FROM b.email"),
    ("SELECT id FROM leads WHERE email IN (SELECT city FROM clients)",
     "SELECT id FROM leads WHERE email IN (SELECT email FROM clients)"),
    ("SELECT email FROM leads EXCEPT SELECT name FROM clients",
     "SELECT email FROM leads EXCEPT SELECT email FROM clients"),
    ("SELECT count(DISTINCT email) FROM (SELECT email FROM leads UNION ALL SELECT city FROM clients) t",
     "SELECT count(DISTINCT email) FROM (SELECT email FROM leads UNION ALL SELECT email FROM clients) t"),
    ("SELECT email FROM clients ORDER BY email", "SELECT email FROM clients ORDER BY city, email"),
    ("SELECT rank() OVER (ORDER BY email) FROM clients",
     "SELECT rank() OVER (PARTITION BY email ORDER BY id) FROM clients"),
    ("SELECT DISTINCT ON (city) id FROM clients ORDER BY city, email",
     "SELECT DISTINCT ON (email) id FROM clients ORDER BY email, id"),
    ("SELECT DISTINCT ON (email) id FROM clients ORDER BY email, id LIMIT 2",
     "SELECT id FROM (SELECT DISTINCT ON (email) id FROM clients ORDER BY email, id) c ORDER BY id LIMIT 2"),
    ("SELECT count(DISTINCT coalesce(email, city)) FROM clients",
     "SELECT count(DISTINCT coalesce(c.email, l.email)) FROM clients c LEFT JOIN leads l ON l.id + 6 = c.id"),
    ("SELECT CASE WHEN email > 'm' THEN id END FROM clients",
     "SELECT count(DISTINCT CASE WHEN id > 4 THEN email END) FROM clients"),
    ("SELECT length(string_agg(email, '')) FROM clients",
     "SELECT city, string_agg(email, ',') FROM clients GROUP BY 1"),
]
MASK_USES = [
    ("SELECT id FROM clients WHERE born > '1983-06-01'", "SELECT id, born FROM clients"),
    ("SELECT min(born) FROM clients", "SELECT array_agg(born) FROM clients"),
    ("SELECT extract(month FROM born) FROM clients", "SELECT json_build_object('born', born) FROM clients"),
    ("SELECT count(DISTINCT born) FROM clients", "SELECT count(DISTINCT profile ->> 'tier') FROM clients"),
    ("SELECT 1 FROM clients a JOIN clients b USING (born)", "SELECT id FROM clients WHERE profile @> '{\"tier\": 1}'"),
    ("SELECT id FROM clients ORDER BY born", "SELECT born FROM clients WHERE id = 1 GROUP BY 1 ORDER BY 1"),
    ("SELECT born FROM clients GROUP BY 1 ORDER BY 1 LIMIT 1", "SELECT born FROM clients ORDER BY id LIMIT 1"),
]
# The word is one that the refusal needs, to say what may be done.
USES = [(*pair, word) for pairs, word in [(HIDDEN_USES, "hidden"), (PSEUDONYM_USES, "pseudonym"), (MASK_USES, "mask")]
        for pair in pairs]


@pytest.mark.parametrize("refused, word", [(use[0], use[2]) for use in USES])
def test_a_use_that_would_be_falsified_is_refused(bank, analyst, masked, refused, word):
    assert outcome(masked, refused) == REFUSED
    said = message(masked, refused)
    assert word in said
    answer = bank.dry_run(refused, analyst)
    assert not answer["allowed"]
    assert [found for found in answer["violations"] if found["rule"] == REFUSED and found["message"] in said]


@pytest.mark.parametrize("honest", [use[1] for use in USES])
def test_its_honest_look_alike_has_the_unguarded_shape_and_numbers(bank, analyst, masked, honest):
    def numbers(rows):
        return Counter(tuple(cell for cell in row[:5] if isinstance(cell, int)) for row in rows)

    assert outcome(masked, honest) == OK
    assert numbers(masked.execute(honest)) == numbers(bank.sql(honest))
    assert bank.dry_run(honest, analyst)["allowed"]


@pytest.mark.parametrize("sql", ["SELECT name FROM clients", "SELECT * FROM clients", "SELECT born FROM clients"])
def test_refusal_stays_the_default(bank, sql):
    with bank.guarded(on_restricted="refuse", classes={"contact": "pseudonym"}) as guarded:
        assert outcome(guarded, sql) == REFUSED
        assert outcome(guarded, "SELECT email FROM clients") == OK


def test_an_open_class_is_used_freely_by_that_role_alone(bank, masked):
    query = "SELECT sum(income) FROM clients WHERE income > 2000"
    with bank.guarded(classes={"pay": "open"}) as payroll:
        assert payroll.execute(query).fetchall() == [(75000,)]
    assert outcome(masked, query) == REFUSED
