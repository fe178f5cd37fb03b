"""Time and memory of a guarded role against an unguarded one, where a schema or a habit could make the guard slow."""

import argparse
import contextlib
import re
import statistics
import time
from dataclasses import dataclass, field

from harness.cluster import Cluster
from measuring import Session, print_table, server, verdict
from trials import TRIALS, Trial, Workload

ROLES = ["guarded", "other"]
FACTOR = 10
# Ratios of times vary this much between runs.
NOISE = 1.25
FEWEST_ROUNDS = 3
SETTINGS = {"max_locks_per_transaction": 2048, "shared_buffers": "512MB"}
# The trials measure the guard's work, which a limit would cut short.
POLICY = '{"max_estimated_rows": null, "max_runtime_ms": 600000, "max_result_bytes": 1000000000, "max_rows": 100000}'


@dataclass
class Samples:
    seconds: list[float] = field(default_factory=list)
    kilobytes: int = 0


@dataclass
class Result:
    unguarded_seconds: float
    time: float
    memory: float

    def cells(self) -> list[str]:
        return [f"{self.unguarded_seconds * 1000:,.1f}", f"{self.time:.2f}", f"{self.memory:.2f}"]


class Contestant:
    """Runs a workload as one of the two roles."""

    def __init__(self, cluster: Cluster, database: str, workload: Workload, role: str) -> None:
        self.cluster, self.database, self.workload = cluster, database, workload
        self.login = workload.login or role
        self.statements = [statement.replace("$ROLE", role) for statement in workload.statements]
        self.session = Session(cluster, self.login, database)
        self.samples = Samples()

    def close(self) -> None:
        self.session.close()

    def reconnect(self) -> None:
        self.session.close()
        self.session = Session(self.cluster, self.login, self.database)

    def take_sample(self) -> None:
        if self.workload.first_use:
            self.reconnect()
        started = time.perf_counter()
        for _ in range(self.workload.logins):
            self.reconnect()
            self.session.run_all(self.statements)
        if not self.workload.logins:
            self.session.run_all(self.statements)
        self.samples.seconds.append(time.perf_counter() - started)
        self.samples.kilobytes = max(self.samples.kilobytes, self.session.private_kb())


def measure(cluster: Cluster, database: str, workload: Workload, seconds: float) -> Result:
    """The roles take turns, and swap places each round. The first round only warms up."""
    with contextlib.ExitStack() as stack:
        admin = stack.enter_context(contextlib.closing(Session(cluster, "postgres", database)))
        both = [stack.enter_context(contextlib.closing(Contestant(cluster, database, workload, role)))
                for role in ROLES]
        guarded, other = (contestant.samples for contestant in both)
        deadline = time.monotonic() + seconds
        while len(other.seconds) <= FEWEST_ROUNDS or time.monotonic() < deadline:
            admin.run_all(workload.before_each_round)
            both.reverse()
            for contestant in both:
                contestant.take_sample()
    ratios = [ours / theirs for ours, theirs in zip(guarded.seconds[1:], other.seconds[1:])]
    return Result(statistics.median(other.seconds[1:]), statistics.median(ratios), guarded.kilobytes / other.kilobytes)


class Databases:
    """One for each schema and size, so that trials share what is slow to build and meet nothing else."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.names: dict[tuple[str, ...], str] = {}

    def holding(self, schema: list[str]) -> str:
        if tuple(schema) not in self.names:
            name = self.names[tuple(schema)] = f"trial_{len(self.names)}"
            self.cluster.sql(f"CREATE DATABASE {name}")
            with contextlib.closing(Session(self.cluster, "postgres", name)) as admin:
                admin.run_all(["CREATE EXTENSION copilot_guard", *schema, "CHECKPOINT"])
        return self.names[tuple(schema)]


def row(trial: Trial, size: int, small: Result, large: Result) -> list[str]:
    target = f"{trial.target} {verdict(small.time <= trial.target)}" if trial.target else ""
    scales = large.time <= max(small.time, 1) * NOISE and large.memory <= max(small.memory, 1) * NOISE
    return [trial.name.format(f"{size:,}"), *small.cells(), target, *large.cells(), verdict(scales)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a regular expression for the names of the trials to run")
    parser.add_argument("--scale", type=float, default=1, help="multiplies every size")
    parser.add_argument("--seconds", type=float, default=2, help=f"per trial and size, or {FEWEST_ROUNDS} rounds")
    options = parser.parse_args()

    rows = []
    with server("copilot_guard", **SETTINGS) as cluster:
        cluster.sql("SELECT copilot_guard.guard_role('guarded', %s)", [POLICY])
        cluster.sql("CREATE ROLE app LOGIN IN ROLE guarded, other")
        databases = Databases(cluster)
        for trial in (trial for trial in TRIALS if re.search(options.only, trial.name, re.IGNORECASE)):
            size = max(1, round(trial.size * options.scale))
            workloads = [trial.workload(size), trial.workload(size * FACTOR)]
            small, large = (measure(cluster, databases.holding(each.schema), each, options.seconds)
                            for each in workloads)
            rows.append(row(trial, size, small, large))
    print_table("A guarded role against an unguarded one: the median ratio of times, and the ratio of private memory",
                ["Trial", "Unguarded, ms", "Time", "Memory", "Target",
                 f"At {FACTOR} times the size: unguarded, ms", "Time", "Memory", "Grows no faster"], rows)


if __name__ == "__main__":
    main()
