"""The cost gate, time, memory and rates."""

import re
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.cluster import wait_until
from rules.clinic import OK, last_outcome, message, notices_of, outcome, value

ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n"
PARALLEL = "-c parallel_setup_cost=0 -c parallel_tuple_cost=0 -c min_parallel_table_scan_size=0"
PLAN_SHAPES = [
    "", PARALLEL, "-c enable_hashjoin=off -c enable_mergejoin=off", "-c enable_hashjoin=off -c enable_nestloop=off",
    "-c enable_hashjoin=off -c enable_mergejoin=off -c enable_material=off -c enable_memoize=off -c enable_seqscan=off",
    PARALLEL + " -c enable_hashjoin=off -c enable_mergejoin=off -c enable_material=off",
]


@pytest.mark.parametrize("options", PLAN_SHAPES)
def test_the_estimate_does_not_depend_on_the_plan(clinic, model, options):
    with clinic.connect(model, options=options) as guarded:
        refusal = message(guarded, "SELECT count(*) FROM visits a JOIN visits b USING (kind)")
        assert int(re.search(r"estimated (\d+) rows", refusal)[1]) == pytest.approx(3_000_000, rel=0.05)
        assert outcome(guarded, "SELECT count(*) FROM visits v JOIN patients p ON p.id = v.patient_id") == OK


def test_a_refusal_names_the_tables_that_lack_a_condition(guarded):
    refusal = message(guarded, "SELECT count(*) FROM pulses p, visits v WHERE v.minutes > 1")
    assert re.search(r'no join condition between "(pulses" and "visits|visits" and "pulses)"', refusal)


def test_large_but_sound_queries_run(clinic):
    with clinic.guarded(max_estimated_rows=100000, notice_estimated_rows=None) as guarded:
        assert outcome(guarded, "TABLE pulses") == "query_too_expensive"
        for sql in ("TABLE pulses LIMIT 3", "SELECT avg(beats) FROM pulses", "EXPLAIN SELECT 1 FROM pulses, visits",
                    "SELECT count(*) FROM visits, jsonb_each(jsonb_build_object(id, 1))"):
            assert outcome(guarded, sql) == OK, sql
        assert outcome(guarded, "EXPLAIN ANALYZE SELECT 1 FROM pulses, visits") == "query_too_expensive"


DAY = "date_trunc('day', to_timestamp(id))"
DAYS = f"SELECT {DAY} AS day, count(*) AS n FROM pulses GROUP BY 1"
RANKED = "SELECT *, rank() OVER (PARTITION BY beats ORDER BY id) FROM pulses"
WEEK = "generate_series(date '1970-01-01', date '1970-01-07', interval '1 day')"


@pytest.mark.parametrize("options", [
    "", PARALLEL, "-c enable_hashagg=off -c enable_hashjoin=off", PARALLEL + " -c enable_sort=off"])
