"""Entering the guard, staying in it, and changes of policy while a session runs."""

import psycopg
import pytest

from harness.cluster import running_cluster
from rules.clinic import OK, last_outcome, outcome, value

WRITE = "DELETE FROM journal WHERE false"


@pytest.mark.parametrize("text, expected", [
    ("BEGIN; SET LOCAL lock_timeout = 9; SELECT count(*) FROM visits; COMMIT; -- done", OK),
    ("SELECT 1; SELECT relname FROM pg_class LIMIT 1; SELECT name FROM patients", OK),
    ("BEGIN; DECLARE c CURSOR FOR TABLE vendors; FETCH c; FETCH c; COMMIT", OK),
    ("SELECT name FROM patients; SELECT vetted()", "multiple_statements"),
    ("BEGIN; COMMIT AND CHAIN; SELECT 1", "multiple_statements"),
    ("SELECT 1; LISTEN news", "statement_not_allowed"),
])
def test_strings_of_several_statements(guarded, text, expected):
    answer = value(guarded, "SELECT copilot_guard.check_query(%s)", [text])
    assert [violation["rule"] for violation in answer["violations"]] == ([] if expected == OK else [expected])
    assert outcome(guarded, text) == expected


def test_none_of_a_string_runs_if_a_later_statement_is_not_allowed(guarded):
    assert outcome(guarded, f"PREPARE early AS SELECT 1; {WRITE}") == "write_statement"
    assert outcome(guarded, "EXECUTE early") == "26000"


def test_membership_alone_guards_nobody(model, app):
    assert outcome(app, WRITE) == OK


@pytest.mark.parametrize("escape", [
    "RESET ROLE", "SET ROLE NONE", "SET ROLE app", "SET SESSION AUTHORIZATION DEFAULT", "DISCARD ALL",
    "SELECT set_config('role', 'none', false)", "SELECT vetted_setter()",
])
def test_set_role_is_one_way(model, app, escape):
    assert last_outcome(app, f"SET ROLE {model}", "RESET ALL", f"SET ROLE {model}", escape) == "setting_not_allowed"
    assert outcome(app, WRITE) == "write_statement"


def test_a_superuser_who_takes_the_role_is_guarded(clinic, model):
    with clinic.connect("postgres") as admin:
        assert last_outcome(admin, f"SET SESSION AUTHORIZATION {model}", WRITE) == "write_statement"
        assert outcome(admin, "RESET SESSION AUTHORIZATION") == "setting_not_allowed"


def test_start_up_options_do_not_leave_the_guard(clinic, model):
    with clinic.connect(model, options="-c role=staff -c default_transaction_read_only=off") as guarded:
        assert outcome(guarded, WRITE) == "write_statement"


@pytest.mark.parametrize("steps", [
    ["BEGIN", "SET ROLE {role}"],
    ["SET ROLE {role}; SELECT 1"],
    ["BEGIN", "SELECT set_config('role', '{role}', false)", "SELECT 1"],
    ["BEGIN", "SET LOCAL ROLE {role}", "SET ROLE {role}"],
])
def test_a_lasting_set_role_that_a_rollback_would_undo_is_refused(model, app, steps):
    assert last_outcome(app, *(step.format(role=model) for step in steps)) == "setting_not_allowed"


def test_set_role_survives_a_failure_later_in_its_pipeline(model, app):
    with pytest.raises(psycopg.errors.DivisionByZero), app.pipeline():
        app.execute(f"SET ROLE {model}")
        app.execute("SELECT 1 / 0")
    assert outcome(app, WRITE) == "write_statement"


@pytest.mark.parametrize("enter", ["SET LOCAL ROLE {}", "SELECT set_config('role', '{}', true)"])
def test_set_local_role_guards_one_transaction(clinic, model, app, enter):
    assert last_outcome(app, "BEGIN", enter.format(model), WRITE) == "write_statement"
    assert outcome(app, f"ROLLBACK; {WRITE}") == "write_statement"
    assert outcome(app, "ROLLBACK; SELECT 'xyzzy'") == "multiple_statements"
    assert "xyzzy" not in clinic.cluster.log()
    assert last_outcome(app, "ROLLBACK", WRITE) == OK
    assert len(app.execute("TABLE visits").fetchall()) == 3000


def test_a_local_role_leaves_nothing_behind_for_the_app(model, app):
    app.execute("PREPARE mine AS SELECT 1; SET lock_timeout = '7s'")
    steps = ["BEGIN", f"SET LOCAL ROLE {model}", "SET search_path = payroll, public", "DEALLOCATE mine",
             "SET SESSION CHARACTERISTICS AS TRANSACTION READ ONLY", "PREPARE mine AS SELECT 2", "EXECUTE mine"]
    assert last_outcome(app, *steps, "RESET ALL", "COMMIT") == OK
    assert outcome(app, "EXECUTE mine") == "26000"
    assert outcome(app, WRITE) == OK and "payroll" not in value(app, "SHOW search_path")
    assert value(app, "SHOW lock_timeout") == "7s"
    assert last_outcome(app, *steps[:2], "SELECT set_config('search_path', 'payroll', false)") == "setting_not_allowed"


