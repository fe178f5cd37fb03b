"""`replica create` against `pg_dump | psql` on the same data, and the lag under pgbench."""

import argparse
import contextlib
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from harness.cluster import Cluster
from harness.replica import Pair, running_servers
from measuring import print_table, verdict

TARGET = 1.5
# What a server has unless it is told otherwise, in place of the tests' impatient settings.
DEFAULTS = {"wal_retrieve_retry_interval": "5s", "log_statement": "none"}


def pgbench(pair: Pair, *options: object) -> list[str]:
    return [str(pair.source.bindir / "pgbench"), *map(str, options), pair.url]


def load_pgbench(pair: Pair, scale: int) -> None:
    subprocess.run(pgbench(pair, "-iq", "--foreign-keys", "-s", scale), env=pair.environment, check=True,
                   capture_output=True)
    pair.write("ALTER TABLE pgbench_history REPLICA IDENTITY FULL")


def load_tables(pair: Pair, scale: int) -> None:
    """As many rows as pgbench has, in 20 tables with two more indexes each."""
    for number in range(20):
        pair.write(f"""
            CREATE TABLE t{number} (id bigint PRIMARY KEY, code text UNIQUE, at timestamptz, amount numeric, note text);
            INSERT INTO t{number} SELECT n, md5(n::text), now() - n * interval '1 s', n / 7.0, repeat('note ', n % 20)
            FROM generate_series(1, {scale * 5000}) n;
            CREATE INDEX ON t{number} (at)""")
    pair.write("VACUUM ANALYZE")


def seconds(pair: Pair, work: Callable[[], object]) -> float:
    pair.target.sql(f"DROP DATABASE {pair.name}")
    pair.target.sql(f"CREATE DATABASE {pair.name}")
    pair.target.restart()
    started = time.monotonic()
    work()
    return time.monotonic() - started


def dump_and_restore(pair: Pair) -> None:
    programs = pair.target.bindir
    subprocess.run(["bash", "-o", "pipefail", "-c", '"$1" --no-owner "$2" | "$3" -Xq -v ON_ERROR_STOP=1 "$4"', "bash",
                    programs / "pg_dump", pair.url, programs / "psql", pair.target.url(database=pair.name)],
                   env=pair.environment, check=True, stdout=subprocess.DEVNULL)


def compare(pair: Pair, rounds: int) -> list[str]:
    times = []
    for _ in range(rounds):
        times.append((seconds(pair, lambda: dump_and_restore(pair)), seconds(pair, lambda: pair.run("create"))))
        pair.run("drop")
    ratio = statistics.median(ours / theirs for theirs, ours in times)
    return [*(f"{statistics.median(column):.1f}" for column in zip(*times)), f"{ratio:.2f}",
            f"{TARGET} {verdict(ratio <= TARGET)}"]


def lag(pair: Pair, clients: int, duration: int) -> list[str]:
    """From a marker's commit on the source until a query on the target sees it."""
    samples: list[float] = []
    with (subprocess.Popen(pgbench(pair, "-n", "-c", clients, "-T", duration), env=pair.environment, text=True,
                           stdout=subprocess.PIPE) as load,
          pair.connect() as source, pair.target.connect(database=pair.name) as target):
        while load.poll() is None:
            mark = time.monotonic_ns()
            source.execute("INSERT INTO marks VALUES (%s)", [mark])
            committed = time.monotonic()
            while not target.execute("SELECT 1 FROM marks WHERE mark = %s", [mark]).fetchone():
                time.sleep(0.001)
            samples.append((time.monotonic() - committed) * 1000)
            time.sleep(0.1)
        rate = float(load.communicate()[0].split("tps = ")[1].split()[0])
    return [str(clients), f"{rate:,.0f}", f"{statistics.median(samples):,.1f}", f"{max(samples):,.1f}"]


def new_pair(servers: tuple[Cluster, Cluster], folder: str) -> Pair:
    pair = Pair(*servers, Path(folder))
    pair.policy.write_text("roles: {llm: {}}")
    return pair


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=int, default=30, help="100,000 rows each")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=int, default=20, help="of each pgbench run")
    options = parser.parse_args()

    with running_servers(**DEFAULTS) as servers, tempfile.TemporaryDirectory() as folder:
        rows = []
        for name, load in [("20 tables with three indexes each", load_tables), ("pgbench's tables", load_pgbench)]:
            pair = new_pair(servers, folder)
            load(pair, options.scale)
            rows.append([name, *compare(pair, options.rounds)])
        print_table(f"{options.scale * 100_000:,} rows: medians of {options.rounds} interleaved rounds",
                    ["Data", "`pg_dump \\| psql`, s", "`replica create`, s", "Ratio", "Target"], rows)
        with contextlib.closing(pair):
            pair.write("CREATE TABLE marks (mark bigint PRIMARY KEY)")
            pair.run("create")
            print_table(f"Lag during {options.seconds} s of pgbench's TPC-B at full speed",
                        ["Clients", "Transactions a second", "Median lag, ms", "Longest, ms"],
                        [lag(pair, clients, options.seconds) for clients in (1, 4)])


if __name__ == "__main__":
    main()