@pytest.mark.parametrize("honest, careless", [
    (DAYS, "SELECT id, count(*) FROM pulses GROUP BY 1"),
    (f"SELECT DISTINCT {DAY} FROM pulses", "SELECT DISTINCT id FROM pulses"),
    (f"SELECT {DAY} FROM pulses GROUP BY 1", "SELECT id, 'all' FROM pulses GROUP BY 1, 2"),
    (f"SELECT {DAY}, beats, count(*) FROM pulses GROUP BY CUBE (1, 2)", "SELECT id FROM pulses GROUP BY ROLLUP (1)"),
    (f"WITH p AS MATERIALIZED (SELECT {DAY} AS day FROM pulses) SELECT day, count(*) FROM p GROUP BY 1",
     f"WITH p AS MATERIALIZED (SELECT {DAY} AS day FROM pulses) TABLE p"),
    (f"SELECT day, n - lag(n) OVER (ORDER BY day) FROM ({DAYS}) d",
     f"SELECT id FROM pulses JOIN ({DAYS}) d ON day = {DAY} UNION ALL SELECT id FROM pulses"),
    (f"WITH d AS ({DAYS}) SELECT a.day, sum(b.n) FROM d a JOIN d b ON b.day <= a.day GROUP BY 1",
     f"SELECT count(*) FROM pulses, ({DAYS}) d"),
    (f"SELECT id FROM ({RANKED}) r WHERE rank <= 2", f"SELECT id FROM ({RANKED}) r WHERE beats > 0"),
    (f"WITH r AS MATERIALIZED ({RANKED}) SELECT id FROM r WHERE rank < 3", RANKED),
    ("SELECT id FROM pulses GROUP BY id HAVING count(*) <> 1", "SELECT id FROM pulses GROUP BY id HAVING id <> 1"),
    ("SELECT count(*) FROM pulses a JOIN pulses b ON a.id::text = b.id::text",
     "SELECT count(*) FROM pulses a JOIN pulses b ON a.beats = b.beats"),
    ("SELECT count(*) FROM pulses a JOIN pulses b ON a.id::numeric = b.id::bigint",
     "SELECT count(*) FROM pulses a JOIN pulses b ON (a.id % 2)::text = (b.id % 2)::text"),
    ("SELECT count(*) FROM pulses a JOIN pulses b ON a.id::varchar(9) = b.id::text",
     "SELECT count(*) FROM pulses a JOIN pulses b ON a.beats::text = b.beats::varchar(9)"),
    ("SELECT count(*) FROM pulses a JOIN pulses b ON a.id::float8::text = b.id::text",
     "SELECT count(*) FROM pulses a JOIN pulses b ON (a.id > 9)::int::numeric = (b.id > 9)::int"),
    ("SELECT count(*) FROM pulses a JOIN pulses b ON lower('P' || a.id) = lower('p' || b.id)",
     "SELECT count(*) FROM pulses a JOIN pulses b ON a.id % 2 = b.id % 2"),
    (f"SELECT d, count(*) FROM {WEEK} d JOIN visits ON to_timestamp(id) <= d GROUP BY 1",
     "SELECT d, count(*) FROM generate_series(1, 1000) d JOIN visits ON id <= d GROUP BY 1"),
    (f"SELECT d, count(*) FROM (SELECT {WEEK}::date AS d) c, visits GROUP BY 1",
     f"SELECT count(*) FROM {WEEK} d, visits, patients"),
])
def test_the_planners_high_guesses_refuse_nothing(clinic, options, honest, careless):
    with clinic.connect(clinic.role(max_estimated_rows=35000), options=options) as guarded:
        assert outcome(guarded, honest) == OK
        assert outcome(guarded, careless) == "query_too_expensive"


def test_a_tiny_table_that_was_never_analysed_multiplies_nothing(clinic, guarded):
    clinic.sql("CREATE TABLE fee AS SELECT 2 AS rate; CREATE TABLE fees AS SELECT generate_series(1, 900) AS rate")
    wait_until(lambda: clinic.sql("SELECT pg_stat_get_live_tuples('fee'::regclass)") == [(1,)])
    assert outcome(guarded, "SELECT sum(minutes * rate) FROM visits, fee") == OK
    assert outcome(guarded, "SELECT minutes * rate FROM visits, fee WHERE id <= 900") == OK
    assert outcome(guarded, "SELECT sum(minutes * rate) FROM visits, fees") == "query_too_expensive"


def test_joins_of_tables_that_were_never_analysed_run_if_they_have_conditions(clinic, guarded):
    clinic.sql("CREATE TABLE beds AS SELECT generate_series(1, 40) AS id")
    joined = "FROM beds a JOIN beds b USING (id) JOIN beds c USING (id) JOIN beds d USING (id)"
    assert value(guarded, f"SELECT count(*) {joined}") == 40
    assert outcome(guarded, f"SELECT id {joined}") == OK
    assert outcome(guarded, "SELECT count(*) FROM beds, pulses") == "query_too_expensive"


def test_cached_plans_are_gated_with_the_limit_they_are_given(clinic):
    role = clinic.role(max_estimated_rows=5000)
    with clinic.connect(role, options="-c plan_cache_mode=force_generic_plan") as guarded:
        assert last_outcome(guarded, "PREPARE p(int) AS TABLE pulses LIMIT $1", "EXECUTE p(3)") == OK
        assert outcome(guarded, "EXECUTE p(9000)") == outcome(guarded, "EXECUTE p(NULL)") == "query_too_expensive"


def test_the_notice_the_debug_line_and_max_cost(clinic):
    with clinic.guarded(notice_estimated_rows=100, max_cost=500) as guarded:
        notices = notices_of(guarded)
        assert outcome(guarded, "TABLE visits LIMIT 100") == OK and notices == []
        assert outcome(guarded, "TABLE visits LIMIT 101") == OK
        assert notices[0][0] == "NOTICE" and notices[0][1].startswith("copilot_guard[query_too_expensive]: ")
        assert outcome(guarded, "SELECT avg(beats) FROM pulses") == "query_too_expensive"
        assert last_outcome(guarded, "SET client_min_messages = debug1", "TABLE visits LIMIT 7") == OK
        assert "estimated 7 rows" in notices[-1][1]
        assert clinic.actions(guarded.info.user) == [
            ("noticed", "query_too_expensive"), ("refused", "query_too_expensive")]