def test_only_savepoints_made_under_the_guard_can_be_rolled_back_to(model, app):
    steps = ["BEGIN", "SAVEPOINT s", f"SET LOCAL ROLE {model}", "SAVEPOINT s", "ROLLBACK TO s"]
    assert last_outcome(app, *steps) == OK
    assert last_outcome(app, "RELEASE s", "ROLLBACK TO s") == "statement_not_allowed"


def test_what_the_app_wrote_first_commits_with_its_deferred_triggers(clinic, model, app):
    clinic.sql("""
        CREATE TABLE questions (patient_id int REFERENCES patients DEFERRABLE INITIALLY DEFERRED);
        CREATE TABLE tally (n int);
        CREATE FUNCTION tally() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN INSERT INTO tally VALUES (1); RETURN NULL; END';
        CREATE CONSTRAINT TRIGGER t AFTER INSERT ON questions INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION tally();
        GRANT ALL ON questions, tally TO staff""")
    steps = ["BEGIN", "INSERT INTO questions VALUES (1)", f"SET LOCAL ROLE {model}", "SELECT count(*) FROM visits"]
    assert last_outcome(app, *steps, "COMMIT") == OK
    assert value(app, "SELECT count(*) FROM tally") == 1


@pytest.mark.parametrize("declare", ["DECLARE c CURSOR FOR", "DECLARE c CURSOR WITH HOLD FOR"])
def test_a_cursor_from_before_the_guard_is_refused(model, app, declare):
    steps = ["BEGIN", f"{declare} SELECT ssn FROM patients", f"SET LOCAL ROLE {model}"]
    assert last_outcome(app, *steps, "FETCH c") == "statement_not_allowed"


def test_the_apps_held_cursor_is_still_its_own_afterwards(model, app):
    steps = ["BEGIN", "DECLARE c CURSOR WITH HOLD FOR SELECT unmarked()", f"SET LOCAL ROLE {model}", "COMMIT"]
    assert last_outcome(app, *steps, "FETCH c") == OK


def test_plans_cached_before_the_guard_are_judged(model, app):
    for _ in range(8):
        app.execute("SELECT ssn FROM patients WHERE id = %s", [1], prepare=True)
        app.execute("SELECT ssn_of_pl(1)")
    app.execute(f"SET ROLE {model}")
    assert outcome(app, "SELECT ssn FROM patients WHERE id = %s", [1], prepare=True) == "restricted_column"
    assert outcome(app, "SELECT ssn_of_pl(1)") == "restricted_column"


@pytest.mark.parametrize("in_transaction", [False, True])
@pytest.mark.parametrize("prepare", [False, True])
def test_changes_reach_a_running_session_at_its_next_statement(clinic, in_transaction, prepare):
    role = clinic.role()
    clinic.sql("SELECT copilot_guard.unguard_role(%s)", [role])
    with clinic.cluster.connect(role) as session:
        def attempt(sql):
            if in_transaction:
                session.execute("SAVEPOINT s", prepare=False)
            result = outcome(session, sql, prepare=prepare)
            if in_transaction:
                session.pgconn.exec_(b"ROLLBACK TO s" if result != OK else b"RELEASE s")
            return result

        if in_transaction:
            session.execute("BEGIN")
        assert attempt("SELECT unmarked()") == attempt("SELECT terms FROM vendors") == OK
        clinic.guard(role)
        assert attempt("SELECT terms FROM vendors") == OK
        assert attempt("SELECT unmarked()") == "function_not_allowed"
        clinic.guard(role, deny_relations=["public.vendors"])
        assert attempt("SELECT terms FROM vendors") == "restricted_relation"
        clinic.sql("SELECT copilot_guard.unguard_role(%s)", [role])
        assert attempt("SELECT unmarked()") == attempt("SELECT terms FROM vendors") == OK


