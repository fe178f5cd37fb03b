"""A shop whose columns have every treatment, and its rows in each of the two worlds."""

import re
import string
from dataclasses import dataclass

INT, TEXT, OTHER = "int", "text", "other"
# What may be done with a value. BLANK is hidden and no string, and SHOWN is whatever holds a replaced value.
OPEN, HIDDEN, BLANK, MASK, SHOWN, REFUSED = "open", "hidden", "blank", "mask", "shown", "refused"
CONTACT, PERSON = CLASSES = ("contact", "person")
TREATMENTS = {"on_restricted": "hide",
              "classes": {CONTACT: "pseudonym", PERSON: "pseudonym", "partial": "mask", "secret": "refuse"}}
POOL, ROWS = 6, 9


@dataclass(frozen=True)
class Column:
    sql: str
    type: str
    kind: str = OPEN


@dataclass
class Relation:
    name: str
    columns: list
    right: bool = True  # false where the owner gave that promise up
    owners_order: bool = False  # its own query sorts by the real values


def relation(name, *columns, **traits):
    """Each column is `name` or `name:kind`."""
    pairs = [(column + f":{OPEN}").split(":")[:2] for column in columns]
    return Relation(name, [Column(sql, INT if sql in ("id", "n", "salary") else TEXT, kind) for sql, kind in pairs],
                    **traits)


CUSTOMERS = relation("customers", "id", "city", "email:contact", "referrer:contact", "name:person", "note:hidden",
                     "salary:blank", "code:mask", "digest:hidden")
FILLED = [
    CUSTOMERS,
    relation("signups", "id", "city", "email:contact", "name:person", "nick:hidden", "folded:hidden"),
    relation("letters", "id", "n", "email:contact", "pin:refused"),
    relation("payments", "id", "n", "email:contact", "note:hidden", "code:mask"),
    relation("staff", "id", "city", "name:person", "n"),
    relation("cards", "id", "city", "profile", right=False),
]
RELATIONS = [
    CUSTOMERS, CUSTOMERS, *FILLED,
    relation("payments_early", "code:mask", "note:hidden", "email:contact", "n", "id"),
    relation("people", "id", "city", "name:person"),
    relation("contacts", "id", "city", "email:contact", "loud:hidden", "code:mask"),
    relation("contacts_again", "id", "city", "email:contact", "loud:hidden", "name:person"),
    relation("behind_barrier", "id", "email:contact", "note:hidden"),
    relation("all_addresses", "id", "email:contact"),
    relation("kept", "id", "city", "email:contact", "loud:hidden"),
    relation("address_counts", "email:contact", "n", owners_order=True),
]

TABLES = """
CREATE EXTENSION citext;
CREATE DOMAIN address AS varchar(12) CHECK (VALUE !~ '^p_');
CREATE DOMAIN short_note AS varchar(10);
CREATE TABLE customers (id int PRIMARY KEY, city text, email text, referrer text, name char(10), note text,
    salary int, code text, digest text GENERATED ALWAYS AS ('zqh' || md5(coalesce(email, ''))) STORED);
CREATE TABLE signups (id int, city text, email address, name char(12), nick citext, folded text COLLATE folding);
CREATE TABLE letters (id int, n int, email text COLLATE "POSIX", pin text);
CREATE TABLE payments (id int, n int, email varchar, note short_note, code text) PARTITION BY RANGE (id);
CREATE TABLE payments_early (code text, gone int, note short_note, email varchar, n int, id int);
ALTER TABLE payments_early DROP gone;
ALTER TABLE payments ATTACH PARTITION payments_early FOR VALUES FROM (0) TO (5);
CREATE TABLE payments_late PARTITION OF payments DEFAULT;
CREATE TABLE people (id int, city text, name char(9));
CREATE TABLE staff (n int) INHERITS (people);
CREATE TABLE cards (id int, city text, profile text)
"""
DERIVED = """
CREATE VIEW contacts AS SELECT id, city, email, 'zqh' || md5(coalesce(name, '')) AS loud, code FROM customers;
CREATE VIEW contacts_again AS SELECT c.id, c.city, c.email, c.loud, s.name
    FROM contacts c LEFT JOIN signups s USING (id);
CREATE VIEW behind_barrier WITH (security_barrier) AS SELECT id, email, note FROM customers WHERE id > 1;
CREATE VIEW all_addresses AS SELECT id, email FROM customers UNION ALL SELECT id, referrer FROM customers;
CREATE VIEW address_counts AS SELECT email, count(*)::int AS n FROM customers GROUP BY email;
CREATE MATERIALIZED VIEW kept AS SELECT id, city, email, loud FROM contacts;
CREATE INDEX ON customers (email);
CREATE INDEX ON customers (referrer, id) INCLUDE (city);
CREATE INDEX ON customers (city, name);
CREATE INDEX ON customers (code);
CREATE INDEX ON customers (salary, id);
CREATE INDEX ON signups (email) WHERE email IS NOT NULL;
CREATE INDEX ON signups (name);
CREATE INDEX ON letters USING hash (email);
CREATE INDEX ON payments (email, id, n);
CREATE INDEX ON staff (name);
CREATE INDEX ON kept (email, id);
SELECT copilot_guard.restrict_column(t::regclass, c::name, class => k) FROM (VALUES
    ('customers', 'email', 'contact'), ('customers', 'referrer', 'contact'), ('customers', 'name', 'person'),
    ('customers', 'note', NULL), ('customers', 'salary', 'unlisted'), ('signups', 'email', 'contact'),
    ('signups', 'name', 'person'), ('signups', 'nick', 'contact'), ('signups', 'folded', 'contact'),
    ('letters', 'email', 'contact'), ('letters', 'pin', 'secret'), ('payments', 'email', 'contact'),
    ('payments', 'note', NULL), ('people', 'name', 'person')) labels(t, c, k);
SELECT copilot_guard.restrict_column(t, 'code', class => 'partial', mask => $$'m' || right(VALUE, 1)$$)
FROM unnest('{customers, payments}'::regclass[]) t;
SELECT copilot_guard.restrict_column('cards', 'profile', class => 'partial', mask => 'right(VALUE, 1)',
                                     mask_use => 'any');
GRANT ALL ON ALL TABLES IN SCHEMA public TO PUBLIC
"""