@pytest.mark.parametrize("steps", [
    [ENDLESS],
    ["SET statement_timeout = 0", "RESET ALL", ENDLESS],
    [f"DECLARE c CURSOR WITH HOLD FOR {ENDLESS}"],
    ["SELECT pg_sleep(60)"],
])
def test_the_time_limit(clinic, steps):
    with clinic.guarded(max_runtime_ms=400, allow_functions=["pg_sleep"]) as guarded:
        assert last_outcome(guarded, *steps) == outcome(guarded, ENDLESS, binary=True) == "timeout"
        assert clinic.actions(guarded.info.user) == [("refused", "timeout")] * 2
        time.sleep(0.9)
        assert outcome(guarded, "SELECT 1") == OK


def test_the_time_limit_covers_lock_waits_from_the_first_statement_on(clinic):
    with clinic.connect("postgres") as admin, clinic.guarded(max_runtime_ms=300) as guarded:
        admin.execute("BEGIN; LOCK vendors")
        assert outcome(guarded, "TABLE vendors") == "timeout"


def test_time_adds_up_over_the_fetches_of_a_cursor(clinic):
    with clinic.guarded(max_runtime_ms=500, allow_functions=["pg_sleep"]) as guarded:
        guarded.execute("BEGIN; DECLARE c CURSOR FOR SELECT pg_sleep(0.2) FROM visits")
        assert "timeout" in [outcome(guarded, "FETCH c") for _ in range(3)]


def test_the_clients_own_timeout_is_no_refusal(guarded):
    assert last_outcome(guarded, "SET statement_timeout = 50", ENDLESS) == "57014"


@pytest.mark.fills_memory
@pytest.mark.parametrize("enter", ["SET LOCAL ROLE {}", "SELECT set_config('role', '{}', true)"])
def test_the_limits_begin_and_end_with_a_local_role(clinic, app, enter):
    role = clinic.role(max_runtime_ms=600, max_memory_mb=16)
    assert last_outcome(app, "BEGIN", enter.format(role), nested_between(12)) in {"memory_limit", "timeout"}
    app.execute("ROLLBACK")
    assert outcome(app, "SELECT pg_sleep(0.9), length(repeat('x', 40000000))") == OK


def nested_between(depth):
    return "SELECT " + "(" * depth + "true" + " BETWEEN SYMMETRIC true AND false)" * depth


SMALL_ALLOCATIONS = {
    "many values": "SELECT cardinality(array_agg(repeat('x', 1000) || id)) FROM pulses",
    "while parsing": nested_between(12),
    "in a regular expression": "SELECT 'a' ~ repeat('(a*|b*){1,250}', 200)",
    "in libxml": "SELECT xpath_exists('//b', ('<r>' || repeat('<a>x</a>', 900000) || '</r>')::xml)",
}


@pytest.mark.parametrize("sql", [
    pytest.param("SELECT length(repeat('x', 200000000))", id="one value"),
    *(pytest.param(sql, id=name, marks=pytest.mark.fills_memory) for name, sql in SMALL_ALLOCATIONS.items()),
])
def test_the_memory_limit(clinic, sql):
    with clinic.guarded(max_memory_mb=48) as guarded:
        assert outcome(guarded, sql) == outcome(guarded, sql, binary=True) == "memory_limit"
        assert outcome(guarded, "SELECT 'a' ~ '('") == "2201B"
        assert value(guarded, "SELECT length(repeat('x', 8000000))") == 8000000
        assert clinic.actions(guarded.info.user) == [("refused", "memory_limit")] * 2


def test_parallel_workers_have_the_memory_limit_too(clinic):
    sql = "SELECT max(length(repeat('x', 90000000 + id))) FROM pulses WHERE id < 3"
    options = PARALLEL + " -c parallel_leader_participation=off"
    with clinic.connect(clinic.role(max_memory_mb=48), options=options) as guarded:
        assert outcome(guarded, sql) == "memory_limit"
        assert clinic.actions(guarded.info.user) == [("refused", "memory_limit")]


def test_jit_is_off(clinic, model):
    with clinic.connect(model, options="-c jit=on -c jit_above_cost=0") as guarded:
        assert "JIT" not in value(guarded, "EXPLAIN (ANALYZE, FORMAT JSON) SELECT sum(minutes) FROM visits")[0]


def test_the_temporary_file_limit(clinic):
    spills = "SELECT count(*) FROM generate_series(1, 800000)"
    for megabytes, expected in ((2, "memory_limit"), (200, OK)):
        with clinic.guarded(max_temp_mb=megabytes) as guarded:
            assert outcome(guarded, spills) == expected


