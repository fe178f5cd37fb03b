"""An output of a view that is not read has no effect, and one that equals a restricted column is restricted."""

import pytest

from rules.clinic import OK, message, outcome, rows, value

pytestmark = pytest.mark.usefixtures("annex")

ANNEX = """
CREATE TABLE drugs (code text, title text);
CREATE TABLE doses (id int, code text, codes text[], ward text);
INSERT INTO drugs VALUES ('a', 'aspirin'), ('b', 'bismuth');
INSERT INTO doses VALUES (1, 'b', '{b}', 'a');
SELECT copilot_guard.restrict_column('doses', 'code'), copilot_guard.restrict_column('doses', 'codes');
CREATE FUNCTION visit_count(int) RETURNS bigint STABLE LANGUAGE sql
    AS 'SELECT count(*) FROM public.visits WHERE patient_id = $1';
CREATE FUNCTION badge_of(int) RETURNS text STABLE LANGUAGE sql
    AS 'SELECT badge FROM public.roster_again WHERE n = $1';
CREATE MATERIALIZED VIEW summary AS SELECT id, visit_count(id) AS visits, badge_of(id) AS badge FROM patients;
"""
PIECES = "regexp_split_to_table(ssn, '')"


@pytest.fixture
def define(clinic):
    """Defines `v`, and `above`, which is a view of all of it."""
    def create(query, kind="VIEW"):
        clinic.sql(f"CREATE {kind} v AS {query}; CREATE VIEW above AS TABLE v")
        kinds.append(kind)

    kinds = []
    yield create
    for kind in kinds:
        clinic.sql(f"DROP {kind} v CASCADE")


@pytest.mark.parametrize("kind", ["VIEW", "MATERIALIZED VIEW"])
@pytest.mark.parametrize("query", [
    f"SELECT id, {PIECES} AS piece FROM patients",
    f"SELECT id FROM (SELECT id, upper({PIECES}) FROM patients) p",
    f"WITH p AS MATERIALIZED (SELECT id, {PIECES} FROM patients) SELECT id FROM p",
    f"SELECT id, name FROM patients UNION ALL SELECT id, {PIECES} FROM patients",
    f"SELECT id FROM patients, {PIECES} piece",
    f"SELECT id FROM patients LEFT JOIN LATERAL (SELECT {PIECES}) p ON true",
    "SELECT id, generate_series(1, length(tag)) FROM roster",
])
def test_rows_multiplied_by_a_restricted_value_are_not_counted(define, guarded, query, kind):
    define(query, kind)
    for sql in ("SELECT count(*) FROM v WHERE id = 1", "SELECT id FROM above"):
        assert outcome(guarded, sql) in {"restricted_relation", "restricted_column"}


def test_rows_multiplied_by_an_open_value_are_all_there(define, guarded):
    define("SELECT id, ssn, regexp_split_to_table(name, ' ') AS word FROM patients")
    assert value(guarded, "SELECT count(*) FROM above") == 80


@pytest.mark.parametrize("query", [
    "SELECT id, sum(ssn::int) OVER () AS n FROM patients",
    "SELECT id, lag(id) OVER (PARTITION BY ssn::int) AS n FROM patients",
    "SELECT id, sum(ssn::int) AS n FROM patients GROUP BY id",
    "SELECT id, ssn::int AS n FROM patients OFFSET 0",
    "SELECT id, ssn::int + random() AS n FROM patients",
    "WITH p AS MATERIALIZED (SELECT id, ssn::int AS n FROM patients) TABLE p",
    "SELECT id, ssn::int AS n FROM patients UNION ALL SELECT 1, 1 WHERE false",
])
def test_an_unread_output_cannot_fail(define, guarded, query):
    define(query)
    for sql in ("SELECT count(id) FROM v", "SELECT count(above.*) FROM above",
                "WITH c AS MATERIALIZED (SELECT id FROM v) SELECT count(*) FROM c"):
        assert value(guarded, sql) == 40
    assert outcome(guarded, "SELECT n FROM above") == "restricted_column"