def test_lineage_follows_changes_of_schema_and_labels(clinic, guarded):
    clinic.sql("""CREATE TABLE lockers (holder text, pin text); CREATE TABLE spare_lockers (LIKE lockers);
                  CREATE VIEW locker_list AS SELECT holder AS shown FROM lockers;
                  CREATE VIEW locker_report AS TABLE locker_list""")
    guarded.execute("PREPARE report AS TABLE locker_report")
    for change, expected in [
        ("SELECT copilot_guard.restrict_column('lockers', 'pin')", OK),
        ("CREATE OR REPLACE VIEW locker_list AS SELECT pin AS shown FROM lockers", "restricted_column"),
        ("ALTER TABLE lockers RENAME pin TO code", "restricted_column"),
        ("SELECT copilot_guard.unrestrict_column('lockers', 'code')", OK),
        ("ALTER TABLE spare_lockers RENAME pin TO code", OK),
        ("SELECT copilot_guard.restrict_column('spare_lockers', 'code')", OK),
        ("ALTER TABLE spare_lockers INHERIT lockers", "restricted_column"),
    ]:
        clinic.sql(change)
        assert outcome(guarded, "EXECUTE report") == expected, change


def test_a_session_stays_guarded_when_its_role_is_dropped(clinic):
    role = clinic.role()
    with clinic.connect(role) as guarded:
        clinic.sql(f"DROP ROLE {role}")
        assert outcome(guarded, "SELECT pg_sleep(0)") == "function_not_allowed"


def test_a_write_that_slips_past_the_rules_cannot_commit(clinic):
    with clinic.guarded(allow_functions=["lo_create", "nextval"]) as guarded:
        assert outcome(guarded, "SELECT nextval('journal_id_seq')") == "write_statement"
        assert outcome(guarded, "SELECT lo_create(0)") == "write_statement"
        assert last_outcome(guarded, "DECLARE c CURSOR WITH HOLD FOR SELECT lo_create(0)") == "write_statement"
        assert last_outcome(guarded, "BEGIN READ WRITE", "SAVEPOINT s", "SELECT lo_create(0)") == "write_statement"
        # Newer servers stop lo_create before it writes, so there the transaction has nothing to answer for.
        assert last_outcome(guarded, "ROLLBACK TO s", "COMMIT") == ("write_statement" if clinic.version < 16 else OK)
        assert value(guarded, "SELECT count(*) FROM pg_largeobject_metadata") == 0


def test_such_a_write_is_also_caught_after_the_apps_own(clinic, app):
    role = clinic.role(allow_functions=["lo_create"])
    steps = ["BEGIN", "INSERT INTO journal DEFAULT VALUES", f"SET LOCAL ROLE {role}", "SELECT lo_create(0)"]
    assert last_outcome(app, *steps) == "write_statement"


def test_fast_path_calls_are_refused(clinic, model):
    done = clinic.cluster.run("psql", clinic.cluster.url(model), "-c", r"\lo_import /dev/null", check=False)
    assert "copilot_guard[function_not_allowed]: fast-path" in done.stderr


@pytest.mark.parametrize("kind", ["true", "database"])
def test_a_guarded_role_cannot_replicate(clinic, kind):
    role = clinic.role()
    clinic.sql(f"ALTER ROLE {role} REPLICATION")
    with pytest.raises(psycopg.OperationalError, match=r"copilot_guard\[statement_not_allowed\]"):
        clinic.connect(role, replication=kind)
    clinic.sql("SELECT copilot_guard.unguard_role(%s)", [role])
    clinic.connect(role, replication=kind).close()


def test_a_login_trigger_may_write(clinic, model):
    if clinic.version < 17:
        pytest.skip("needs PostgreSQL 17")
    clinic.sql("""CREATE TABLE logins (who name);
                  CREATE FUNCTION note_login() RETURNS event_trigger SECURITY DEFINER LANGUAGE plpgsql
                      AS 'BEGIN INSERT INTO public.logins VALUES (session_user); END';
                  CREATE EVENT TRIGGER note_login ON login EXECUTE FUNCTION note_login()""")
    try:
        with clinic.connect(model) as guarded:
            assert value(guarded, "SELECT count(*) FROM logins WHERE who = session_user") == 1
    finally:
        clinic.sql("DROP EVENT TRIGGER note_login")


def test_without_the_library_a_guarded_role_cannot_log_in():
    with running_cluster() as cluster:
        cluster.sql("CREATE DATABASE other")
        cluster.sql("""CREATE EXTENSION copilot_guard; CREATE ROLE model LOGIN; CREATE ROLE former LOGIN;
                       ALTER ROLE model IN DATABASE other SET session_preload_libraries = 'plpgsql';
                       SELECT copilot_guard.guard_role('model'), copilot_guard.guard_role('former');
                       SELECT copilot_guard.unguard_role('former')""")
        assert cluster.sql("SELECT 1", user="model", database="other") == [(1,)]
        cluster.configure(shared_preload_libraries="")
        cluster.restart()
        for database in ("postgres", "other"):
            with pytest.raises(psycopg.OperationalError, match="must be listed in shared_preload_libraries"):
                cluster.connect("model", database)
        assert cluster.sql("SELECT 1", user="former") == [(1,)]
