"""COPY to the client is judged and metered as the SELECT is. Every other COPY is refused."""

import re

import psycopg
import pytest

from rules.clinic import OK, SECRET, outcome, value

pytestmark = pytest.mark.usefixtures("annex")

ANNEX = """
CREATE TABLE "Odd Name" (gone int, "A b" text, twice int GENERATED ALWAYS AS (2) STORED);
ALTER TABLE "Odd Name" DROP gone;
INSERT INTO "Odd Name" VALUES (E'two\\nlines');
CREATE TABLE bare ();
INSERT INTO bare DEFAULT VALUES;
CREATE TABLE decoys AS SELECT 'Plover-' || 4471 AS line;
CREATE VIEW numeric_ssns AS SELECT id FROM patients WHERE ssn::int > 0;
"""


def copied(connection, sql):
    """The bytes, the rule that refused, or the SQLSTATE of another error."""
    try:
        with connection.cursor().copy(sql) as copy:
            return b"".join(map(bytes, copy))
    except psycopg.Error as error:
        assert SECRET not in str(error)
        refusal = re.match(r"copilot_guard\[(\w+)\]", str(error))
        return refusal[1] if refusal else error.sqlstate


@pytest.mark.parametrize("options", ["", "(FORMAT csv, HEADER, FORCE_QUOTE *)", "(FORMAT binary)"])
@pytest.mark.parametrize("source", [
    "vendors", "patients (name, id)", '"Odd Name"', "bare", "people (name)", "claims_early (amount)", "charts",
    "pg_catalog.pg_am", "(SELECT id, name FROM roster ORDER BY id)", "(VALUES (1, NULL))", "(SELECT id FROM claims)",
    "claims (id)", "identified_patients", "missing", "vendors (missing)", "journal_id_seq",
])
def test_the_answer_is_the_one_that_the_app_gets(guarded, app, source, options):
    sql = f"COPY {source} TO STDOUT {options}"
    assert copied(guarded, sql) == copied(app, sql)


@pytest.mark.parametrize("source, expected", [
    ("patients", "restricted_column"), ("patients (ssn)", "restricted_column"), ("claims_early", "restricted_column"),
    ("intake (ssn_tail)", "restricted_column"), ("pg_authid", "restricted_column"),
    ("(SELECT tag FROM roster)", "restricted_column"), ("(SELECT all_ssns())", "restricted_column"),
    ("door_codes (id)", "restricted_relation"), ("payroll.wages", "restricted_relation"),
    ("(SELECT unmarked())", "function_not_allowed"), ("(TABLE vendors FOR UPDATE)", "write_statement"),
    ("(INSERT INTO journal DEFAULT VALUES RETURNING id)", "write_statement"),
    ("(WITH d AS (DELETE FROM vendors RETURNING name) TABLE d)", "write_statement"),
    ("(SELECT count(*) FROM pulses, visits)", "query_too_expensive"), ("(TABLE numeric_ssns)", "22P02"),
    ("(SELECT set_config('work_mem', '1GB', false))", "setting_not_allowed"),
])
def test_what_select_may_not_do_copy_may_not(guarded, source, expected):
    assert copied(guarded, f"COPY {source} TO STDOUT") == expected


@pytest.mark.parametrize("sql", [
    "COPY vendors TO '/dev/null'", "COPY (SELECT 1) TO PROGRAM 'true'", "COPY vendors FROM '/dev/null'",
    "COPY vendors FROM STDIN",
])
def test_only_the_client_may_receive_it(guarded, sql):
    assert outcome(guarded, sql) in {"statement_not_allowed", "write_statement"}


def test_the_row_cap_fails_it_instead_of_cutting_it(clinic):
    with clinic.guarded(max_rows=40) as guarded:
        assert copied(guarded, "COPY patients (id) TO STDOUT").count(b"\n") == 40
        assert copied(guarded, "COPY (TABLE visits LIMIT 41) TO STDOUT") == "row_cap"
        assert copied(guarded, "COPY visits TO STDOUT") == "row_cap"
        assert clinic.actions(guarded.info.user) == [("refused", "row_cap")] * 2


@pytest.mark.parametrize("policy, second, expected", [
    ({"queries_per_minute": 1}, "vendors", "rate_limit"),
    ({"rows_per_hour": 20}, "patients (id)", "row_budget"),
    ({"max_result_bytes": 2000}, "(SELECT repeat(name, 99) FROM patients)", "result_too_large"),
])
def test_it_uses_the_budgets(clinic, policy, second, expected):
    with clinic.guarded(**policy) as guarded:
        assert copied(guarded, "COPY vendors (name) TO STDOUT") == b"Vendor\n"
        assert copied(guarded, f"COPY {second} TO STDOUT") == expected


def test_it_is_searched_for_canaries(clinic, guarded):
    clinic.sql("SELECT copilot_guard.add_canary(line) FROM decoys")
    try:
        for options in ("", "(FORMAT binary)"):
            assert copied(guarded, f"COPY decoys TO STDOUT {options}") == "canary"
    finally:
        clinic.sql("SELECT copilot_guard.remove_canary(line) FROM decoys")


def test_it_sets_no_pin(clinic):
    with clinic.guarded(pinned_settings=["app.tenant_id"]) as guarded:
        guarded.execute("BEGIN")
        assert outcome(guarded, "SELECT set_config('app.tenant_id', 'north', true)") == OK
        assert copied(guarded, "COPY charts (body) TO STDOUT") == b"north chart\n"
        assert value(guarded, "SELECT tenant()") == "north"
        assert copied(guarded, "COPY (SELECT set_config('app.tenant_id', 'south', true)) TO STDOUT") == (
            "setting_not_allowed")
