"""Makes refusals on a cluster of a test's own, and looks at its event store."""

import contextlib
import hashlib
import json
import os
import shutil
import signal
import subprocess

import psycopg

from harness.cluster import running_cluster, wait_until

REFUSED = "DELETE FROM notes;\n"


class Store:
    """One of the two streams, by its noun: "event" or "read"."""

    def __init__(self, cluster, noun="event"):
        self.cluster = cluster
        self.noun = noun
        self.directory = cluster.data / "copilot_guard_events" / ("reads" if noun == "read" else "")

    def start_refusals(self, count):
        script = self.cluster.home / f"refusals-{count}.sql"
        if not script.exists():
            script.write_text(REFUSED * count)
        command = [self.cluster.bindir / "psql", "-Xq", "-f", script, self.cluster.url("model")]
        return subprocess.Popen(command, stderr=subprocess.DEVNULL)

    def refuse(self, count=1, connections=1):
        for client in [self.start_refusals(count) for _ in range(connections)]:
            assert client.wait() == 0

    def status(self, column):
        return self.cluster.sql(f"SELECT {column} FROM copilot_guard.{self.noun}_store_status()")[0][0]

    def settle(self):
        """Waits until every event is written or recorded as lost."""
        settled = "worker_pid > 0 AND queued_bytes = 0 AND unrecorded_lost = 0 AND problem IS NULL"
        wait_until(lambda: self.status(settled))

    def refused_and_lost(self):
        return self.cluster.sql("""
            SELECT coalesce(sum(events) FILTER (WHERE action = 'refused'), 0), coalesce(sum(lost), 0)
            FROM copilot_guard.stats
        """)[0]

    def count(self, rule):
        return self.cluster.sql("SELECT count(*) FROM copilot_guard.events WHERE rule = %s", [rule])[0][0]

    def problem(self):
        ok, problem = self.cluster.sql(f"SELECT ok, problem FROM copilot_guard.verify_{self.noun}s()")[0]
        assert ok == (problem is None)
        return problem

    def files(self):
        return sorted(self.directory.glob(f"{self.noun}s-*.jsonl"))

    def lines(self):
        return [line for file in self.files() for line in file.read_bytes().splitlines(keepends=True)]


@contextlib.contextmanager
def paused_worker(store):
    worker = store.status("worker_pid")
    os.kill(worker, signal.SIGSTOP)
    try:
        yield worker
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.kill(worker, signal.SIGCONT)


def wait_for_crash_recovery(store, old_worker):
    def has_new_worker():
        with contextlib.suppress(psycopg.OperationalError):
            return store.status("worker_pid") not in (None, old_worker)

    wait_until(has_new_worker)
    store.settle()


def line_hash(line):
    """Follows the documented format, and shares no code with the server."""
    return hashlib.sha256(line[:line.rindex(b',"hash":')]).hexdigest()


def resealed(line, **changes):
    """The line with other values and a hash that fits them."""
    text = json.dumps({**json.loads(line), **changes}, separators=(",", ":")).encode()
    return text[:text.rindex(b',"hash":')] + f',"hash":"{line_hash(text)}"}}\n'.encode()


def write_history(store, events, events_per_file, closed=False):
    """Replaces the store with a chain of these events, while the server is down. Unless closed, it was interrupted."""
    store.cluster.stop()
    shutil.rmtree(store.directory, ignore_errors=True)
    store.directory.mkdir(mode=0o700)
    os.chown(store.directory, store.cluster.data.stat().st_uid, -1)
    lines, previous = [], "0" * 64
    for seq, event in enumerate(events, 1):
        text = json.dumps({"v": 1, "seq": seq, **event, "prev": previous}, separators=(",", ":"))[:-1]
        previous = hashlib.sha256(text.encode()).hexdigest()
        lines.append(f'{text},"hash":"{previous}"}}\n')
    for start in range(0, len(lines), events_per_file):
        path = store.directory / f"{store.noun}s-{start + 1:020}.jsonl"
        path.write_text("".join(lines[start:start + events_per_file]))
    if closed:
        anchor = {"v": 1, "first_seq": 1, "seq": len(lines), "hash": previous, "closed": True, "lost": 0,
                  "directory_inode": store.directory.stat().st_ino}
        (store.directory / "anchor").write_text(json.dumps(anchor) + "\n")
    for path in store.directory.iterdir():
        os.chown(path, store.directory.stat().st_uid, -1)
    store.cluster.start()
    store.settle()


def stored_event(time, **members):
    return {"time": time.strftime("%Y-%m-%dT%H:%M:%S.%fZ"), "action": "refused", "rule": "write_statement",
            "severity": "high", "role": "model", "end_user": None, "database": "postgres", "application_name": "psql",
            "client_addr": "127.0.0.1", "pid": 4711, "object": None, "statement": REFUSED.strip(), **members}


def stored_read(time, **members):
    return {"time": time.strftime("%Y-%m-%dT%H:%M:%S.%fZ"), "role": "model", "end_user": None, "database": "postgres",
            "application_name": "psql", "client_addr": "127.0.0.1", "statement": "SELECT id FROM notes",
            "named_relations": ["public.notes"], "columns": ["public.notes.id"], "named": {"public": {"notes": ["id"]}},
            "masked": [], "rows": 1, "bytes": 12, "duration_us": 250, "sqlstate": None, **members}


@contextlib.contextmanager
def running_store(**settings):
    with running_cluster(**{f"copilot_guard.event_{name}": value for name, value in settings.items()}) as cluster:
        cluster.sql("""
            CREATE EXTENSION copilot_guard;
            CREATE TABLE notes AS SELECT 1 AS id;
            CREATE ROLE model LOGIN; GRANT ALL ON notes TO model;
            SELECT copilot_guard.guard_role('model', '{"queries_per_minute": null}')
        """)
        store = Store(cluster)
        store.settle()
        yield store
