"""`export --from-reads`: whether the list is enough, and what it says where the record is not whole."""

from datetime import datetime, timedelta, timezone

import psycopg
import pytest
import yaml

from harness.cluster import wait_until
from harness.event_store import Store, running_store, stored_read, write_history
from harness.policy_file import policy_command

NOW = datetime.now(timezone.utc)
NOTES = {"public.notes": ["id"]}


@pytest.fixture(scope="module")
def reads():
    with running_store() as events:
        yield Store(events.cluster, "read")


def export(reads, *options, records=True):
    reads.cluster.sql("SELECT copilot_guard.guard_role('model', jsonb_build_object('record_reads', %s))", [records])
    done = policy_command(reads.cluster.url(), "export", "--from-reads", *options)
    assert done.returncode == 0, done.stderr
    return yaml.safe_load(done.stdout)["roles"]["model"]["readable"], done.stderr


def days_ago(days, **members):
    return stored_read(NOW - timedelta(days=days), **members)


def test_a_whole_record_gives_no_warning_and_a_short_one_does(reads):
    write_history(reads, [days_ago(9), days_ago(5), days_ago(3)], 1, closed=True)
    assert export(reads) == (NOTES, "")
    assert "record_reads off now" in export(reads, records=False)[1]
    readable, warnings = export(reads, "--since", "1 day")
    assert readable == {} and "closes everything" in warnings

    reads.files()[0].unlink()
    assert "have been rotated out" in export(reads, "--since", "7 days")[1]
    assert export(reads, "--since", "4 days") == (NOTES, "")


def test_gaps_and_other_databases_are_named(reads):
    gap = {"time": days_ago(5)["time"], "rule": "reads_lost", "lost": 3}
    elsewhere = days_ago(9, database="other", named={"far": {"away": ["a"]}})
    write_history(reads, [elsewhere, gap, days_ago(3)], 10, closed=True)
    readable, warnings = export(reads)
    assert readable == {**NOTES, "far.away": ["a"]}
    assert "other databases" in warnings and "read_gaps" in warnings and "rotated" not in warnings
    assert export(reads, "--since", "4 days") == (NOTES, "")


@pytest.mark.parametrize("since", ["7 days ago", "7", "last week"])
def test_a_period_that_would_close_everything_by_mistake_is_refused(reads, since):
    done = policy_command(reads.cluster.url(), "export", "--from-reads", "--since", since)
    assert (done.returncode, done.stdout) == (2, "") and "--since" in done.stderr


ODD = ["Upper", "a.b", 'say "hi"', '"', "größe", "Ä", "select", "null", " padded ", "a: b #c", "two\nlines", "*"]
SCHEMA = """
CREATE ROLE analyst LOGIN IN ROLE pg_read_all_data;
CREATE TABLE days (id int, day int, n int) PARTITION BY LIST (day); CREATE TABLE day_1 PARTITION OF days DEFAULT;
CREATE TABLE animals (id int, name text); CREATE TABLE cats (lives int) INHERITS (animals);
CREATE TABLE l (k int, a int); CREATE TABLE r (k int, b int); CREATE TABLE whole (a int, b int);
CREATE TABLE placed (a int); CREATE SEQUENCE counter; CREATE MATERIALIZED VIEW kept AS SELECT 1 AS a;
CREATE TABLE inner_rows (a int, b int);
CREATE FUNCTION some_rows() RETURNS SETOF inner_rows STABLE LANGUAGE sql AS 'SELECT * FROM inner_rows';
"""
QUERIES = ["SELECT id FROM days", "SELECT n FROM day_1", "SELECT name FROM animals", "SELECT lives, id FROM cats",
           "SELECT 1 FROM l NATURAL JOIN r", "SELECT to_json(w) FROM whole w", "SELECT ctid FROM placed",
           "SELECT last_value FROM counter", "TABLE kept", "SELECT a FROM some_rows()",
           "WITH unused AS (SELECT b FROM r) SELECT 1", "SELECT x FROM (SELECT a, k AS x FROM l) s WHERE false"]


def test_what_ran_while_observed_runs_under_the_list(site):
    names = ['"' + name.replace('"', '""') + '"' for name in ODD]
    site.sql(SCHEMA + "".join(f"CREATE SCHEMA {n}; CREATE TABLE {n}.{n} ({n} int, other int);" for n in names))
    site.apply({"roles": {"analyst": {"mode": "observe", "record_reads": True}}})
    queries = QUERIES + [f"SELECT {n} FROM {n}.{n}" for n in names]
    answers = [site.sql(query, user="analyst") for query in queries]
    wait_until(lambda: site.sql("SELECT 1 FROM copilot_guard.reads WHERE role = 'analyst' AND named ? '*'"))

    site.apply(site.export("--from-reads").replace("observe", "enforce"))
    assert [site.sql(query, user="analyst") for query in queries] == answers
    for name in names:
        with pytest.raises(psycopg.errors.InsufficientPrivilege, match=r"copilot_guard\[restricted_column"):
            site.sql(f"SELECT other FROM {name}.{name}", user="analyst")
