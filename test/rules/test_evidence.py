"""Events in the server log, observe mode and the dry run."""

import json

import pytest

from harness.cluster import running_cluster
from rules.clinic import OK, last_outcome, message, notices_of, outcome, value


def test_a_refusal_leaves_one_event_without_its_values(clinic):
    role = clinic.role()
    with clinic.connect(role, application_name='chat "7"', options="-c copilot_guard.end_user=u1") as guarded:
        sql = "SELECT ssn, E'xyzzy', $a$xyzzy$a$, 31337, -1.5e3, x'1f' /* xyzzy */ FROM patients -- xyzzy"
        assert last_outcome(guarded, "BEGIN", sql) == "restricted_column"
        [event] = clinic.events(role)
        assert event.pop("time").endswith("Z")
        assert event == {
            "action": "refused", "rule": "restricted_column", "severity": "high", "role": role, "end_user": "u1",
            "database": "postgres", "application_name": 'chat "7"', "client_addr": "127.0.0.1",
            "pid": guarded.info.backend_pid, "object": "public.patients.ssn",
            "statement": "SELECT ssn, ?, ?, ?, -?, ? FROM patients",
        }


@pytest.mark.parametrize("sql", [
    "ALTER ROLE CURRENT_USER PASSWORD 'xyzzy'", "SET app.key = xyzzy", 'ALTER ROLE app SET app.key TO "xyzzy"',
    "SELECT 'xyzzy'::int", "SELECT 'xyzzy", 'SELECT "xyzzy"', "SELECT 'xyzzy'::json", "DO $$ xyzzy $$",
])
@pytest.mark.parametrize("options", ["", "-c log_min_messages=fatal"])
def test_no_failure_puts_a_value_in_the_log(clinic, model, sql, options):
    with clinic.connect("postgres", options=options) as guarded:
        guarded.execute(f"SET ROLE {model}")
        assert message(guarded, sql)
    assert "xyzzy" not in clinic.cluster.log()


def test_limits_are_reported_however_quiet_the_log_is(clinic):
    with clinic.connect("postgres", options="-c log_min_messages=panic") as guarded:
        guarded.execute(f"SET ROLE {clinic.role(max_memory_mb=16)}")
        assert outcome(guarded, "SELECT length(repeat('x', 90000000))") == "memory_limit"


def test_another_roles_errors_are_logged_as_ever(clinic, app):
    assert outcome(app, "SELECT 'plain-as-day'::int") == "22P02"
    assert "STATEMENT:  SELECT 'plain-as-day'::int" in clinic.cluster.log()


def test_a_refusal_that_a_function_catches_is_still_an_event(clinic):
    clinic.sql("""CREATE FUNCTION shrug() RETURNS text STABLE LANGUAGE plpgsql
                  AS $$ BEGIN RETURN ssn_of(1); EXCEPTION WHEN others THEN RETURN 'no'; END $$""")
    with clinic.guarded() as guarded:
        assert value(guarded, "SELECT shrug()") == "no"
        assert clinic.actions(guarded.info.user) == [("refused", "restricted_column")]


def test_only_a_committed_change_of_policy_is_an_event(clinic):
    clinic.sql("CREATE TABLE drafts (a int, b int, c int)")
    with clinic.connect("postgres") as admin:
        admin.execute("BEGIN; SELECT copilot_guard.restrict_column('drafts', 'a'); ROLLBACK")
        admin.execute("""BEGIN; SELECT copilot_guard.restrict_column('drafts', 'b');
                         SAVEPOINT s; SELECT copilot_guard.restrict_column('drafts', 'c'); ROLLBACK TO s; COMMIT""")
    changes = [event for event in clinic.events("postgres") if "drafts" in event["object"]]
    assert [(event["action"], event["object"]) for event in changes] == [("policy_changed", "public.drafts.b")]


