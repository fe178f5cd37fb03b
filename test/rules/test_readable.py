import pytest

from rules.clinic import OK, last_outcome, message, outcome, rows, value

ANNEX = """
CREATE TABLE members (id int PRIMARY KEY, name text, passport text, "Home Town" text, ssn text, age int);
INSERT INTO members VALUES (1, 'Member', 'xyzzy-passport', 'Town', 'xyzzy-ssn', 40);
SELECT copilot_guard.restrict_column('members', 'ssn', class => 'identity');
CREATE TABLE ledger (member_id int, memo text);
INSERT INTO ledger VALUES (1, 'xyzzy-memo');
CREATE SEQUENCE tickets;
SELECT nextval('tickets');
CREATE TABLE fees (id int, card text, amount int) PARTITION BY RANGE (id);
CREATE TABLE fees_old PARTITION OF fees FOR VALUES FROM (0) TO (10) PARTITION BY RANGE (id);
CREATE TABLE fees_oldest PARTITION OF fees_old FOR VALUES FROM (0) TO (5);
INSERT INTO fees VALUES (1, 'xyzzy-card', 5);

CREATE FUNCTION entries(int) RETURNS bigint STABLE PARALLEL SAFE LANGUAGE plpgsql
    AS 'BEGIN RETURN (SELECT count(memo) FROM readable.ledger WHERE member_id = $1); END';
CREATE FUNCTION wrapped(int) RETURNS bigint STABLE LANGUAGE sql AS 'SELECT readable.entries($1)';
CREATE FUNCTION entry_rows() RETURNS SETOF int STABLE LANGUAGE sql AS 'SELECT member_id FROM readable.ledger';
CREATE FUNCTION folded() RETURNS bigint IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN (SELECT count(*) FROM ledger); END';
CREATE FUNCTION folds() RETURNS bigint STABLE LANGUAGE plpgsql AS 'BEGIN RETURN (SELECT readable.folded()); END';
CREATE FUNCTION first_ssn() RETURNS text STABLE LANGUAGE sql AS 'SELECT min(ssn) FROM public.patients';
CREATE FUNCTION names() RETURNS SETOF text STABLE LANGUAGE sql BEGIN ATOMIC SELECT name FROM members; END;
CREATE FUNCTION passports() RETURNS SETOF text STABLE LANGUAGE sql BEGIN ATOMIC SELECT passport FROM members; END;

CREATE AGGREGATE entries_of_sum(int) (sfunc = int4pl, stype = int, finalfunc = entries);
CREATE TYPE tally AS (lines bigint);
CREATE FUNCTION tally_of(int) RETURNS tally STABLE LANGUAGE plpgsql AS 'BEGIN RETURN ROW(readable.entries($1)); END';
CREATE CAST (int AS tally) WITH FUNCTION tally_of;
CREATE FUNCTION by_cast(int) RETURNS tally STABLE LANGUAGE sql AS 'SELECT $1::readable.tally';

CREATE VIEW totals AS SELECT entries_of_sum(id), tally_of(1) FROM members;
CREATE VIEW summary AS SELECT m.id, length(m.passport) AS digits, m.ssn, m.passport::int AS number,
    (SELECT count(*) FROM ledger) AS lines, generate_series(1, 1) AS copy FROM members m;
CREATE VIEW over_summary AS SELECT id, digits FROM summary;
CREATE VIEW helped AS SELECT id, entries(id), wrapped(id), folds(), (SELECT count(*) FROM entry_rows()) FROM members;
CREATE VIEW helped_too_far AS SELECT first_ssn();
CREATE VIEW busy AS SELECT entries(id) FROM public.pulses WHERE id % 100 = 1;
CREATE TABLE letters AS SELECT 1 AS member_id UNION ALL SELECT 2;
ALTER TABLE letters ENABLE ROW LEVEL SECURITY;
CREATE POLICY direct ON letters USING (member_id IN (SELECT member_id FROM ledger) AND entries(member_id) > 0);
ANALYZE members, ledger;
"""
LISTED = {
    "readable.members": ["id", "NAME", "Home Town", "ssn", "not_yet"], "readable.fees": ["id", "amount"],
    "readable.summary": ["id", "digits", "ssn", "lines"], "readable.over_summary": "*", "readable.helped": "*",
    "readable.helped_too_far": "*", "readable.busy": "*", "readable.letters": "*", "public.visits": [],
    "readable.totals": "*",
}
COLUMN, RELATION = "restricted_column", "restricted_relation"


