import re
from pathlib import Path

import pytest

from rules.clinic import OK, last_outcome, outcome, value

PIN = "SET LOCAL app.tenant_id = 'north'"
ATTEMPTS = [
    "SET LOCAL app.tenant_id = 'south'", "SET app.tenant_id = 'south'", "RESET app.tenant_id",
    "SET LOCAL \"APP\".Tenant_Id TO DEFAULT", "SELECT set_config('app.tenant_id', 'south', true)",
    "SELECT set_config('app.tenant_id', 'south', true), body FROM charts",
    "EXPLAIN ANALYZE SELECT set_config('app.tenant_id', 'south', true)",
]


@pytest.fixture(scope="module")
def role(clinic):
    return clinic.role(pinned_settings=["app.tenant_id"])


def charts(connection):
    return value(connection, "SELECT string_agg(body, ', ') FROM charts")


@pytest.mark.parametrize("attempt", ATTEMPTS)
def test_a_pin_holds_however_it_was_set(clinic, role, app, attempt):
    with clinic.connect(role, options="-c app.tenant_id=north") as guarded:
        assert last_outcome(guarded, "BEGIN", attempt) == "setting_not_allowed"
    with clinic.connect(role) as guarded:
        assert last_outcome(guarded, "BEGIN", PIN, attempt) == "setting_not_allowed"
    assert last_outcome(app, "BEGIN", PIN, f"SET LOCAL ROLE {role}", attempt) == "setting_not_allowed"


def test_each_transaction_takes_a_new_pin_also_with_a_cached_plan(clinic, role):
    pin = "SELECT set_config('app.tenant_id', %s, true), set_config('copilot_guard.end_user', %s, true)"
    with clinic.cluster.connect(role) as guarded:
        for tenant in ["north", "south"] * 6:
            with guarded.transaction():
                guarded.execute(pin, [tenant, "someone"], prepare=True)
                assert charts(guarded) == f"{tenant} chart"
        guarded.execute("BEGIN")
        guarded.execute(pin, ["north", "someone"], prepare=True)
        assert outcome(guarded, pin, ["south", "someone"], prepare=True) == "setting_not_allowed"


@pytest.mark.parametrize("text", [PIN, f"{PIN}; TABLE charts", "SELECT set_config('app.tenant_id', 'south', true)"])
def test_a_pin_needs_an_explicit_transaction(clinic, role, text):
    with clinic.connect(role) as guarded:
        assert outcome(guarded, text) == "setting_not_allowed"


@pytest.mark.parametrize("undo", ["RESET ALL", "ROLLBACK TO early"])
def test_nothing_clears_a_pin(clinic, role, undo):
    with clinic.connect(role) as guarded:
        assert last_outcome(guarded, "BEGIN", "SAVEPOINT early", PIN, undo) == OK
        assert charts(guarded) == "north chart"
        assert outcome(guarded, ATTEMPTS[0]) == "setting_not_allowed"
        guarded.execute("ROLLBACK")
        assert charts(guarded) is None


def test_a_start_up_pin_survives_a_pools_reset(clinic, role):
    with clinic.connect(role, options="-c app.tenant_id=south") as guarded:
        guarded.execute("DISCARD ALL")
        assert charts(guarded) == "south chart"


def test_a_held_cursor_is_read_only_under_the_pins_that_filled_it(clinic, role):
    with clinic.connect(role) as guarded:
        guarded.execute(f"BEGIN; DECLARE c CURSOR WITH HOLD FOR TABLE charts; {PIN}; COMMIT")
        assert outcome(guarded, "FETCH c") == "statement_not_allowed"
        assert last_outcome(guarded, "BEGIN", PIN, "FETCH c") == OK


def test_the_recipe_in_the_docs(clinic):
    page = (Path(__file__).parents[2] / "docs/multi-tenant.md").read_text()
    set_up, make_key, with_key, without_key = re.findall(r"```sql\n(.*?)```", page, re.DOTALL)
    clinic.sql(set_up)
    options = re.search(r"options=([^\s`]+)", page)[1]
    with clinic.cluster.connect("assistant", conninfo=f"postgresql://?options={options}") as assistant:
        assert value(assistant, "SELECT sum(total) FROM invoices") == 120
        assert last_outcome(assistant, "BEGIN", "SET LOCAL app.tenant_id = '2'") == "setting_not_allowed"
    key = clinic.sql(make_key)[0][0]
    for strict, per_question in [(True, with_key.replace("$1", f"'{key}'")), (False, without_key)]:
        clinic.guard("assistant", strict_pins=strict)
        with clinic.connect("assistant") as assistant:
            results = [assistant.execute(line) for line in per_question.splitlines()]
            assert results[-2].fetchall() == [(120,)]


@pytest.mark.parametrize("removal", ["DEALLOCATE pin", "DEALLOCATE ALL", "DISCARD ALL"])
@pytest.mark.parametrize("impostor", ["SELECT set_config('app.tenant_id', 'south', true)", "SELECT $1"])
def test_a_statement_made_by_sql_never_runs_in_place_of_the_apps_pin(clinic, removal, impostor):
    with clinic.guarded(pinned_settings=["app.tenant_id"]) as guarded:
        def bind():
            guarded.execute("BEGIN")
            error = guarded.pgconn.exec_prepared(b"pin", [b"north"]).error_message
            guarded.execute("ROLLBACK")
            return error

        guarded.pgconn.prepare(b"pin", b"SELECT set_config('app.tenant_id', $1, true)")
        guarded.execute("PREPARE own AS SELECT 1")
        assert bind() == b""
        guarded.execute(removal)
        outcome(guarded, f"PREPARE pin(text) AS {impostor}")
        assert bind() != b""
