"""DDL, labels and policies change under running queries and functions, on a server that poisons freed memory."""

import collections
import itertools
import os
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from harness.cluster import running_cluster

SECONDS = float(os.environ.get("STORM_SECONDS", 4))
SECRET = "s3cr3t"
STEPS = [f"step_{number}" for number in range(8)]
UNLIMITED = '{"queries_per_minute": null, "max_runtime_ms": null}'

SCHEMA = f"""
    CREATE EXTENSION copilot_guard;
    CREATE ROLE model LOGIN IN ROLE pg_read_all_data; CREATE ROLE app LOGIN IN ROLE model;
    SELECT copilot_guard.guard_role('model', '{UNLIMITED}');
    CREATE TABLE people AS SELECT 1 AS id, 'Ada' AS name, '{SECRET}' AS email;
    SELECT copilot_guard.restrict_column('people', 'email');
    CREATE TABLE parted (id int, card text) PARTITION BY LIST (id);
    SELECT copilot_guard.restrict_column('parted', 'card');
    {"".join(f"CREATE FUNCTION {step}() RETURNS int STABLE LANGUAGE sql AS 'SELECT id FROM people';" for step in STEPS)}
    CREATE FUNCTION aliased(int DEFAULT {" + ".join(f"{step}()" for step in STEPS)}) RETURNS int
        IMMUTABLE STRICT LANGUAGE internal AS 'int4abs'
"""
REPLACEMENTS = [
    f"CREATE OR REPLACE FUNCTION {step}() RETURNS int STABLE LANGUAGE sql AS 'SELECT id FROM people'" for step in STEPS]
MIGRATIONS = [
    f"""CREATE SCHEMA brief; CREATE TYPE brief.mood AS ENUM ('calm');
        CREATE TABLE brief.t (id serial PRIMARY KEY, parent int REFERENCES brief.t, mood brief.mood, phone text,
                              secret text DEFAULT '{SECRET}', twice int GENERATED ALWAYS AS (id * 2) STORED);
        COMMENT ON TABLE brief.t IS 'Soon gone'; INSERT INTO brief.t DEFAULT VALUES; GRANT ALL ON brief.t TO PUBLIC;
        SELECT copilot_guard.restrict_column('brief.t', 'secret');
        CREATE VIEW brief.v AS SELECT t.id, secret, step_0() FROM brief.t JOIN people USING (id) WHERE email > '';
        CREATE FUNCTION brief.f(brief.mood) RETURNS int STABLE SECURITY DEFINER RETURN 1;
        CREATE FUNCTION brief.g(brief.t) RETURNS bigint LANGUAGE sql AS 'SELECT count(*) FROM brief.v';
        SECURITY LABEL FOR copilot_guard ON FUNCTION brief.f IS 'trusted';
        ALTER VIEW brief.v OWNER TO model""",
    f"CREATE TABLE part PARTITION OF parted DEFAULT; INSERT INTO part VALUES (1, '{SECRET}')",
    "CREATE OR REPLACE VIEW names AS SELECT id, name, email FROM people",
    "ALTER TABLE brief.t DROP phone",
    "DROP TABLE part",
    "CREATE OR REPLACE VIEW names AS SELECT id, lower(name) AS name, upper(email) AS email FROM people",
    "DROP SCHEMA brief CASCADE",
    "DROP VIEW names",
]
POLICY_CHANGES = [
    "SELECT copilot_guard.restrict_column('people', 'name')",
    """SELECT copilot_guard.guard_role('model', '{"deny_functions": ["step_3"], "max_rows": 500}')""",
    "SELECT copilot_guard.add_canary('tripwire')",
    "SELECT copilot_guard.unrestrict_column('people', 'name')",
    """SELECT copilot_guard.guard_role('model', '{"deny_functions": [], "max_rows": 1000}')""",
    "SELECT copilot_guard.remove_canary('tripwire')",
]
QUERIES = [
    "SELECT aliased()", "SELECT id, name FROM names", "SELECT email FROM names", "SELECT id, step_0 FROM brief.v",
    "SELECT secret FROM brief.v", "SELECT id FROM parted", "TABLE parted", "SELECT brief.f(mood) FROM brief.t",
]
# These name no object, so they have no reason to fail at all.
LISTINGS = [
    "SELECT * FROM copilot_guard.audit('model')", "TABLE copilot_guard.labels", "TABLE copilot_guard.guarded_roles",
    "SELECT * FROM copilot_guard.suggest_restrictions(5)", "TABLE copilot_guard.stats",
    "SELECT * FROM copilot_guard.events WHERE time > now()",
    "SELECT count(*) FROM pg_class c, copilot_guard.column_lineage(c.oid, 'model') WHERE c.oid >= 16384",
    "SELECT copilot_guard.function_refusal(oid, 'model') FROM pg_proc WHERE oid >= 16384",
]


