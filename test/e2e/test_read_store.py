"""The stream of reads: its queue, its files and its chain, beside those of the events."""

import collections
import json
import os
import signal
from datetime import datetime, timedelta, timezone

import psycopg
import pytest

from harness.event_store import (Store, line_hash, paused_worker, resealed, running_store, stored_read,
                                 wait_for_crash_recovery, write_history)

START = datetime(2024, 3, 1, tzinfo=timezone.utc)


@pytest.fixture
def events():
    with running_store() as store:
        store.cluster.configure(**{f"copilot_guard.read_{name}": value for name, value in
                                   {"queue_size": "64kB", "file_size": "64kB", "files": 3}.items()})
        store.cluster.restart()
        store.cluster.sql("""SELECT copilot_guard.guard_role('model', '{"record_reads": true}')""")
        store.settle()
        yield store


@pytest.fixture
def reads(events):
    return Store(events.cluster, "read")


def read(store, count):
    with store.cluster.connect("model") as model:
        for _ in range(count):
            assert model.execute("TABLE notes").fetchall() == [(1,)]


def count(store, source):
    return store.cluster.sql(f"SELECT count(*) FROM copilot_guard.{source}")[0][0]


def test_a_full_queue_blocks_no_query_and_costs_no_event(events, reads):
    gaps = "SELECT rule, lost FROM copilot_guard.read_gaps"
    with paused_worker(events):
        read(reads, 1000)
        events.refuse(20)
        (lost,), = events.cluster.sql("SELECT lost_reads FROM copilot_guard.activity WHERE role = 'model'")
        assert 0 < lost < 1000 and events.cluster.sql(gaps) == [("reads_lost", lost)]
    events.settle()
    reads.settle()
    assert events.cluster.sql(gaps) == [("reads_lost", lost)]
    assert count(reads, "reads") == 1000 - lost
    assert events.cluster.sql("SELECT reads FROM copilot_guard.read_totals() WHERE by = 'column'") == [(1000 - lost,)]
    assert events.refused_and_lost() == (20, 0)
    assert reads.problem() is None


def test_reads_rotate_alone_and_their_chain_shows_an_edit(events, reads):
    events.refuse(5)
    for _ in range(8):
        read(reads, 100)
        reads.settle()
    lines = reads.lines()
    assert len(reads.files()) == 3 and json.loads(lines[-1])["seq"] == 800 > len(lines) == count(reads, "reads")
    assert all(json.loads(line)["hash"] == line_hash(line) for line in lines)
    assert events.refused_and_lost() == (5, 0) and reads.problem() is None
    first = reads.files()[0]
    first.write_bytes(first.read_bytes().replace(lines[0], resealed(lines[0], columns=[])))
    assert reads.problem() == f"{first.name}, line 2: the line before this one was replaced"
    assert events.problem() is None


def test_queued_reads_survive_a_crash_and_a_restart(events, reads):
    with paused_worker(events) as worker:
        read(reads, 50)
        os.kill(worker, signal.SIGKILL)
    wait_for_crash_recovery(reads, worker)
    read(reads, 50)
    events.cluster.stop("immediate")
    events.cluster.start()
    read(reads, 1)
    reads.settle()
    assert (count(reads, "reads"), count(reads, "read_gaps"), reads.problem()) == (101, 0, None)


def test_events_are_stored_while_reads_cannot_be(events, reads):
    reads.directory.write_text("in the way")
    read(reads, 10)
    events.refuse(3)
    events.settle()
    assert events.refused_and_lost() == (3, 0) and reads.status("queued_bytes") > 0
    reads.directory.unlink()
    reads.settle()
    assert count(reads, "reads") == 10 and "reads cannot be stored" in events.cluster.log()


def test_totals_agree_with_the_view_in_a_database_of_any_encoding(reads):
    history = [stored_read(START + timedelta(minutes=7 * n), role=f"r{n % 2}", end_user=[None, "é", "日"][n % 3], rows=n,
                           columns=[f"public.t.c{k}" for k in range(n % 4)], sqlstate=None if n % 5 else "22012",
                           named={"public": {"é日": []}}, named_relations=["public.é日"]) for n in range(300)]
    write_history(reads, history, 100)
    cluster, since = reads.cluster, START + timedelta(hours=3)
    sums = "count(*), sum(rows), sum(bytes), count(sqlstate), min(time), max(time)"
    expected = cluster.sql(f"""
        WITH r AS (SELECT * FROM copilot_guard.reads WHERE time >= %s)
        SELECT 'time', role, NULL, date_bin('2 hours', time, 'epoch'), {sums} FROM r GROUP BY 2, 4 UNION ALL
        SELECT 'column', role, c, NULL, {sums} FROM r, unnest(columns) c GROUP BY 2, 3 UNION ALL
        SELECT 'end_user', role, end_user, NULL, {sums} FROM r GROUP BY 2, 3
    """, [since])
    totals = cluster.sql("""SELECT by, role, key, time, reads, rows, bytes, failed, first_time, last_time
                            FROM copilot_guard.read_totals(%s, '2 hours')""", [since])
    assert len(totals) > 40 and collections.Counter(totals) == collections.Counter(expected)
    for step in ["NULL", "'0'", "'1 month'", "'-1 day'"]:
        with pytest.raises(psycopg.errors.InvalidParameterValue, match="step must be"):
            cluster.sql(f"SELECT * FROM copilot_guard.read_totals(step => {step})")

    cluster.sql("CREATE DATABASE latin ENCODING LATIN1 TEMPLATE template0")
    cluster.sql("CREATE EXTENSION copilot_guard", database="latin")
    with cluster.connect(database="latin", client_encoding="UTF8") as latin:
        assert latin.execute("SELECT DISTINCT named_relations, named FROM copilot_guard.reads").fetchall() == [
            (["public.é?"], {"public": {"é?": []}})]


def test_an_edited_member_reads_as_null(reads):
    deep = json.loads("[" * 200 + "]" * 200)
    write_history(reads, [stored_read(START, columns=[1], named="x", rows="many"),
                          stored_read(START, columns=deep, named=deep, rows=deep),
                          stored_read(START, columns=None, named={"\0": 1}, rows=None)], 10)
    rows = reads.cluster.sql("SELECT columns, named, rows, bytes FROM copilot_guard.reads")
    assert rows == [(None, None, None, 12)] * 3
    assert reads.cluster.sql("SELECT reads FROM copilot_guard.read_totals() WHERE by = 'time'") == [(3,)]