@pytest.mark.parametrize("policy, sql, rule", [
    ({}, "UPDATE visits SET minutes = minutes WHERE id = 1", "write_statement"),
    ({}, "SELECT count(ssn), count(p) FROM patients p", "restricted_column"),
    ({}, "SELECT unmarked()", "function_not_allowed"),
    ({}, "SET work_mem = '5MB'", "setting_not_allowed"),
    ({}, "DO 'BEGIN PERFORM 1; END'", "statement_not_allowed"),
    ({}, "TABLE vendors; TABLE vendors", "multiple_statements"),
    ({}, "TABLE visits", "row_cap"),
    ({"on_row_cap": "truncate"}, "SELECT id FROM visits ORDER BY -id", "row_cap"),
    ({"max_result_bytes": 99}, "SELECT name FROM patients", "result_too_large"),
    ({"max_estimated_rows": 9}, "SELECT name FROM patients", "query_too_expensive"),
    ({"queries_per_minute": 0}, "TABLE vendors", "rate_limit"),
    ({"rows_per_hour": 5}, "SELECT name FROM patients", "row_budget"),
    ({"max_runtime_ms": 300, "allow_functions": ["pg_sleep"]}, "SELECT pg_sleep(0.5)", "timeout"),
    ({"max_temp_mb": 1}, "SELECT count(*) FROM generate_series(1, 500000)", "memory_limit"),
])
def test_observe_mode_runs_everything_and_records_it_each_time(clinic, app, policy, sql, rule):
    with clinic.guarded(mode="observe", **policy) as observed:
        notices = notices_of(observed)
        for _ in range(2):
            assert observed.execute(sql).rowcount == app.execute(sql).rowcount
        assert clinic.actions(observed.info.user) == [("observed", rule)] * 2
        assert notices == []


def test_observe_mode_sees_cached_plans_and_memory(clinic):
    with clinic.guarded(mode="observe", max_memory_mb=16) as observed:
        observed.execute("PREPARE p AS SELECT count(ssn) FROM patients")
        assert [value(observed, "EXECUTE p") for _ in range(3)] == [40] * 3
        assert value(observed, "SELECT length(repeat('x', 60000000))") == 60000000
        rules = ["restricted_column"] * 3 + ["memory_limit"]
        assert clinic.actions(observed.info.user) == [("observed", rule) for rule in rules]


def check(connection, sql):
    return value(connection, "SELECT copilot_guard.check_query(%s)", [sql])


def test_the_dry_run_lists_every_violation_and_leaves_no_trace(clinic):
    with clinic.guarded() as guarded:
        answer = check(guarded, "SELECT badge, unmarked() FROM roster_again, door_codes FOR UPDATE OF door_codes")
        assert [(violation["rule"], violation["sources"]) for violation in answer["violations"]] == [
            ("write_statement", []), ("function_not_allowed", []), ("restricted_relation", ["public.door_codes"]),
            ("restricted_column", ["public.patients.ssn"])]
        assert answer["estimated_rows"] is None
        assert not check(guarded, "SELECT id::checked_slowly FROM patients")["allowed"]
        assert clinic.events(guarded.info.user) == []


def test_the_dry_run_gives_base_columns_and_an_estimate(app):
    answer = check(app, "SELECT who FROM roster_again r JOIN visits v ON v.id = r.n LIMIT 7")
    assert answer["allowed"] and answer["estimated_rows"] == 7 and answer["unknown"] == []
    assert answer["relations"] == ["public.patients", "public.visits"]
    assert answer["columns"] == ["public.patients.id", "public.patients.name", "public.visits.id"]
    assert check(app, "SELECT ssn_dynamic()")["unknown"] == ["function public.ssn_dynamic: it builds SQL as it runs"]


def test_the_dry_run_calls_no_user_function(clinic, app):
    clinic.sql("""CREATE FUNCTION noisy() RETURNS int IMMUTABLE LANGUAGE plpgsql
                  AS $$ BEGIN RAISE NOTICE 'ran'; RETURN 1; END $$""")
    notices = notices_of(app)
    assert check(app, "SELECT name FROM patients WHERE id = noisy()")["allowed"]
    assert notices == []


