"""What the record of reads holds, for every way of reading."""

import itertools
import json
import threading

import psycopg
import pytest
from psycopg.rows import dict_row

from harness.cluster import running_cluster, wait_until
from harness.event_store import Store

SCHEMA = """
    CREATE EXTENSION copilot_guard;
    CREATE TABLE people AS SELECT n AS id, 'Person ' || n AS name, n || '@example.com' AS email, n % 3 AS team
        FROM generate_series(1, 20) n;
    CREATE TABLE teams AS SELECT n AS id, 'Team ' || n AS title FROM generate_series(0, 2) n;
    SELECT copilot_guard.restrict_column('people', 'email');
    CREATE VIEW roster AS SELECT id, name AS called FROM people;
    CREATE VIEW short_roster AS SELECT upper(called) AS loud FROM roster;
    CREATE FUNCTION title_of(team int) RETURNS text STABLE PARALLEL SAFE LANGUAGE plpgsql
        AS 'BEGIN RETURN (SELECT title FROM teams WHERE id = team); END';
    CREATE FUNCTION first_title() RETURNS text IMMUTABLE LANGUAGE plpgsql
        AS 'BEGIN RETURN (SELECT min(title) FROM teams); END';
    CREATE FUNCTION titles() RETURNS SETOF text STABLE LANGUAGE sql AS 'SELECT title FROM teams';
    CREATE FUNCTION title_cursor() RETURNS refcursor STABLE LANGUAGE plpgsql
        AS $$DECLARE c refcursor := 'made'; BEGIN OPEN c FOR SELECT title FROM teams; RETURN c; END$$;
    CREATE FUNCTION addresses() RETURNS bigint STABLE LANGUAGE sql AS 'SELECT count(email) FROM people';
    SECURITY LABEL FOR copilot_guard ON FUNCTION addresses IS 'trusted';
    CREATE VIEW titled AS SELECT title_of(team) AS title FROM people;
    CREATE VIEW all_titles AS SELECT * FROM titles() AS title;
    CREATE TABLE tasks AS SELECT n AS id, 'Team ' || n AS owner FROM generate_series(0, 5) n;
    ALTER TABLE tasks ENABLE ROW LEVEL SECURITY;
    CREATE POLICY own ON tasks USING (owner = title_of(1) OR owner IN (SELECT titles()));
    CREATE SCHEMA "a.b"; CREATE TABLE "a.b"."c""d" AS SELECT 1 AS "é.f";
    ALTER TABLE people SET (parallel_workers = 2);
    ANALYZE;
"""
role_numbers = itertools.count()


@pytest.fixture(scope="module")
def server():
    with running_cluster() as cluster:
        cluster.sql(SCHEMA)
        yield cluster
        assert Store(cluster, "read").problem() is None
        assert "terminated by signal" not in cluster.log()


class Model:
    def __init__(self, cluster):
        self.cluster, self.role = cluster, f"reader_{next(role_numbers)}"
        cluster.sql(f"CREATE ROLE {self.role} LOGIN IN ROLE pg_read_all_data")
        self.policy(record_reads=True, queries_per_minute=None)
        self.connection = cluster.connect(self.role, application_name="desk", prepare_threshold=None)

    def policy(self, **keys):
        self.cluster.sql("SELECT copilot_guard.guard_role(%s, %s)", [self.role, json.dumps(keys)])

    def run(self, *statements):
        for statement in statements:
            self.connection.execute(statement)

    def fails(self, statement):
        with pytest.raises(psycopg.Error) as raised:
            self.run(statement)
        return raised.value.sqlstate

    def reads(self):
        # What ends with a message is queued just after the answer to it.
        if not self.connection.closed:
            self.connection.pgconn.exec_(b"")
        Store(self.cluster, "read").settle()
        with self.cluster.connect(row_factory=dict_row) as admin:
            return admin.execute("SELECT * FROM copilot_guard.reads WHERE role = %s", [self.role]).fetchall()

    def seen(self, *columns):
        return [tuple(read[column] for column in columns) for read in self.reads()]


@pytest.fixture
def model(server):
    made = Model(server)
    with made.connection:
        yield made


NAME, TITLE = ["public.people.name"], ["public.teams.title"]


