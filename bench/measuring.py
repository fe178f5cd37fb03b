"""What the server benchmarks share: clusters, instruction counts and tables."""

import contextlib
import json
import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from harness.cluster import Cluster, running_cluster
from psycopg import pq

NEVER_REACHED = 10**9
# The limits that are on by default keep their values, except the rate, which a benchmark would exceed.
EVERY_LIMIT = dict.fromkeys(
    ["queries_per_minute", "role_queries_per_minute", "rows_per_hour", "max_cost"], NEVER_REACHED)
MARKER = "pg_backend_pid"


@contextlib.contextmanager
def server(library: str, **settings: object) -> Iterator[Cluster]:
    """A cluster with one library or none, and the readers `guarded` and `other`."""
    with running_cluster(shared_preload_libraries=library, autovacuum="off", jit="off", **settings) as cluster:
        for role in ["guarded", "other"]:
            cluster.sql(f"CREATE ROLE {role} LOGIN IN ROLE pg_read_all_data")
        if library:
            cluster.sql(f"CREATE EXTENSION {library}")
        if library == "copilot_guard":
            cluster.sql("SELECT copilot_guard.guard_role('guarded', %s)", [json.dumps(EVERY_LIMIT)])
        yield cluster


def restart_under_callgrind(cluster: Cluster) -> None:
    """From here on a backend writes out and resets its count whenever it calls MARKER."""
    command = ["valgrind", "-q", "--tool=callgrind", f"--dump-before={MARKER}", "--vgdb=no",
               f"--callgrind-out-file={cluster.home}/callgrind.%p", str(cluster.bindir / "postgres")]
    wrapper = cluster.home / "profiled"
    wrapper.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
    wrapper.chmod(0o755)
    cluster.stop()
    cluster.run("pg_ctl", "-D", cluster.data, "-wt", 300, "-l", cluster.home / "server.log", "-p", wrapper, "start")


class Session:
    """Sends the same messages as pgbench, and nothing of its own."""

    def __init__(self, cluster: Cluster, role: str, database: str = "postgres") -> None:
        self.home: Path = cluster.home
        self.connection = pq.PGconn.connect(cluster.url(role, database).encode())
        self.marks = 0
        self.profile = b""

    def close(self) -> None:
        self.connection.finish()

    def check(self, result: pq.abc.PGresult) -> None:
        if result.status not in (pq.ExecStatus.TUPLES_OK, pq.ExecStatus.COMMAND_OK):
            raise RuntimeError(result.error_message.decode())

    def run(self, statement: str) -> None:
        self.check(self.connection.exec_(statement.encode()))

    def run_all(self, statements: Iterable[str]) -> None:
        for statement in statements:
            self.run(statement)

    def prepare(self, name: str, statement: str) -> None:
        self.check(self.connection.prepare(name.encode(), statement.encode()))

    def execute(self, name: str, argument: int) -> None:
        self.check(self.connection.exec_prepared(name.encode(), [b"%d" % argument]))

    def private_kb(self) -> int:
        """Linux only. Shared buffers and the event queue are left out, as they fill up to a fixed size."""
        status = Path(f"/proc/{self.connection.backend_pid}/status").read_text()
        return int(re.findall(r"RssAnon:\s+(\d+)", status)[0])

    def instructions(self, work: Callable[[], None]) -> int:
        """The backend's instructions for `work`, without those of the marks around it."""
        self._mark()
        self._mark()
        marks_alone = self._mark()
        work()
        return self._mark() - marks_alone

    def _mark(self) -> int:
        self.run(f"SELECT {MARKER}()")
        self.marks += 1
        path = self.home / f"callgrind.{self.connection.backend_pid}.{self.marks}"
        self.profile = path.read_bytes()
        path.unlink()
        return next(int(line.split()[1]) for line in self.profile.splitlines() if line.startswith(b"totals:"))


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """In Markdown, as docs/performance.md has it."""
    lines = [header, ["---", *["---:"] * (len(header) - 1)], *rows]
    print(f"\n{title}\n", *("| " + " | ".join(line) + " |" for line in lines), sep="\n", flush=True)