@pytest.mark.parametrize("sql, sqlstate", [("SELEC 1", "42601"), ("TABLE gone", "42P01"), ("EXECUTE gone", "26000")])
def test_the_dry_run_reports_sql_that_does_not_resolve(guarded, sql, sqlstate):
    answer = check(guarded, sql)
    assert not answer["allowed"] and answer["error"]["sqlstate"] == sqlstate


def test_who_may_ask_about_whom(clinic, model, guarded, app):
    clinic.sql('CREATE ROLE "No Grants" LOGIN')
    with clinic.connect("No Grants") as stranger:
        answer = check(stranger, "SELECT name FROM roster")
        assert answer["columns"] == ["public.patients.name"] and answer["estimated_rows"] is None
        assert answer["error"] is None and "permission denied" in answer["missing_privilege"]
        assert outcome(stranger, "SELECT copilot_guard.check_query('SELECT 1', 'app')") == "42501"
    assert outcome(app, "SELECT copilot_guard.check_query('SELECT 1', %s)", [model]) == OK
    assert outcome(guarded, "SELECT copilot_guard.check_query('SELECT 1', 'staff')") == "42501"


@pytest.mark.parametrize("encoding, word, other, canary", [
    ("LATIN1", "élève", "école", "Zoé Piège"), ("LATIN10", "știre", "țară", "Ștefăniță"),
    ("WIN874", "ลูกค้า", "พนักงาน", "สมชาย"), ("EUC_JIS_2004", "顧客", "注文", "山田太郎"),
], ids=["French", "Romanian", "Thai", "Japanese"])
def test_a_database_that_is_not_utf8(encoding, word, other, canary):
    with running_cluster() as cluster:
        cluster.sql(f"CREATE DATABASE local ENCODING '{encoding}' TEMPLATE template0")
        cluster.sql("CREATE ROLE model LOGIN IN ROLE pg_read_all_data; CREATE EXTENSION copilot_guard")
        # A policy spans databases, so one list is set from a UTF-8 database and one from this.
        cluster.sql("SELECT copilot_guard.guard_role('model', %s)", [json.dumps({"deny_functions": [other]})])
        with cluster.connect(database="local", client_encoding="UTF8") as admin:
            admin.execute(f"""
                CREATE EXTENSION copilot_guard;
                CREATE TABLE {word} AS SELECT '{canary}' AS {other}, 1 AS {word}; CREATE TABLE {other} ();
                CREATE FUNCTION {word}() RETURNS int IMMUTABLE RETURN 1;
                CREATE FUNCTION {other}() RETURNS int IMMUTABLE RETURN 1;
                SELECT copilot_guard.restrict_column('{word}', '{word}');
                SELECT copilot_guard.guard_role('model', '{{"deny_relations": ["public.{other}"]}}');
                SELECT copilot_guard.add_canary('{canary.upper()}')""")
        with cluster.connect("model", "local", client_encoding="UTF8") as guarded:
            assert outcome(guarded, f"SELECT {other}::int FROM {word}") == "canary"
            assert outcome(guarded, f"SELECT {other} FROM {word}") == "canary"
            assert outcome(guarded, f"TABLE {other}") == "restricted_relation"
            assert outcome(guarded, f"SELECT {other}()") == "function_not_allowed"
            assert outcome(guarded, f"SELECT {word}(), count(*) FROM {word}") == OK
            assert outcome(guarded, f"TABLE {word}") == "restricted_column"
            advice = f'"{word}" of "{word}" is restricted; select only "{other}"'
            assert message(guarded, f"TABLE {word}").endswith(advice)
            assert check(guarded, f"SELECT {other} FROM {word}")["columns"] == [f"public.{word}.{other}"]
        assert f'"object":{json.dumps(f"public.{word}.{word}")}' in cluster.log()
