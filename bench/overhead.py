"""What the guard and its alternatives add to `pgbench -S`, in instructions and in throughput."""

import argparse
import contextlib
import random
import re
import statistics
from dataclasses import dataclass
from pathlib import Path

from harness.cluster import Cluster
from measuring import Session, print_table, restart_under_callgrind, server, verdict

PROTOCOLS = ["simple", "prepared"]
ACCOUNTS = 100_000
QUERY = "SELECT abalance FROM pgbench_accounts WHERE aid = {0};"


@dataclass(frozen=True)
class Setup:
    name: str
    library: str = ""
    role: str = "other"
    statements: tuple[str, ...] = (QUERY,)
    targets: tuple[float, float] | None = None  # the most that may be added, for each of PROTOCOLS


BARE = Setup("bare server")
SETUPS = [
    BARE,
    Setup("copilot_guard, guarded role", "copilot_guard", "guarded", targets=(0.04, 0.08)),
    Setup("copilot_guard, record_reads", "copilot_guard", "recorded", targets=(0.08, 0.08)),
    Setup("the same, each text new", "copilot_guard", "recorded", statements=(f"/* {{0}} */ {QUERY}",)),
    Setup("copilot_guard, other role", "copilot_guard", targets=(0.005, 0.005)),
    Setup("pg_stat_statements", "pg_stat_statements"),
    Setup("pgaudit (read)", "pgaudit"),
    Setup("EXPLAIN before each query", statements=(f"EXPLAIN (FORMAT JSON) {QUERY}", QUERY)),
]


def load(cluster: Cluster, library: str) -> None:
    cluster.run("pgbench", "-iq", cluster.url())
    if library == "copilot_guard":
        cluster.sql("SELECT copilot_guard.restrict_column('pgbench_accounts', 'filler')")
        cluster.sql("""
            CREATE ROLE recorded LOGIN IN ROLE pg_read_all_data;
            SELECT copilot_guard.guard_role('recorded', policy || '{"record_reads": true}')
            FROM copilot_guard.guarded_roles WHERE role = 'guarded'::regrole
        """)
    if library == "pgaudit":
        cluster.sql("ALTER ROLE other SET pgaudit.log = 'read'")


def instructions(cluster: Cluster, setup: Setup, protocol: str, count: int, profiles: Path) -> float:
    accounts = random.Random(1).sample(range(1, ACCOUNTS + 1), count)
    with contextlib.closing(Session(cluster, setup.role)) as session:
        def work() -> None:
            for account in accounts:
                for number, statement in enumerate(setup.statements):
                    if protocol == "prepared":
                        session.execute(f"P{number}", account)
                    else:
                        session.run(statement.format(account))

        if protocol == "prepared":
            for number, statement in enumerate(setup.statements):
                session.prepare(f"P{number}", statement.format("$1"))
        work()  # fills the caches and the buffers
        total = session.instructions(work)
        (profiles / re.sub(r"\W+", "-", f"{setup.name} {protocol}")).write_bytes(session.profile)
    return total / count


def report_instructions(clusters: dict[str, Cluster], setups: list[Setup], count: int, profiles: Path) -> None:
    profiles.mkdir(parents=True, exist_ok=True)
    for cluster in clusters.values():
        restart_under_callgrind(cluster)
    counts = {
        setup: [instructions(clusters[setup.library], setup, protocol, count, profiles) for protocol in PROTOCOLS]
        for setup in setups
    }
    rows = []
    for setup in setups:
        added = [own / bare - 1 for own, bare in zip(counts[setup], counts[BARE])]
        figures = [text for own, share in zip(counts[setup], added) for text in (f"{own:,.0f}", f"{share:+.2%}")]
        targets = [f"{most:.1%} {verdict(share <= most)}" for share, most in zip(added, setup.targets or ())]
        rows.append([setup.name, *figures, ", ".join(targets)])
    print_table(f"Instructions per query, over {count:,} queries (profiles are in {profiles})",
                ["", "Simple", "Added", "Prepared", "Added", "Targets"], rows)


def throughput(cluster: Cluster, setup: Setup, protocol: str, seconds: int) -> float:
    script = cluster.home / "script.sql"
    script.write_text("\n".join([f"\\set aid random(1, {ACCOUNTS})", *(s.format(":aid") for s in setup.statements)]))
    options = ["-n", "-f", script, "-M", protocol, "-T", seconds, "-h", cluster.home, "-p", cluster.port]
    output = cluster.run("pgbench", *options, "-U", setup.role, "postgres").stdout
    return float(re.findall(r"^tps = ([\d.]+)", output, re.MULTILINE)[0])


def report_throughput(clusters: dict[str, Cluster], setups: list[Setup], rounds: int, seconds: int) -> None:
    rates: dict[tuple[Setup, str], list[float]] = {(setup, protocol): [] for setup in setups for protocol in PROTOCOLS}
    order = random.Random(1)
    for _ in range(rounds):
        for protocol in PROTOCOLS:
            for setup in order.sample(setups, len(setups)):
                rates[setup, protocol].append(throughput(clusters[setup.library], setup, protocol, seconds))

    def figures(setup: Setup, protocol: str) -> list[str]:
        ratios = [own / bare for own, bare in zip(rates[setup, protocol], rates[BARE, protocol])]
        spread = "" if setup is BARE else f" ({min(ratios):.2f} to {max(ratios):.2f})"
        return [f"{statistics.median(rates[setup, protocol]):,.0f}", f"{statistics.median(ratios):.2f}{spread}"]

    print_table(f"Queries per second, median (and range) of {rounds} interleaved rounds of {seconds} s",
                ["", "Simple", "Of bare", "Prepared", "Of bare"],
                [[setup.name, *figures(setup, "simple"), *figures(setup, "prepared")] for setup in setups])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--queries", type=int, default=1000, help="per instruction count; 0 skips the counts")
    parser.add_argument("--rounds", type=int, default=7, help="of pgbench; 0 skips throughput")
    parser.add_argument("--seconds", type=int, default=2, help="per run of pgbench")
    parser.add_argument("--guard-only", action="store_true", help="leave out the alternatives")
    parser.add_argument("--profiles", type=Path, default=Path("build/profiles"), help="for callgrind_annotate")
    options = parser.parse_args()

    with contextlib.ExitStack() as stack:
        clusters = {"": stack.enter_context(server(""))}
        print(clusters[""].sql("SELECT version()")[0][0])
        available = {"", *(name for name, in clusters[""].sql("SELECT name FROM pg_available_extensions"))}
        setups = [setup for setup in SETUPS if not options.guard_only or setup is BARE or "copilot" in setup.library]
        for library in {setup.library for setup in setups} - available:
            print(f"{library} is not installed, so it is left out")
        setups = [setup for setup in setups if setup.library in available]
        for library in {setup.library for setup in setups} - {""}:
            clusters[library] = stack.enter_context(server(library))
        for library, cluster in clusters.items():
            load(cluster, library)
        if options.rounds:
            report_throughput(clusters, setups, options.rounds, options.seconds)
        if options.queries:
            report_instructions(clusters, setups, options.queries, options.profiles)


if __name__ == "__main__":
    main()
