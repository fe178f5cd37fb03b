"""The row cap, the byte limit and canaries."""

import asyncio

import asyncpg
import psycopg
import pytest

from rules.clinic import OK, last_outcome, notices_of, outcome, value

PARALLEL = "-c parallel_setup_cost=0 -c parallel_tuple_cost=0 -c min_parallel_table_scan_size=0"


@pytest.mark.parametrize("steps", [
    ["SELECT id FROM visits LIMIT {}"],
    ["SELECT id FROM (SELECT id FROM visits LIMIT {}) s ORDER BY -id"],
    ["PREPARE p AS SELECT generate_series(1, {})", "EXECUTE p"],
    ["BEGIN", "DECLARE c CURSOR FOR SELECT id FROM visits LIMIT {}", "FETCH 6 c", "FETCH 6 c"],
    ["DECLARE c CURSOR WITH HOLD FOR SELECT id FROM visits LIMIT {}", "FETCH 6 c", "FETCH ALL c"],
])
@pytest.mark.parametrize("size", [10, 11])
def test_the_cap_counts_a_whole_result_in_both_modes(clinic, steps, size):
    steps = [step.format(size) for step in steps]
    with clinic.guarded(max_rows=10) as guarded:
        assert last_outcome(guarded, *steps) == (OK if size == 10 else "row_cap")
    with clinic.guarded(max_rows=10, on_row_cap="truncate") as guarded:
        notices = notices_of(guarded)
        guarded.execute("SET client_min_messages = error")
        cursors = [guarded.execute(step) for step in steps]
        assert sum(len(cursor.fetchall()) for cursor in cursors if cursor.description) == 10
        assert [(level, text[:22]) for level, text in notices] == [("WARNING", "copilot_guard[row_cap]")] * (size - 10)
        assert clinic.actions(guarded.info.user) == [("truncated", "row_cap")] * (size - 10)


def test_scrolling_back_counts_too(clinic):
    with clinic.guarded(max_rows=10) as guarded:
        steps = ["BEGIN", "DECLARE c SCROLL CURSOR FOR SELECT id FROM visits", "MOVE 2000 c", "FETCH 8 c"]
        assert last_outcome(guarded, *steps) == OK
        assert outcome(guarded, "FETCH BACKWARD 3 c") == "row_cap"


