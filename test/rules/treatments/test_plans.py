"""The planner knows how many tokens there are, and no index gives them in the order of the values."""

import pytest

from rules.clinic import value


@pytest.fixture(scope="module", autouse=True)
def callers(bank):
    bank.sql("""
        CREATE TABLE callers AS SELECT n AS id, 'xyzzy-' || 9000 - n AS email FROM generate_series(1, 5000) n;
        CREATE INDEX ON callers (email, id);
        CREATE INDEX ON callers USING brin ((id + 1));
        CREATE VIEW caller_ids AS SELECT id FROM callers;
        GRANT SELECT ON callers, caller_ids TO staff;
        SELECT copilot_guard.restrict_column('callers', 'email', class => 'contact')""")
    bank.sql("VACUUM ANALYZE callers")
    yield
    bank.sql("DROP TABLE callers CASCADE")


def test_a_join_of_tokens_is_estimated_as_one_of_their_columns(masked):
    plan = value(masked, "EXPLAIN (FORMAT JSON) SELECT a.id FROM callers a JOIN callers b USING (email)")
    assert plan[0]["Plan"]["Plan Rows"] == 5000


def test_an_index_on_an_expression_keeps_its_own_statistics(masked):
    assert value(masked, "SELECT count(email) FROM callers WHERE id + 1 < 11") == 9


@pytest.mark.parametrize("query", ["SELECT id, email FROM callers LIMIT 3", "SELECT id FROM caller_ids LIMIT 3"])
def test_rows_come_in_the_order_of_the_table(bank, analyst, query):
    with bank.connect(analyst, options="-c enable_seqscan=off") as masked:
        assert [row[0] for row in masked.execute(query)] == [1, 2, 3]


@pytest.mark.parametrize("gathered, is_parallel", [("array_agg(email)", False), ("array_agg(c)", False),
                                                   ("count(email)", True)])
def test_workers_never_check_a_replacement_against_its_columns_type(bank, analyst, gathered, is_parallel):
    eager = "-c parallel_setup_cost=0 -c parallel_tuple_cost=0 -c min_parallel_table_scan_size=0"
    query = f"SELECT {gathered}::text FROM (SELECT id, email FROM clients) c"
    with bank.connect(analyst, options=eager) as masked:
        assert ("Gather" in str(value(masked, f"EXPLAIN (FORMAT JSON) {query}"))) == is_parallel
        assert "xyzzy" not in value(masked, query).lower()


def test_observing_takes_no_workers_away(bank):
    eager = "-c parallel_setup_cost=0 -c parallel_tuple_cost=0 -c min_parallel_table_scan_size=0"
    with bank.connect(bank.role(mode="observe", classes={"contact": "pseudonym"}), options=eager) as observed:
        assert "Gather" in str(value(observed, "EXPLAIN (FORMAT JSON) SELECT array_agg(email) FROM callers"))