def test_a_record_says_who_read_what_and_survives_rollback(model):
    model.run("BEGIN", "SET LOCAL copilot_guard.end_user = 'u-\"17'",
              "SELECT loud /* Marker */ FROM short_roster WHERE loud <> 'Marker' LIMIT 7", "ROLLBACK")
    read, = model.reads()
    now, = model.cluster.sql("SELECT now()")[0]
    assert 0 < read.pop("duration_ms") < (now - read.pop("time")).total_seconds() * 1000 < 60_000
    assert read.pop("seq") > 0 and len(read.pop("hash")) == 64
    assert read == {
        "role": model.role, "end_user": 'u-"17', "database": "postgres", "application_name": "desk",
        "client_addr": "127.0.0.1", "statement": "SELECT loud FROM short_roster WHERE loud <> ? LIMIT ?",
        "named_relations": ["public.short_roster"], "columns": NAME, "named": {"public": {"short_roster": ["loud"]}},
        "masked": [], "rows": 7, "bytes": 7 * len("D....__....PERSON 1"), "sqlstate": None,
    }


def test_only_data_queries_that_ran_under_the_key_are_recorded(model):
    model.run("SELECT 1", "SELECT count(*) FROM pg_class", "SHOW work_mem", "EXPLAIN SELECT name FROM people",
              "PREPARE p AS SELECT name FROM people", "BEGIN", "DECLARE c CURSOR FOR SELECT name FROM people", "COMMIT",
              "SELECT copilot_guard.check_query('SELECT name FROM people') IS NULL WHERE false")
    model.fails("SELECT email FROM people")
    model.policy(max_estimated_rows=5)
    model.fails("SELECT name FROM people")
    model.policy(record_reads=False, max_estimated_rows=None)
    model.run("SELECT name FROM people")
    assert [read for read in model.reads() if read["columns"]] == []


@pytest.mark.parametrize("statements, rows", [
    (["PREPARE p(int) AS SELECT name FROM people LIMIT $1", "EXECUTE p(4)"], 4),
    (["BEGIN", "DECLARE c CURSOR FOR SELECT name FROM people", "FETCH 2 c", "MOVE 5 c", "FETCH 3 c", "ROLLBACK"], 5),
    (["DECLARE c CURSOR WITH HOLD FOR SELECT name FROM people", "FETCH 2 c", "FETCH 4 c", "CLOSE c"], 6),
    (["SELECT 1; SELECT name FROM people"], 20),
    (["EXPLAIN (ANALYZE, FORMAT JSON) SELECT name FROM people"], 1),
])
def test_each_way_of_reading_leaves_one_record(model, statements, rows):
    model.run(*statements)
    read, = model.reads()
    assert (read["columns"], read["rows"], read["sqlstate"]) == (NAME, rows, None)
    assert read["bytes"] >= rows * len("D....__....Person 1")


@pytest.mark.parametrize("source", ["people (name)", "(SELECT name FROM people)"])
def test_copy_is_recorded_with_its_bytes(model, source):
    with model.connection.cursor().copy(f"COPY {source} TO STDOUT") as copy:
        sent = [len(row) + 5 for row in copy]
    assert model.seen("columns", "rows", "bytes") == [(NAME, 20, sum(sent))]


def test_each_execution_of_a_cached_plan_is_recorded_at_once_and_without_its_parameter(model):
    model.run("BEGIN")
    for name in ["Person 1", "Marker"] * 5:
        model.connection.execute("SELECT name FROM people WHERE name = %s", [name], prepare=True)
    Store(model.cluster, "read").settle()
    count = "SELECT count(*) FROM copilot_guard.reads WHERE role = %s"
    assert model.cluster.sql(count, [model.role]) == [(10,)]
    assert model.seen("statement", "rows") == [("SELECT name FROM people WHERE name = $1", n) for n in [1, 0] * 5]


def test_a_statement_prepared_by_the_app_is_recorded_only_under_the_role(model):
    with model.cluster.connect() as app:
        for role in ["NONE", model.role, "NONE"]:
            with app.transaction():
                app.execute(f"SET LOCAL ROLE {role}")
                app.execute("SELECT name FROM people", prepare=True)
    assert model.seen("columns", "rows") == [(NAME, 20)]