def test_a_suspended_portal_is_counted_over_all_its_steps(clinic):
    async def read(url, skip, rows):
        connection = await asyncpg.connect(url)
        try:
            async with connection.transaction():
                cursor = await connection.cursor("SELECT id FROM visits ORDER BY minutes, id")
                await cursor.forward(skip)
                return sum([len(await cursor.fetch(4)) for _ in range(rows // 4)])
        finally:
            await connection.close()

    url = clinic.cluster.url(clinic.role(max_rows=12))
    assert asyncio.run(read(url, 100, 12)) == 12
    with pytest.raises(asyncpg.ProgramLimitExceededError, match="row_cap"):
        asyncio.run(read(url, 1, 16))
    assert asyncio.run(read(clinic.cluster.url(clinic.role(max_rows=10, on_row_cap="truncate")), 1, 40)) == 10


@pytest.mark.parametrize("options", ["", PARALLEL])
def test_a_capped_sort_keeps_only_the_top_rows(clinic, options):
    """With no room for temporary files, only a top-N sort can finish."""
    role = clinic.role(max_rows=5, on_row_cap="truncate", max_temp_mb=0)
    with clinic.connect(role, options=options + " -c work_mem=64kB") as guarded:
        assert guarded.execute("SELECT id FROM pulses ORDER BY id DESC").fetchall() == [(120000 - n,) for n in range(5)]
        assert outcome(guarded, "SELECT sum(id) FROM (SELECT id FROM pulses ORDER BY -id OFFSET 0) s") == "memory_limit"


def test_parallel_workers_neither_cap_nor_count(clinic):
    with clinic.connect(clinic.role(max_rows=1, queries_per_minute=2), options=PARALLEL) as guarded:
        assert value(guarded, "SELECT count(*) FROM (SELECT DISTINCT id FROM pulses) s") == 120000
        plan = value(guarded, "EXPLAIN (ANALYZE, FORMAT JSON) SELECT sum(beats) FROM pulses")
        assert plan[0]["Plan"]["Plans"][0]["Workers Launched"] > 0


def test_catalog_queries_have_a_ceiling_of_their_own(guarded):
    assert outcome(guarded, "SELECT attname FROM pg_attribute") == OK
    assert outcome(guarded, "SELECT 1 FROM pg_attribute, generate_series(1, 200)") == "row_cap"
    assert outcome(guarded, "SELECT vetted() FROM pg_attribute") == "row_cap"


@pytest.mark.parametrize("steps", [
    ["SELECT repeat('x', {}) FROM patients LIMIT 4"],
    ["PREPARE p AS SELECT repeat('x', {}) FROM patients LIMIT 4", "EXECUTE p"],
    ["DECLARE c CURSOR WITH HOLD FOR SELECT repeat('x', {}) FROM patients", "FETCH 2 c", "FETCH 2 c"],
])
@pytest.mark.parametrize("width, expected", [(2400, OK), (2600, "result_too_large")])
def test_the_byte_limit(clinic, steps, width, expected):
    with clinic.guarded(max_result_bytes=10000) as guarded:
        assert last_outcome(guarded, *(step.format(width) for step in steps)) == expected
        assert outcome(guarded, "SELECT 1") == OK


def test_bytes_are_counted_as_sent_not_as_stored(clinic):
    with clinic.guarded(max_result_bytes=10000) as guarded:
        assert outcome(guarded, "SELECT 1e20000") == "result_too_large"


def test_errors_and_notices_cannot_carry_a_table(guarded):
    with pytest.raises(psycopg.errors.InvalidTextRepresentation) as caught:
        guarded.execute("SELECT string_agg('é' || id, ',')::int FROM visits")
    assert 900 < len(caught.value.diag.message_primary.encode()) <= 1024
    notices = notices_of(guarded)
    guarded.execute("SELECT count(to_regtype(repeat('a', 900) || id)) FROM visits")
    assert 0 < sum(len(text) for _, text in notices) <= 16 * 1024


@pytest.fixture
def canary(clinic):
    clinic.sql("CREATE TABLE IF NOT EXISTS copies AS SELECT 'to: Zoë.Tripwire@example.test' AS line")
    clinic.sql("SELECT copilot_guard.add_canary('zoë.tripwire@example.test')")
    yield
    assert clinic.sql("SELECT copilot_guard.remove_canary('ZOË TRIPWIRE EXAMPLE TEST')") == [(True,)]


@pytest.mark.parametrize("expression", [
    "line", "replace(line, '.', ' - ')", "replace(upper(line), 'ë', 'Ë')", "reverse(line)", "ARRAY[line]", "copies",
    "jsonb_build_object(line, 1)", "to_json(replace(line, '.', E'\\n'))", "convert_to(line, 'UTF8')",
    "('\"' || replace(line, 'ë', '\\u00eb') || '\"')::json", "string_to_array(line, NULL)", "line::int",
])
def test_a_canary_is_found_in_any_dress(clinic, canary, expression):
    with clinic.guarded() as guarded:
        for binary in (False, True):
            assert outcome(guarded, f"SELECT {expression} FROM copies", binary=binary) == "canary"
        assert clinic.actions(guarded.info.user) == [("refused", "canary")] * 2
    assert "tripwire" not in clinic.cluster.log().lower()


def test_a_notice_that_holds_a_canary_is_dropped(clinic, canary):
    with clinic.guarded() as guarded:
        notices = notices_of(guarded)
        guarded.execute("SELECT count(to_regtype(quote_ident(line || repeat('x', 70)))) FROM copies")
        assert notices == [] and clinic.actions(guarded.info.user) == [("refused", "canary")]


def test_a_canary_reaches_running_sessions_and_spares_look_alikes(clinic, guarded, app):
    assert outcome(guarded, "SELECT 'plugh-7731'") == OK
    clinic.sql("SELECT copilot_guard.add_canary('Plugh 7731')")
    assert outcome(guarded, "SELECT 'plugh-7731'") == "canary"
    assert last_outcome(guarded, "DECLARE c CURSOR WITH HOLD FOR SELECT 'PLUGH7731'", "FETCH c") == "canary"
    assert outcome(guarded, "SELECT 'plugh-7732', 'plugh', 7731") == outcome(app, "SELECT 'plugh-7731'") == OK
    clinic.sql("SELECT copilot_guard.remove_canary('plugh7731')")
    assert outcome(guarded, "SELECT 'plugh-7731'") == OK
