"""A statement that hit the memory limit fails, even if the code that asked for the memory carries on without it."""

import pytest

from harness.shop import require_extensions
from rules.clinic import OK, outcome, value

pytestmark = [pytest.mark.usefixtures("annex"), pytest.mark.fills_memory]

ANNEX = """
CREATE FUNCTION length_or_zero(n int) RETURNS int STABLE PARALLEL SAFE LANGUAGE plpgsql AS $$
BEGIN RETURN length(repeat('x', n)); EXCEPTION WHEN OTHERS THEN RETURN 0; END $$;
CREATE FUNCTION vouched(n int) RETURNS int STABLE LANGUAGE sql AS 'SELECT length_or_zero(n)';
SECURITY LABEL FOR copilot_guard ON FUNCTION vouched IS 'trusted';
CREATE FUNCTION folded(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN length_or_zero(n); END';
CREATE FUNCTION number_or_zero(text) RETURNS int STABLE LANGUAGE plpgsql AS $$
BEGIN RETURN $1::int; EXCEPTION WHEN OTHERS THEN RETURN 0; END $$;
"""
DOCUMENT = "'<r>' || repeat('<a>x</a>', {}) || '</r>'"


def assert_right_or_refused(clinic, template, small, large):
    with clinic.guarded(max_memory_mb=24) as guarded:
        assert outcome(guarded, template.format(large)) == "memory_limit"
        sql = template.format(small)
        assert [(value(guarded, sql),)] == clinic.sql(sql)
        assert clinic.actions(guarded.info.user) == [("refused", "memory_limit")]


@pytest.mark.parametrize("template", [
    f"SELECT xml_is_well_formed_document({DOCUMENT})",
    f"SELECT xml_is_well_formed_content({DOCUMENT})",
    f"SELECT cardinality(xpath('//a', ({DOCUMENT})::xml))",
    f"SELECT count(*) FROM vendors WHERE xml_is_well_formed({DOCUMENT} || left(name, 0))",
])
def test_libxml(clinic, template):
    assert_right_or_refused(clinic, template, 100, 400000)


@pytest.mark.parametrize("template", [
    "SELECT length_or_zero({})", "SELECT vouched({})", "SELECT folded({})",
    "SELECT count(*) FROM vendors WHERE length_or_zero({}) > 0",
    "SELECT length_or_zero({}) + number_or_zero('x')",
])
def test_an_exception_handler(clinic, template):
    assert_right_or_refused(clinic, template, 100, 90000000)


def test_a_held_cursor(clinic):
    with clinic.guarded(max_memory_mb=24) as guarded:
        for query in ("SELECT length_or_zero(90000000)", "TABLE visits LIMIT length_or_zero(90000000)"):
            assert outcome(guarded, f"DECLARE c SCROLL CURSOR WITH HOLD FOR {query}") == "memory_limit"


def test_an_argument_of_execute(clinic):
    with clinic.guarded(max_memory_mb=24) as guarded:
        guarded.execute("PREPARE p(int) AS SELECT $1")
        assert outcome(guarded, "EXECUTE p(length_or_zero(90000000))") == "memory_limit"


def test_a_parallel_worker(clinic):
    options = "-c parallel_setup_cost=0 -c min_parallel_table_scan_size=0 -c parallel_leader_participation=off"
    sql = f"SELECT count(*) FROM pulses WHERE id = 1 AND xml_is_well_formed({DOCUMENT.format('400000 + id')})"
    with clinic.connect(clinic.role(max_memory_mb=24), options=options) as guarded:
        assert outcome(guarded, sql) == "memory_limit"


def test_other_caught_errors_fail_nothing(clinic):
    with clinic.guarded(max_memory_mb=24) as guarded:
        assert outcome(guarded, "SELECT length_or_zero(90000000)") == "memory_limit"
        assert outcome(guarded, "SELECT number_or_zero('x'), xml_is_well_formed('<')") == OK


def test_geos(clinic):
    require_extensions(clinic.cluster, "postgis")
    clinic.sql("CREATE EXTENSION postgis")
    for template in ("SELECT ST_NPoints(ST_Buffer(ST_Point(0, 0), 1, {}))",
                     "SELECT ST_IsValid(ST_Segmentize(ST_MakeEnvelope(0, 0, 1, 1), 1.0 / {}))"):
        with clinic.guarded(max_memory_mb=48) as guarded:
            assert outcome(guarded, template.format(8)) == OK
            assert outcome(guarded, template.format(500000)) == "memory_limit", template