def test_the_key_takes_effect_for_a_cached_plan_in_an_open_transaction(model):
    model.policy(record_reads=False)
    model.run("BEGIN")
    model.connection.execute("SELECT name FROM people", prepare=True)
    model.policy(record_reads=True)
    model.connection.execute("SELECT name FROM people", prepare=True)
    assert model.seen("columns", "rows") == [(NAME, 20)]


def test_a_held_cursor_is_recorded_when_its_session_ends(model):
    model.run("DECLARE c CURSOR WITH HOLD FOR SELECT name FROM people", "FETCH 3 c")
    model.connection.close()
    assert wait_until(lambda: model.seen("rows", "sqlstate")) == [(3, None)]


@pytest.mark.parametrize("query, columns, named", [
    ("SELECT title_of(team) FROM people", ["people.team", "teams.id", "teams.title"],
     {"people": ["team"], "teams": ["id", "title"]}),
    ("SELECT * FROM titles()", ["teams.title"], {"teams": ["title"]}),
    ("SELECT first_title()", ["teams.title"], {"teams": ["title"]}),
    ("SELECT addresses()", ["people.email"], None),
    ("SELECT title FROM titled", ["people.team", "teams.id", "teams.title"], {"titled": ["title"]}),
    ("SELECT title FROM all_titles", ["teams.title"], {"all_titles": ["title"]}),
    ("SELECT id FROM tasks", ["tasks.id"], {"tasks": ["id"]}),
    ("SELECT count(*) FROM teams", [], {"teams": []}),
    ("SELECT t FROM teams t, pg_am LIMIT 1", ["teams.id", "teams.title"], {"teams": ["id", "title"]}),
])
@pytest.mark.parametrize("binary", [False, True])
def test_what_functions_read_goes_into_their_querys_record(model, query, columns, named, binary):
    model.connection.execute(query, binary=binary)
    expected = [f"public.{name}" for name in columns], {"public": named} if named else {}
    assert model.seen("columns", "named") == [expected]


def test_a_function_does_not_escape_the_record_in_a_parallel_worker(model):
    settings = {"parallel_setup_cost": 0, "parallel_tuple_cost": 0, "min_parallel_table_scan_size": 0,
                "parallel_leader_participation": "off"}
    options = " ".join(f"-c {name}={value}" for name, value in settings.items())
    with model.cluster.connect(model.role, options=options) as parallel:
        assert "Gather" in str(parallel.execute("EXPLAIN SELECT name FROM people").fetchall())
        parallel.execute("SELECT name FROM people")
        parallel.execute("SELECT 1 FROM people WHERE title_of(team) <> ''")
    plain, with_function = model.reads()
    assert plain["rows"] == 20 and TITLE[0] in with_function["columns"]


def test_a_cursor_that_a_function_opened_is_recorded_when_it_is_fetched(model):
    model.run("BEGIN", "SELECT title_cursor()", "FETCH 2 made", "COMMIT")
    assert model.seen("columns", "rows") == [([], 1), (TITLE, 2)]


def test_a_call_that_the_planner_folds_is_recorded_even_if_the_query_never_runs(model):
    assert model.fails("SELECT first_title()::int") == "22P02"
    model.run("EXPLAIN VERBOSE SELECT first_title()")
    assert model.seen("columns", "rows", "sqlstate") == [(TITLE, 0, "22P02"), (TITLE, 0, None)]


@pytest.mark.parametrize("policy, statements, rows", [
    ({}, ["BEGIN", "SELECT 1 / (4 - id) FROM people"], 3),
    ({}, ["PREPARE p AS SELECT 1 / (4 - id) FROM people", "EXECUTE p"], 0),
    ({}, ["BEGIN", "DECLARE c CURSOR FOR SELECT 1 / (4 - id) FROM people", "FETCH 3 c", "FETCH 3 c"], 3),
    ({"max_rows": 5}, ["SELECT id FROM people"], 5),
    ({"max_result_bytes": 1024}, ["PREPARE p AS SELECT repeat('x', 2000 + id) FROM people LIMIT 1", "EXECUTE p"], 1),
    ({"max_runtime_ms": 300, "max_cost": None, "max_estimated_rows": None},
     ["SELECT count(*) FROM people a, people b, people c, people d, people e, people f, people g, people h"], 0),
])
def test_a_query_that_fails_midway_is_recorded_with_the_clients_sqlstate(model, policy, statements, rows):
    model.policy(**policy)
    model.run(*statements[:-1])
    sqlstate = model.fails(statements[-1])
    assert model.seen("rows", "sqlstate") == [(rows, sqlstate)]


