"""A query on the events gets what a plain reading of the files gives, and reads little more than it needs."""

import json
from datetime import datetime, timedelta, timezone

import pytest

from harness.event_store import running_store, stored_event, write_history

START = datetime(2024, 3, 1, tzinfo=timezone.utc)
STATEMENTS = ["SELECT ?", 'SELECT "a"\n\\', "SELECT é", "SELECT \U0001f600", None]


def history():
    """One event a minute. Every 500th was stored a day late, as after a long transaction."""
    for number in range(6000):
        time = START + timedelta(minutes=number - (1440 if number % 500 == 499 else 0), microseconds=number % 2)
        yield stored_event(time, role=f"role {number % 3}", statement=STATEMENTS[number % 5],
                           **({"rule": "events_lost", "lost": number} if number % 700 == 0 else {}))


@pytest.fixture(scope="module")
def store():
    with running_store(file_size="1MB") as running:
        write_history(running, history(), events_per_file=2000)
        assert running.problem() is None
        yield running


def test_every_column_reads_as_the_files_have_it(store):
    rows = store.cluster.sql("SELECT to_jsonb(e) - 'time', time FROM copilot_guard.events e")
    stored = [{"lost": None, **json.loads(line)} for line in store.lines()]
    assert len(rows) > 6000
    unchanged = {"old_value": None, "new_value": None}
    assert rows == [(unchanged | {key: value for key, value in event.items() if key not in ("v", "prev", "time")},
                     datetime.strptime(event["time"], "%Y-%m-%dT%H:%M:%S.%f%z")) for event in stored]


@pytest.mark.parametrize("query", [
    *[f"SELECT * FROM EVENTS WHERE time {comparison} '2024-03-02 08:00Z'" for comparison in "< <= = >= > <>".split()],
    *[f"SELECT seq FROM EVENTS WHERE '2024-03-02 08:00Z' {comparison} time" for comparison in "< <= = >= >".split()],
    "SELECT seq FROM EVENTS WHERE time BETWEEN '2024-03-01 00:59Z' AND '2024-03-01 10:00Z' AND time > '2024-01-01'",
    "SELECT seq FROM EVENTS WHERE time >= date '2024-03-03' AND time < timestamp '2024-03-03 01:00'",
    "SELECT seq FROM EVENTS WHERE time > '-infinity' AND time < 'infinity' AND time < '294276-01-01'",
    "SELECT seq FROM EVENTS WHERE time < '2024-03-01 00:05Z' OR rule = 'events_lost'",
    "SELECT seq FROM EVENTS WHERE time > timestamptz '2024-03-01 12:00Z' + seq * interval '30 s'",
    "SELECT seq FROM EVENTS WHERE time > (SELECT max(time) - interval '1 hour' FROM EVENTS WHERE seq < 99)",
    "SELECT n, (SELECT count(*) FROM EVENTS WHERE time < date '2024-03-01' + n) FROM generate_series(0, 3) n",
    "SELECT * FROM generate_series(0, 3) n, LATERAL (SELECT count(*) FROM EVENTS WHERE time > date '2024-03-01' + n) s",
    "SELECT n, e.seq FROM generate_series(1, 9) n LEFT JOIN EVENTS e ON e.seq = n AND e.time > '2024-03-01 00:05Z'",
    "SELECT n, t FROM generate_series(0, 9) n LEFT JOIN (SELECT seq, coalesce(role, '') t FROM EVENTS) e ON seq = n",
    "SELECT a.role, b.statement FROM EVENTS a JOIN EVENTS b ON a.lost = b.seq WHERE a.time > '2024-03-03'",
    "SELECT seq FROM (SELECT * FROM EVENTS UNION ALL SELECT * FROM EVENTS) u WHERE time > '2024-03-05' AND role ~ '1'",
    "SELECT e::text FROM EVENTS e WHERE statement ~ 'é' ORDER BY hash LIMIT 5",
    "SELECT count(*) FROM EVENTS",
])
def test_a_query_gives_what_it_gives_on_a_copy_of_the_events(store, query):
    with store.cluster.connect(options="-c timezone=Asia/Tokyo") as admin:
        admin.execute("CREATE TEMP TABLE every_event AS TABLE copilot_guard.events")
        expected = admin.execute(query.replace("EVENTS", "every_event")).fetchall()
        found = admin.execute(query.replace("EVENTS", "copilot_guard.events")).fetchall()
    assert expected and sorted(found, key=str) == sorted(expected, key=str)


