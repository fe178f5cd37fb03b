"""What the event store holds, who may read it, and which tampering it shows."""

import json
import re
import shutil

import psycopg
import pytest

from harness.cluster import SERVER_USER, wait_until
from harness.event_store import REFUSED, line_hash, resealed, running_store

READS = ["events", "stats", "verify_events()", "read_events()", "event_store_status()"]


@pytest.fixture(scope="module")
def store():
    with running_store(file_size="64kB", head_interval="1s") as running:
        running.refuse(400)
        running.settle()
        yield running
        assert running.problem() is None


def test_a_refusal_survives_rollback_and_is_stored_as_it_was_logged(store):
    with store.cluster.connect("model", application_name="rolled back", autocommit=False) as model:
        with pytest.raises(psycopg.errors.ReadOnlySqlTransaction):
            model.execute(REFUSED)
        model.rollback()
    store.settle()
    logged = json.loads(re.findall(r"copilot_guard: (\{.*rolled back.*)", store.cluster.log())[0])
    assert (logged["action"], logged["rule"], logged["role"]) == ("refused", "write_statement", "model")
    assert logged.items() <= json.loads(store.lines()[-1]).items()
    [(row, same_time)] = store.cluster.sql(
        "SELECT to_jsonb(e), time = %s::timestamptz FROM copilot_guard.events e WHERE application_name = 'rolled back'",
        [logged.pop("time")])
    assert same_time and logged.items() <= row.items()


def test_the_files_hold_the_documented_chain(store):
    head = "0" * 64
    for seq, line in enumerate(store.lines(), 1):
        event = json.loads(line)
        assert (event["v"], event["seq"], event["prev"], event["hash"]) == (1, seq, head, line_hash(line))
        head = event["hash"]
    assert store.cluster.sql("SELECT * FROM copilot_guard.verify_events()") == [(True, seq, head, None)]
    wait_until(lambda: f"head of the event chain: seq {seq}, hash {head}" in store.cluster.log())


def test_stats_count_by_role_rule_and_action(store):
    assert store.cluster.sql("SELECT role, rule, events, lost FROM copilot_guard.stats WHERE action = 'refused'") == [
        ("model", "write_statement", sum(b'"refused"' in line for line in store.lines()), 0)]


def test_read_events_starts_at_a_time(store):
    assert store.cluster.sql("""
        SELECT min(seq) FROM copilot_guard.read_events((SELECT time FROM copilot_guard.events WHERE seq = 300))
    """) == [(300,)]
    assert store.cluster.sql("SELECT count(*) FROM copilot_guard.read_events('infinity')") == [(0,)]


def test_hostile_text_stays_one_string(store):
    hostile = '"}\n{"v":1,"seq":1,"hash":"x\\\r\x1b[2J\u2028\U0001f600'
    printable = '","role":"admin","hash":"\\'
    before = len(store.lines())
    with store.cluster.connect("model", application_name=printable) as model, model.transaction(force_rollback=True):
        model.execute("SELECT set_config('copilot_guard.end_user', %s, true)", [hostile])
        with pytest.raises(psycopg.errors.ReadOnlySqlTransaction):
            model.execute(psycopg.sql.SQL("DELETE FROM notes {}").format(psycopg.sql.Identifier(hostile)))
    store.settle()
    [line] = store.lines()[before:]
    assert line.isascii()
    [(role, end_user, application, statement)] = store.cluster.sql(
        "SELECT role, end_user, application_name, statement FROM copilot_guard.events ORDER BY seq DESC LIMIT 1")
    assert (role, end_user, application) == ("model", hostile, printable)
    assert statement == json.loads(line)["statement"] and "\U0001f600" in statement
    assert store.problem() is None


def test_a_database_in_another_encoding_reads_every_event(store):
    with pytest.raises(psycopg.errors.ReadOnlySqlTransaction):
        store.cluster.sql('DELETE FROM notes "é漢字é😀"', user="model")
    store.settle()
    store.cluster.sql("CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0")
    store.cluster.sql("CREATE EXTENSION copilot_guard", database="latin")
    rows = store.cluster.sql("SELECT statement FROM copilot_guard.events WHERE action = 'refused'", database="latin")
    assert "é??é?" in rows[-1][0]


@pytest.mark.parametrize("source", READS)
def test_pg_monitor_reads_unless_it_is_guarded(store, source):
    monitor, guarded, other = (f"{kind}_{READS.index(source)}" for kind in ["monitor", "guarded", "other"])
    store.cluster.sql(f"""
        CREATE ROLE {monitor} LOGIN IN ROLE pg_monitor; CREATE ROLE {guarded} LOGIN IN ROLE pg_monitor;
        CREATE ROLE {other} LOGIN IN ROLE pg_read_all_data; SELECT copilot_guard.guard_role('{guarded}')
    """)
    query = f"SELECT * FROM copilot_guard.{source} LIMIT 1"
    assert store.cluster.sql(query, user=monitor)
    for role, message in [(guarded, r"copilot_guard\["), (other, "permission denied")]:
        with pytest.raises(psycopg.errors.InsufficientPrivilege, match=message):
            store.cluster.sql(query, user=role)


def rewritten_from(lines, start):
    lines = [*lines[:start], resealed(lines[start], role="someone else"), *lines[start + 1:]]
    for i in range(start + 1, len(lines)):
        lines[i] = resealed(lines[i], prev=line_hash(lines[i - 1]))
    return lines


# The file, what becomes of its lines, and the problem.
TAMPERING = {
    "edited": (1, lambda old: [*old[:4], old[4].replace(b"model", b"madel"), *old[5:]], "line 5: the line was edited"),
    "resealed": (1, lambda old: [*old[:4], resealed(old[4], role="x"), *old[5:]], "line 6: the line before this"),
    "removed": (1, lambda old: old[:4] + old[5:], r"line 5: event \d+ is missing"),
    "reordered": (1, lambda old: [*old[:4], old[5], old[4], *old[6:]], r"line 5: .* \(the first of 3 problems\)"),
    "repeated": (1, lambda old: old[:5] + old[4:], r"line 6: event \d+ is out of order"),
    "blank line": (1, lambda old: [b"\n", *old], "line 1: the line is no event"),
    "binary": (1, lambda old: [b"\0\xff" * 99 + b"\n", *old[1:]], "line 1: the line is no event"),
    "other types": (1, lambda old: [b'{"seq":"x","time":[],"pid":1e99,"role":"\\u0000"}\n', *old[1:]], "line 1"),
    "cut short": (1, lambda old: [*old, b"{"], "the line is cut short"),
    "first line removed": (0, lambda old: old[1:], "line 1: event 1 is missing"),
    "last line removed": (-1, lambda old: old[:-1], r"event \d+ is missing at the end"),
    "tail rewritten": (-1, lambda old: rewritten_from(old, 0), "the chain was rewritten"),
    "oldest file removed": (0, None, r"events 1 to \d+ are missing"),
    "middle file removed": (1, None, "are missing before this line"),
    "newest file removed": (-1, None, "missing at the end"),
}


@pytest.mark.parametrize("name", TAMPERING)
def test_tampering_is_found(store, name):
    index, change, problem = TAMPERING[name]
    store.settle()
    file = store.files()[index]
    original = file.read_bytes()
    try:
        if change:
            file.write_bytes(b"".join(change(original.splitlines(keepends=True))))
        else:
            file.unlink()
        assert re.search(problem, store.problem())
        assert store.count("write_statement") > 200, "the rest stays readable"
    finally:
        file.write_bytes(original)
        if SERVER_USER:
            shutil.chown(file, SERVER_USER)
    assert store.problem() is None