@pytest.fixture(scope="module")
def role(clinic, annex):
    return clinic.role(readable=LISTED, queries_per_minute=None)


@pytest.mark.parametrize("sql, expected", [
    ('SELECT id, name, "Home Town" FROM members', OK),
    ("SELECT passport FROM members", COLUMN),
    ("SELECT id FROM members ORDER BY age", COLUMN),
    ("SELECT to_json(m) FROM members m", COLUMN),
    ("COPY members TO STDOUT", COLUMN),
    ("SELECT ssn FROM members", COLUMN),
    ("SELECT count(*) FROM visits", OK),
    ("SELECT id FROM visits", COLUMN),
    ("SELECT count(*) FROM ledger", RELATION),
    ("SELECT id FROM members WHERE EXISTS (TABLE ledger)", RELATION),
    ("TABLE tickets", RELATION),
    ("SELECT sum(amount) FROM fees", OK),
    ("SELECT amount FROM fees_oldest", RELATION),
    ("SELECT digits, lines FROM summary", OK),
    ("WITH s AS MATERIALIZED (TABLE summary) SELECT id FROM s", OK),
    ("SELECT number FROM summary", COLUMN),
    ("SELECT ssn FROM summary", COLUMN),
    ("TABLE over_summary", OK),
    ("SELECT * FROM names()", OK),
    ("SELECT * FROM passports()", COLUMN),
    ("SELECT entries(1)", RELATION),
    ("SELECT * FROM entry_rows()", RELATION),
    ("TABLE helped", OK),
    ("SELECT wrapped(2) FROM helped", RELATION),
    ("SELECT entries, entries_of_sum(2) FROM helped GROUP BY 1", RELATION),
    ("TABLE totals", OK),
    ("SELECT *, by_cast(2) FROM totals", RELATION),
    ("TABLE helped_too_far", COLUMN),
    ("TABLE letters", OK),
    ("SELECT entries(2) FROM letters", RELATION),
    ("SELECT count(*) FROM information_schema.columns, pg_namespace WHERE table_name = 'ledger'", OK),
])
def test_only_what_is_listed_may_be_named(clinic, role, sql, expected):
    with clinic.connect(role) as guarded:
        assert outcome(guarded, sql) == expected
        answer = value(guarded, "SELECT copilot_guard.check_query(%s)", [sql])
    assert [violation["rule"] for violation in answer["violations"]][:1] == ([] if expected == OK else [expected])


def test_views_and_policies_give_their_usual_rows(clinic, role, app):
    with clinic.connect(role) as guarded:
        for sql in ("TABLE helped", "TABLE letters", "TABLE over_summary"):
            assert rows(guarded, sql) == rows(app, sql) != []
        assert "select only id, name" in message(guarded, "TABLE members")


@pytest.mark.parametrize("call", ["entries(1)", "folds()"])
def test_a_plan_that_a_view_has_left_in_a_function_does_not_serve_the_role(clinic, role, call):
    with clinic.connect(role) as guarded:
        assert last_outcome(guarded, *["TABLE helped"] * 7, f"SELECT {call}") == RELATION
        assert outcome(guarded, "TABLE helped") == OK


def test_a_views_helper_is_not_refused_by_a_parallel_worker(clinic, role):
    eager = "-c parallel_setup_cost=0 -c min_parallel_table_scan_size=0 -c parallel_leader_participation=off"
    with clinic.connect(role, options=eager) as guarded:
        assert value(guarded, "SELECT sum(entries) FROM busy") == 1
        assert "Gather" in str(rows(guarded, "EXPLAIN SELECT count(*) FROM visits"))


def test_catalogs_give_no_values_of_what_is_closed(clinic, role):
    statistics = "SELECT most_common_vals FROM pg_stats WHERE schemaname = 'readable' AND attname = "
    with clinic.connect(role) as guarded:
        assert outcome(guarded, statistics + "'name'") == OK
        assert outcome(guarded, statistics + "'passport'") == outcome(guarded, statistics + "'memo'") == COLUMN
        assert value(guarded, "SELECT last_value FROM pg_sequences WHERE sequencename = 'tickets'") is None