def test_the_length_limit(guarded):
    assert outcome(guarded, "SELECT 1 --".ljust(1024 * 1024, "x")) == OK
    for start in ("SELECT 1 --", "not SQL "):
        assert outcome(guarded, start.ljust(1024 * 1024 + 1, "x")) == "query_too_long"


@pytest.mark.parametrize("sql", [
    "SELECT " + "+".join(["1"] * 200000),
    " UNION ALL ".join(["SELECT name FROM patients"] * 20000),
    "WITH c0 AS (SELECT * FROM patients)" + "".join(f", c{n + 1} AS (TABLE c{n})" for n in range(9000))
    + " SELECT ssn FROM c9000",
    "SELECT " + "(SELECT " * 3000 + "1" + ")" * 3000,
], ids=["sum", "union", "ctes", "subqueries"])
def test_a_very_deep_query_leaves_the_session_working(clinic, sql):
    with clinic.guarded(max_runtime_ms=3000) as guarded:
        assert outcome(guarded, sql) in {OK, "54001", "42601", "timeout", "memory_limit", "restricted_column"}
        assert outcome(guarded, "SELECT 1") == OK


def test_a_rate_limit_admits_exactly_its_budget_across_connections(clinic):
    """rows_per_hour refills slowly enough for the count to be exact; queries_per_minute is given its refill."""
    def admitted(role):
        def ask(_):
            with clinic.connect(role) as guarded:
                return [outcome(guarded, "TABLE vendors") for _ in range(10)].count(OK)
        with ThreadPoolExecutor(8) as pool:
            return sum(pool.map(ask, range(8)))

    assert admitted(clinic.role(rows_per_hour=25)) == 25
    role, started = clinic.role(queries_per_minute=5), time.monotonic()
    assert 5 <= admitted(role) <= 5 + (time.monotonic() - started) // 12


def test_bookkeeping_and_catalogs_do_not_use_the_query_budget(clinic):
    with clinic.guarded(queries_per_minute=1) as guarded:
        assert outcome(guarded, "TABLE vendors") == OK
        assert outcome(guarded, "SELECT count(*) FROM generate_series(1, 9)") == "rate_limit"
        for sql in ("BEGIN", "SELECT 1", "SHOW jit", "ROLLBACK", "SELECT pg_advisory_unlock_all()") * 10:
            assert outcome(guarded, sql) == OK
        catalog = [outcome(guarded, "SELECT count(*) FROM pg_am") for _ in range(40)]
        assert catalog[:20] == [OK] * 20 and "rate_limit" in catalog


def test_the_message_says_when_to_retry(clinic):
    with clinic.guarded(queries_per_minute=1) as guarded:
        guarded.execute("TABLE vendors")
        assert 0 < int(re.search(r"retry in (\d+) ms", message(guarded, "TABLE vendors"))[1]) <= 60000


def test_end_users_have_their_own_budgets_within_the_roles(clinic):
    role = clinic.role(queries_per_minute=1, role_queries_per_minute=2)

    def ask(end_user):
        with clinic.connect(role, options=f"-c copilot_guard.end_user={end_user}") as guarded:
            return outcome(guarded, "TABLE vendors")

    assert [ask(user) for user in "aabc"] == [OK, "rate_limit", OK, "rate_limit"]
    assert [(event["end_user"], event["object"]) for event in clinic.events(role)] == [
        ("a", "queries_per_minute"), ("c", "role_queries_per_minute")]


def test_the_row_budget_stops_paging(clinic):
    with clinic.guarded(rows_per_hour=150) as guarded:
        assert outcome(guarded, "TABLE visits LIMIT 100") == outcome(guarded, "SELECT 1 FROM pg_proc") == OK
        assert outcome(guarded, "TABLE visits OFFSET 100 LIMIT 100") == "row_budget"


def test_admit(clinic):
    role = clinic.role(questions_per_minute=1, llm_calls_per_minute=2, queries_per_minute=0)

    def admit(end_user, kind):
        with clinic.connect(role, options=f"-c copilot_guard.end_user={end_user}") as guarded:
            admitted, wait = guarded.execute("SELECT * FROM copilot_guard.admit(%s)", [kind]).fetchone()
            assert (wait == 0) == admitted and wait <= 60000
            return admitted

    assert [admit(user, "question") for user in "aab"] == [True, False, True]
    assert [admit(user, "llm_call") for user in "abc"] == [True, True, False]
    assert [event["object"] for event in clinic.events(role)] == ["questions_per_minute", "llm_calls_per_minute"]
    with clinic.connect(role) as guarded:
        assert "'question' or 'llm_call'" in message(guarded, "SELECT copilot_guard.admit('answer')")