def dry_run(query):
    return f"SELECT copilot_guard.check_query($${query}$$)"


@pytest.fixture(scope="module")
def server():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MALLOC_PERTURB_", "165")
        patch.setenv("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0")
        with running_cluster(deadlock_timeout="20ms", log_min_messages="log") as cluster:
            patch.undo()
            cluster.sql(SCHEMA)
            yield cluster


def repeat(server, user, statements, deadline):
    """Each statement's outcomes: None, or an error as SQLSTATE and text. Every statement is sent at least once."""
    outcomes = collections.defaultdict(collections.Counter)
    with server.connect(user) as connection:
        for statement in itertools.cycle(statements):
            if connection.closed or (time.monotonic() > deadline and len(outcomes) == len(statements)):
                return outcomes
            outcome = "40P01"
            while outcome and outcome.startswith("40P01"):  # a deadlock between a migration and a query
                try:
                    cursor = connection.execute(statement)
                    cursor.nextset()  # past a change of role
                    reply = str(cursor.fetchall()) if cursor.description else ""
                    outcome = f"XX000 in {reply}" if "'sqlstate': 'XX000'" in reply else None
                except psycopg.Error as error:
                    reply = outcome = f"{error.sqlstate or 'XX000 connection lost:'} {error}"
            assert user == "postgres" or SECRET not in reply.lower(), statement
            outcomes[statement][outcome] += 1


def storm(server, *clients):
    deadline = time.monotonic() + SECONDS
    with ThreadPoolExecutor(len(clients)) as pool:
        running = [pool.submit(repeat, server, user, statements, deadline) for user, statements in clients]
    assert "terminated by signal" not in server.log()
    return {statement: counts for client in running for statement, counts in client.result().items()}


def errors(outcomes, statements, sqlstate=""):
    return {outcome for statement in statements for outcome in outcomes[statement]
            if outcome and outcome.startswith(sqlstate)}


def test_a_dry_run_survives_the_replacement_of_what_it_judges(server):
    outcomes = storm(server, ("postgres", REPLACEMENTS), ("model", [dry_run("SELECT aliased()")]))
    assert errors(outcomes, outcomes) == set()


def test_nothing_crashes_leaks_or_fails_internally(server):
    prompts = ["SELECT copilot_guard.schema_prompt()", "SELECT count(object) FROM copilot_guard.labels"]
    as_role = [f"SELECT set_config('role', 'model', true); {dry_run(query)}" for query in QUERIES]
    outcomes = storm(
        server, ("postgres", MIGRATIONS), ("postgres", REPLACEMENTS + POLICY_CHANGES), ("postgres", LISTINGS),
        ("model", QUERIES + [dry_run(query) for query in QUERIES]), ("model", prompts), ("app", as_role))
    assert errors(outcomes, MIGRATIONS + REPLACEMENTS + POLICY_CHANGES + LISTINGS) == set()
    assert errors(outcomes, outcomes, "XX") == set()
    assert all(None in outcomes[statement] for statement in [*prompts, *as_role])
