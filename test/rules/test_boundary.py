"""An error that crosses between the server and C++, in either direction, arrives whole and leaves nothing behind."""

import psycopg
import pytest

from rules.clinic import outcome, value


def test_a_server_error_passes_through_cpp_with_all_its_fields(clinic, guarded):
    clinic.sql("""CREATE FUNCTION complain() RETURNS int STABLE LANGUAGE plpgsql AS $$
                  BEGIN RAISE 'message' USING ERRCODE = 'P0123', DETAIL = 'detail', HINT = 'hint', TABLE = 'table';
                  END $$""")
    with pytest.raises(psycopg.Error) as caught:
        guarded.execute("SELECT (SELECT complain() FROM patients LIMIT 1)")
    fields = caught.value.diag
    assert (fields.sqlstate, fields.message_primary, fields.message_detail, fields.message_hint, fields.table_name) == (
        "P0123", "message", "detail", "hint", "table")


def test_an_exception_becomes_a_server_error_with_its_sqlstate_and_hint(clinic):
    with pytest.raises(psycopg.errors.InvalidParameterValue) as caught:
        clinic.sql("SECURITY LABEL FOR copilot_guard ON ROLE postgres IS '{}'")
    assert caught.value.diag.message_hint == "Give the model a role of its own."


def test_destructors_run_when_a_server_error_unwinds(clinic, app):
    """They alone end a statement's nesting and give back the settings that it overrode."""
    role = clinic.role(max_rows=1, max_temp_mb=1)
    app.execute(f"BEGIN; SET LOCAL ROLE {role}")
    assert outcome(app, "SELECT 1 / (id - id) FROM patients") == "22012"
    app.execute("ROLLBACK")
    assert value(app, "SHOW temp_file_limit") == "-1"
    app.execute(f"SET ROLE {role}")
    assert outcome(app, "SELECT id FROM patients") == "row_cap"
