"""Catalog views that tools read: open where they describe open things."""

import pytest

from rules.clinic import OK, last_outcome, outcome, rows, value

pytestmark = pytest.mark.usefixtures("annex")

ANNEX = """
CREATE SEQUENCE tickets;
CREATE SEQUENCE badges;
SELECT setval('tickets', 12), setval('badges', 34);
SECURITY LABEL FOR copilot_guard ON SEQUENCE badges IS 'restricted';
CREATE TABLE cards AS SELECT id, ssn, ward FROM patients;
CREATE INDEX cards_upper ON cards (upper(ssn));
CREATE STATISTICS cards_together ON ssn, ward FROM cards;
CREATE STATISTICS cards_lower ON (lower(ssn)) FROM cards;
CREATE TABLE split (LIKE cards) PARTITION BY RANGE (id);
CREATE TABLE split_rest PARTITION OF split DEFAULT;
INSERT INTO split TABLE cards;
CREATE MATERIALIZED VIEW kept AS SELECT ssn AS code FROM cards;
CREATE TABLE closed AS SELECT ssn AS code FROM cards;
SECURITY LABEL FOR copilot_guard ON TABLE closed IS 'restricted';
ANALYZE cards, split, kept, closed;
SELECT copilot_guard.restrict_column('cards', 'ssn'), copilot_guard.restrict_column('split_rest', 'ssn');
CREATE VIEW bounds AS SELECT tablename, attname, histogram_bounds::text AS bounds FROM pg_stats;
CREATE MATERIALIZED VIEW stored_bounds AS SELECT * FROM bounds WHERE tablename = 'cards';
CREATE MATERIALIZED VIEW stored_sequences AS SELECT sequencename, last_value FROM pg_sequences;
CREATE FUNCTION bounds_of(name, name) RETURNS SETOF text STABLE LANGUAGE sql
    AS 'SELECT histogram_bounds::text FROM pg_stats WHERE tablename = $1 AND attname = $2';
"""
VALUES = "SELECT concat(most_common_vals, histogram_bounds) FROM pg_stats"


@pytest.mark.parametrize("sql", [
    f"{VALUES} WHERE tablename = 'cards' AND attname = 'ward'",
    f"{VALUES} WHERE tablename IN ('cards', 'split') AND attname IN ('id', 'ward') ORDER BY 1",
    "SELECT s::text FROM pg_stats s WHERE tablename = 'visits' ORDER BY attname",
    "SELECT attname FROM pg_stats WHERE tablename = 'cards' ORDER BY 1",
    "SELECT attname FROM pg_stats WHERE tablename = 'visits' AND most_common_freqs[1] > 0.3",
    "SELECT * FROM bounds_of('cards', 'id')", "SELECT bounds_of('cards', 'id')",
    "SELECT * FROM pg_sequences WHERE sequencename = 'tickets'",
])
def test_what_describes_open_things_reads_as_for_the_app(guarded, app, sql):
    assert rows(guarded, sql) == rows(app, sql) != []


@pytest.mark.parametrize("sql", [
    *(f"{VALUES} WHERE tablename = '{table}'"
      for table in ("cards", "cards_upper", "split", "split_rest", "kept", "closed")),
    "SELECT count(*) FROM pg_stats WHERE attname = 'ssn' AND histogram_bounds::text LIKE '%y-1%'",
    "SELECT count(*) FROM pg_stats WHERE attname = 'ssn' AND histogram_bounds::text LIKE '%no such%'",
    "SELECT attname FROM pg_stats WHERE tablename = 'cards' ORDER BY histogram_bounds::text",
    "SELECT to_jsonb(s) FROM pg_stats s WHERE tablename = 'cards'",
    "SELECT most_common_freqs FROM pg_stats WHERE tablename = 'cards'",
    "SELECT bounds FROM bounds WHERE tablename = 'cards'", "SELECT bounds FROM stored_bounds",
    "SELECT * FROM bounds_of('cards', 'ssn')", "SELECT bounds_of('cards', 'ssn')",
    "SELECT most_common_vals FROM pg_stats_ext", "SELECT histogram_bounds::text FROM pg_stats_ext_exprs",
    "SELECT stavalues1::text FROM pg_statistic",
])
def test_the_statistics_of_a_restricted_column_are_refused(guarded, sql):
    assert outcome(guarded, sql) in {"restricted_column", "restricted_relation"}


def test_a_prepared_look_up_is_judged_by_what_it_reaches(clinic, model):
    with clinic.connect(model, options="-c plan_cache_mode=force_generic_plan") as guarded:
        guarded.execute(f"PREPARE p(name) AS {VALUES} WHERE tablename = 'cards' AND attname = $1")
        assert [outcome(guarded, f"EXECUTE p('{name}')") for name in ("id", "ssn", "id")] == [
            OK, "restricted_column", OK]


def test_an_argument_of_execute_does_not_get_around_the_check(guarded):
    guarded.execute("PREPARE p(text) AS SELECT $1")
    assert outcome(guarded, "EXECUTE p(pg_sequence_last_value('badges'))") == "function_not_allowed"


def test_a_restricted_sequence_shows_no_value(guarded):
    assert value(guarded, "SELECT last_value FROM pg_sequences WHERE sequencename = 'badges'") is None
    assert value(guarded, "SELECT count(*) FROM pg_sequences WHERE last_value = 34") == 0
    assert value(guarded, "SELECT pg_sequence_last_value('badges')") is None
    assert outcome(guarded, "SELECT last_value FROM badges") == "restricted_relation"


def test_nor_does_a_stored_copy_of_it(guarded):
    assert outcome(guarded, "SELECT last_value FROM stored_sequences") == "restricted_column"


def test_the_app_gets_no_filtered_plan(app, model):
    app.execute("PREPARE p AS SELECT last_value FROM pg_sequences WHERE sequencename = 'badges'")
    for _ in range(2):
        with app.transaction():
            app.execute(f"SET LOCAL ROLE {model}")
            assert value(app, "EXECUTE p") is None
        assert value(app, "EXECUTE p") == 34


def test_locks_can_be_listed_but_not_the_text_of_queries(guarded):
    assert last_outcome(guarded, "TABLE pg_locks", "SELECT state FROM pg_locks JOIN pg_stat_activity USING (pid)") == OK
    assert outcome(guarded, "SELECT query FROM pg_locks JOIN pg_stat_activity USING (pid)") == "restricted_column"