def random_words(dice, prefix, count):
    return [prefix + "".join(dice.choices(string.ascii_lowercase, k=6)) for _ in range(count)]


def replaced(word):
    """What a hidden or masked value becomes. Each tells its treatment by how it starts."""
    if word.startswith("zqh"):
        return "restricted"
    return "" if re.fullmatch(r"777\d{4}", word) else re.sub(r"^zqm[a-z]+", "m", word)


class Secrets:
    """One world's values. The nth token of a class sorts nth in both worlds, though its value does not."""

    def __init__(self, dice, token_of, is_first):
        self.dice, self.is_first = dice, is_first
        # Both classes share their values, and two of those differ only in case, so a comparison that tokens cannot
        # keep has another result.
        self.words = random_words(dice, "zqv", POOL - 1)
        self.words.append(self.words[0].upper())
        self.pairs = {kind: sorted((token_of(word, kind), word) for word in self.words) for kind in CLASSES}
        self.value_of = {token: word for pairs in self.pairs.values() for token, word in pairs}
        self.name_of = {token: f"{kind}_{rank}" for kind, pairs in self.pairs.items()
                        for rank, (token, _) in enumerate(pairs)}
        # The mask keeps equality, and in the first world order too, so that grouping by it has a right answer.
        codes = random_words(dice, "zqm", POOL)
        self.codes = [f"{code}{rank}" for rank, code in enumerate(sorted(codes) if is_first else codes)]

    def value(self, column, rank):
        """The worlds agree on `rank`, which is None for NULL. A hidden value ignores it."""
        if column.kind in (HIDDEN, BLANK, REFUSED):
            if not self.is_first and self.dice.random() < 0.3:
                return None
            return 7770000 + self.dice.randrange(9) if column.kind == BLANK else random_words(self.dice, "zqh", 1)[0]
        if rank is None:
            return None
        return self.pairs[column.kind][rank][1] if column.kind in CLASSES else self.codes[rank]


def inserts(dice, worlds):
    """One script for each world."""
    # An open column holds some of the first world's secrets too, as guesses do.
    cities = ["lyon", "oslo", "riga", *worlds[0].words[:2], None]
    scripts = [[] for _ in worlds]
    for table in FILLED:
        columns = [column for column in table.columns if column.sql != "digest"]
        for number in dice.sample(range(ROWS), ROWS):
            shared = {"id": number, "n": dice.choice([0, 1, 2, 3, None]), "city": dice.choice(cities)}
            ranks = [dice.choice([*range(POOL), None]) for _ in columns]
            for world, script in zip(worlds, scripts):
                row = [shared[column.sql] if column.sql in shared else world.value(column, rank)
                       for column, rank in zip(columns, ranks)]
                literals = ", ".join("NULL" if value is None else repr(value) for value in row)
                script.append(f"INSERT INTO {table.name} VALUES ({literals})")
    return [";\n".join(script) for script in scripts]