@pytest.mark.parametrize("query", [
    "SELECT DISTINCT ward, length(ssn) FROM patients",
    "SELECT DISTINCT ON (ward) ward, upper(ssn) FROM patients ORDER BY ward, upper(ssn)",
    "SELECT ward, upper(ssn) FROM patients UNION SELECT ward, lower(ssn) FROM patients",
    "SELECT ward, upper(ssn) FROM patients EXCEPT SELECT ward, upper(ssn) FROM patients WHERE id < 9",
    "SELECT ward, length(ssn) FROM patients GROUP BY ROLLUP (1, 2)",
    "SELECT 'all' AS ward, max(upper(ssn)) FROM patients",
    "SELECT ward, upper(ssn) FROM patients ORDER BY 2 DESC LIMIT 3",
    "SELECT ward, n FROM (SELECT ward, rank() OVER (ORDER BY upper(ssn)) AS n FROM patients) p WHERE n < 4",
    "WITH RECURSIVE r AS (SELECT ward, ssn FROM patients UNION ALL SELECT ward, substr(ssn, 4) FROM r WHERE ssn <> '')"
    " TABLE r",
])
def test_leaving_out_an_output_never_changes_the_rows(define, guarded, app, query):
    define(query)
    sql = "SELECT ward, count(*) FROM above GROUP BY 1 ORDER BY 1"
    assert rows(guarded, sql) == rows(app, sql)


@pytest.mark.parametrize("source", [
    "doses s JOIN drugs d ON d.code = s.code",
    "doses s LEFT JOIN drugs d USING (code)",
    "doses s, drugs d WHERE lower(d.code) = s.code::varchar(9)",
    "doses s, drugs d WHERE NOT d.code <> s.code",
    "doses s, drugs d WHERE d.code IS NOT DISTINCT FROM s.code",
    "doses s, drugs d WHERE (d.code, 1) = (s.code, s.id)",
    "doses s, drugs d WHERE d.code = ANY (s.codes)",
    "doses s, drugs d WHERE d.code IN (s.code, s.ward)",
    "doses s, drugs e, drugs d WHERE e.code = s.code AND d.code = e.code",
    "doses s, LATERAL (SELECT code FROM drugs WHERE drugs.code = s.code) d",
    "doses s, drugs d WHERE EXISTS (SELECT FROM doses t WHERE t.id = s.id AND t.code = d.code)",
    "doses s, drugs d WHERE d.code IN (SELECT code FROM doses t WHERE t.id = s.id)",
    "doses s, drugs d WHERE d.code = (SELECT code FROM doses t WHERE t.id = s.id)",
    "doses s, drugs d WHERE CASE d.code WHEN s.code THEN true END",
    "doses s, drugs d WHERE nullif(d.code, s.code) IS NULL",
    "doses s, drugs d WHERE d.code ILIKE s.code",
    "doses s, drugs d WHERE s.codes @> ARRAY[d.code]",
    "doses s, drugs d WHERE texteq(d.code, s.code)",
])
def test_an_output_equal_to_a_restricted_column_is_restricted(define, guarded, source):
    define(f"SELECT s.id, d.code FROM {source}")
    assert outcome(guarded, "SELECT code FROM v") == outcome(guarded, "SELECT code FROM above") == "restricted_column"
    assert outcome(guarded, "SELECT id FROM above") == OK


@pytest.mark.parametrize("source", [
    "doses s JOIN drugs d ON d.code = s.ward",
    "doses s JOIN drugs d ON d.code = s.ward AND s.code IS NOT NULL",
    "doses s JOIN drugs e USING (code) JOIN drugs d ON d.code = s.ward",
])
def test_an_output_equal_to_an_open_column_is_open(define, guarded, source):
    define(f"SELECT s.id, d.code FROM {source}")
    assert value(guarded, "SELECT code FROM above") == "a"


def test_whole_rows_can_be_counted_but_not_compared(guarded):
    assert value(guarded, "SELECT count(p.*) FROM visits v LEFT JOIN patients p ON p.id = v.id") == 40
    assert value(guarded, "SELECT count(r.*) FROM visits v LEFT JOIN roster r ON r.id = v.id") == 40
    for use in ("count(DISTINCT p.*)", "count(p.*::text)", "count(*) FILTER (WHERE p.* IS NOT NULL)"):
        assert outcome(guarded, f"SELECT {use} FROM patients p") == "restricted_column"


def test_a_stored_column_is_as_open_as_the_tables_that_its_function_reads(guarded):
    assert value(guarded, "SELECT visits FROM summary WHERE id = 1") == 75
    assert outcome(guarded, "SELECT badge FROM summary") == "restricted_column"


def test_one_refusal_names_every_restricted_column(guarded):
    refusal = message(guarded, "SELECT ssn FROM patients, claims WHERE iban > '' ORDER BY (SELECT phone FROM donors)")
    assert all(name in refusal for name in ("ssn", "iban", "phone"))