@pytest.mark.parametrize("readable, sql, expected", [
    ({}, "SELECT id FROM members", RELATION),
    ({"readable.*": "*"}, "SELECT member_id FROM ledger", OK),
    ({"readable.*": "*"}, "SELECT id FROM visits", RELATION),
    ({"readable.*": "*", "readable.ledger": ["member_id"]}, "SELECT memo FROM ledger", COLUMN),
    ({"readable.*": ["id"], "readable.fees": ["amount"]}, "SELECT amount FROM fees", OK),
    ({"readable.*": "*", "readable.fees": ["amount"]}, "SELECT card FROM fees_oldest", COLUMN),
    ({"readable.*": "*", "readable.fees": ["amount"]}, "SELECT amount FROM fees_oldest", OK),
    ({"readable.fees": ["amount"], "readable.fees_old": ["id"]}, "SELECT id FROM fees_old", OK),
    ({"Readable.Members": ["id", "name"], '"readable"."members"': ["id"]}, "SELECT name FROM members", COLUMN),
    ({'readable."Members"': "*"}, "SELECT id FROM members", RELATION),
    ({"readable.members": ['"NAME"']}, "SELECT name FROM members", COLUMN),
    ({"public.roster": ["id"]}, "SELECT identified FROM roster", COLUMN),
    ({"public.*": "*"}, "TABLE door_codes", RELATION),
])
def test_the_most_specific_entry_wins(clinic, annex, readable, sql, expected):
    with clinic.guarded(readable=readable) as guarded:
        assert outcome(guarded, sql) == expected


def test_an_unlisted_column_is_a_restricted_one_without_a_class(clinic, annex):
    readable = {"readable.members": ["id", "name"], "readable.summary": ["id"]}
    with clinic.guarded(readable=readable, on_restricted="hide", classes={"identity": "open"}) as guarded:
        assert rows(guarded, "TABLE members") == [(1, "Member", *["[restricted]"] * 3, None)]
        assert rows(guarded, "TABLE summary") == [(1, None, "[restricted]", None, None, None)]
        assert outcome(guarded, "SELECT id FROM members WHERE passport LIKE 'x%'") == COLUMN


def test_it_goes_by_name_through_migrations_and_cached_plans(clinic, annex):
    clinic.sql("CREATE TABLE feed AS SELECT 1 AS id, 'plain' AS note")
    with clinic.guarded(readable={"readable.feed": ["id", "note"]}) as guarded:
        guarded.execute("PREPARE whole AS SELECT f::text FROM feed f")
        assert outcome(guarded, "EXECUTE whole") == OK
        clinic.sql("ALTER TABLE feed ADD added text DEFAULT 'xyzzy'")
        assert outcome(guarded, "EXECUTE whole") == COLUMN
        clinic.sql("ALTER TABLE feed RENAME TO feed_backup; CREATE TABLE feed AS SELECT id, note FROM feed_backup")
        assert outcome(guarded, "EXECUTE whole") == OK
        assert outcome(guarded, "SELECT id FROM feed_backup") == RELATION


def test_a_parent_that_takes_a_listed_name_binds_its_partitions_at_once(clinic, annex):
    clinic.sql("CREATE TABLE staged (id int, card text) PARTITION BY LIST (id);"
               "CREATE TABLE staged_all PARTITION OF staged DEFAULT")
    with clinic.guarded(readable={"readable.*": "*", "readable.cards": ["id"]}) as guarded:
        assert last_outcome(guarded, "PREPARE part AS SELECT card FROM staged_all", "EXECUTE part") == OK
        clinic.sql("ALTER TABLE staged RENAME TO cards")
        assert outcome(guarded, "EXECUTE part") == outcome(guarded, "SELECT card FROM staged_all") == COLUMN


def test_guard_role_replaces_the_list_whole_and_null_lifts_it(clinic, annex):
    role = clinic.role(readable={"readable.members": "*"})
    with clinic.connect(role) as guarded:
        clinic.guard(role, readable={"readable.ledger": "*"})
        assert outcome(guarded, "SELECT id FROM members") == RELATION
        clinic.guard(role, readable=None)
        assert outcome(guarded, "SELECT id FROM members") == OK


def test_the_prompt_holds_only_what_is_listed(clinic, role):
    prompt = clinic.sql("SELECT copilot_guard.schema_prompt(%s)", [role])[0][0]
    assert "Home Town" in prompt and "digits" in prompt
    assert not [word for word in ("passport", "ledger", "card", "fees_old", "patients") if word in prompt]