def test_an_error_is_not_blamed_on_a_cursor_that_had_no_part_in_it(model):
    model.run("BEGIN", "DECLARE c CURSOR FOR SELECT name FROM people", "FETCH 2 c")
    model.fails("SELECT 1 / 0")
    model.fails("SELECT 1")
    model.run("ROLLBACK")
    assert model.seen("rows", "sqlstate") == [(2, None)]


@pytest.mark.parametrize("ending, sqlstate", [("cancel", "57014"), ("terminate", "57P01")])
def test_a_query_that_is_stopped_is_recorded(model, ending, sqlstate):
    model.policy(max_cost=None, max_estimated_rows=None, max_runtime_ms=None)
    query = "SELECT count(a.name) FROM people a, people b, people c, people d, people e, people f, people g, people h"
    client = threading.Thread(target=model.fails, args=[query])
    client.start()
    wait_until(lambda: model.cluster.sql("SELECT 1 FROM copilot_guard.activity WHERE role = %s AND queries > 0",
                                         [model.role]))
    model.cluster.sql(f"SELECT pg_{ending}_backend(pid) FROM pg_stat_activity WHERE usename = %s", [model.role])
    client.join()
    assert wait_until(lambda: model.seen("columns", "sqlstate")) == [(NAME, sqlstate)]


def test_replaced_columns_are_listed_unless_the_guard_only_observes(model):
    model.policy(on_restricted="hide")
    model.run("SELECT email FROM people")
    model.policy(mode="observe")
    model.run("SELECT email FROM people")
    email = ["public.people.email"]
    assert model.seen("columns", "masked") == [(email, email), (email, [])]


def test_what_observe_mode_lets_through_is_recorded(model):
    model.policy(mode="observe")
    model.run("DO $$BEGIN PERFORM name FROM people; END$$", "CREATE TEMP TABLE kept AS SELECT title FROM teams")
    assert model.seen("statement", "columns") == [
        ("DO ?", NAME), ("CREATE TEMP TABLE kept AS SELECT title FROM teams", TITLE)]


def test_names_can_be_told_apart_whatever_they_hold_and_follow_a_rename(model):
    model.run('SELECT * FROM "a.b"."c""d"')
    model.cluster.sql('ALTER SCHEMA "a.b" RENAME TO a; ALTER TABLE a."c""d" RENAME "é.f" TO g')
    model.run('SELECT * FROM a."c""d"')
    assert model.seen("columns", "named") == [
        (['a.b.c"d.é.f'], {"a.b": {'c"d': ["é.f"]}}), (['a.c"d.g'], {"a": {'c"d': ["g"]}})]


def test_a_statement_is_never_taken_for_an_earlier_one_that_only_looks_like_it(model):
    conditions = {
        "id = 1": "id = ?", "id = 234": "id = ?", "id = 2.5": "id = ?", "id = '3'": "id = ?", "id = team": "id = team",
        "id = 1 + 1": "id = ? + ?", "name = 'a'": "name = ?", "name = 'it''s'": "name = ?", "name = ''": "name = ?",
        "name = 'a' || 'b'": "name = ? || ?", "name = E'a'": "name = ?", r"name = E'\' || \''": "name = ?",
        "name = $$a$$": "name = ?", "name = 'a'\n'b'": "name = ?", 'true ORDER BY 1': "true ORDER BY ?",
        'EXISTS (SELECT 1 "a 1")': 'EXISTS (SELECT ? "a 1")', 'EXISTS (SELECT 1 "a 2")': 'EXISTS (SELECT ? "a 2")',
    }
    model.run(*[f"SELECT id FROM people WHERE {condition}" for condition in conditions] * 2)
    assert model.seen("statement") == [(f"SELECT id FROM people WHERE {text}",) for text in conditions.values()] * 2