def test_a_prepared_filter_follows_its_parameter(store):
    with store.cluster.connect(options="-c plan_cache_mode=force_generic_plan") as admin:
        query = "SELECT count(*) FROM copilot_guard.read_events(%s) WHERE time < %s"
        counts = [admin.execute(query, [START, end], prepare=True).fetchone()[0]
                  for end in [START + timedelta(minutes=5), START + timedelta(minutes=9), None]]
    assert counts == [5, 9, 0]


def test_a_span_costs_a_new_session_only_its_part_of_the_files(store):
    store.cluster.sql("SELECT FROM copilot_guard.events WHERE time > now()")
    store.refuse()
    store.settle()
    with store.cluster.connect() as admin:
        def bytes_read():
            query = "SELECT substring(pg_read_file('/proc/self/io') FROM 'rchar: ([0-9]+)')::int"
            return admin.execute(query).fetchone()[0]

        admin.execute("SELECT FROM copilot_guard.events WHERE time > now() AND time < now()")
        before = bytes_read()
        span = "time BETWEEN '2024-03-03 10:00Z' AND '2024-03-03 11:00Z'"
        assert admin.execute(f"SELECT count(*) FROM copilot_guard.events WHERE {span}").fetchone() == (60,)
        assert bytes_read() - before < sum(file.stat().st_size for file in store.files()) / 10
    assert store.cluster.sql("SELECT rule FROM copilot_guard.events WHERE time > now() - interval '1 day'")[-1] == (
        "write_statement",)


@pytest.mark.parametrize("line, expected", [
    ('{ "seq": 7, "rule": "spaced", "more": [1, {}] }', (7, "spaced", None)),
    ('{"s\\u0065q":7,"rule":"é","rule":"twice"}', (7, "twice", None)),
    ('{"seq":7.5,"rule":7,"time":"yesterday"}', (None, None, None)),
    ('{"seq":-7,"rule":"a\\u0000","time":"1999-12-31T23:59:59.5Z"}',
     (-7, "a?", datetime(1999, 12, 31, 23, 59, 59, 5, timezone.utc))),
    ("{}", (None, None, None)),
    *[(line, None) for line in ['{"seq":07}', '{"seq":-07}', '{"seq":7,}', '{"seq":7}}', '{"rule":"\\x"}',
                                '{"rule":"\t"}', '{"rule":"\\ud800"}', '{"rule":"\\u12"}', '{"rule":"',
                                '{"seq":}', '{"rule":"long enough\x1f for words"}', "[]", ""]],
])
def test_an_edited_line_reads_as_json_or_is_skipped_with_a_warning(store, line, expected):
    line = line.replace('{"', '{"v":1,"', 1)  # as the writer starts a line
    file, warnings = store.files()[0], []
    original = file.read_bytes()
    early = "SELECT count(*) FROM copilot_guard.events WHERE time < '2024-03-01 00:03Z'"
    with store.cluster.connect() as admin:
        before = admin.execute(early).fetchone()[0]
        admin.add_notice_handler(lambda notice: warnings.append(notice.message_primary))
        try:
            file.write_bytes(line.encode() + original[original.index(b"\n"):])
            assert admin.execute(early).fetchone()[0] == before - 1 + bool(expected and expected[2])
            first = admin.execute("SELECT seq, rule, time FROM copilot_guard.events LIMIT 1").fetchone()
        finally:
            file.write_bytes(original)
    assert (first, warnings) == (expected, []) if expected else first[0] == 2 and "not JSON" in warnings[-1]
