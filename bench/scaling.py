"""How the guard's instructions grow with the number of restricted tables, and with the depth of views."""

import contextlib
import json
from dataclasses import dataclass

from harness.cluster import Cluster
from measuring import EVERY_LIMIT, Session, print_table, restart_under_callgrind, server, verdict

TABLE_COUNTS = [100, 1000, 10_000]
QUERIED_TABLES = 100
CHAIN_DEPTHS = [1, 10, 25, 50]
SHARED_DEPTHS = [1, 3, 5, 7]
TOLERANCE = 1.1


@dataclass
class Cost:
    """Instructions per query: of an unguarded role on the same server, and what a guarded role takes on top."""

    unguarded: float
    added: float

    @property
    def share(self) -> float:
        return self.added / self.unguarded

    def cells(self) -> list[str]:
        return [f"{self.unguarded:,.0f}", f"{self.added:+,.0f} ({self.share:+.1%})"]


def measure(cluster: Cluster, queries: list[str], repeats: int) -> tuple[Cost, Cost]:
    """The cost of repeated queries, and of their first use in a session."""
    repeated, first = {}, {}
    for role in ["other", "guarded"]:
        with contextlib.closing(Session(cluster, role)) as session:
            session.run("SELECT id FROM warm_up WHERE id = 1")
            first[role] = session.instructions(lambda: session.run_all(queries)) / len(queries)
            repeated[role] = session.instructions(lambda: session.run_all(queries * repeats)) / len(queries) / repeats
    return (Cost(repeated["other"], repeated["guarded"] - repeated["other"]),
            Cost(first["other"], first["guarded"] - first["other"]))


def create_tables(cluster: Cluster, names: list[str]) -> None:
    with cluster.connect() as admin:
        for name in names:
            admin.execute(f"""CREATE TABLE {name} (id int, amount int, secret int);
                              SECURITY LABEL FOR copilot_guard ON COLUMN {name}.secret IS 'restricted'""")


def report(title: str, unit: str, costs: dict[int, tuple[Cost, Cost]], target: str, met: bool) -> None:
    print_table(title, [unit, "Unguarded", "Guard adds", "First use, unguarded", "Guard adds"],
                [[f"{size:,}", *repeated.cells(), *first.cells()] for size, (repeated, first) in costs.items()])
    print(f"\n{target}: {verdict(met)}")


def report_tables(cluster: Cluster) -> None:
    costs = {}
    for existing, count in zip([0, *TABLE_COUNTS], TABLE_COUNTS):
        cluster.restart()
        create_tables(cluster, [f"t{number:05}" for number in range(existing, count)])
        restart_under_callgrind(cluster)
        queried = range(0, count, count // QUERIED_TABLES)
        costs[count] = measure(cluster, [f"SELECT amount FROM t{number:05} WHERE id = 1" for number in queried], 3)
    fewest_and_most = zip(costs[TABLE_COUNTS[0]], costs[TABLE_COUNTS[-1]])
    report(f"Instructions per query, on {QUERIED_TABLES} of the tables with a restricted column", "Tables", costs,
           "The added instructions stay flat",
           all(most.added <= fewest.added * TOLERANCE for fewest, most in fewest_and_most))


def report_views(cluster: Cluster, title: str, prefix: str, body: str, depths: list[int]) -> None:
    """`body` defines a view on the one below it, {0}."""
    create_tables(cluster, [f"{prefix}0"])
    cluster.sql("; ".join(f"CREATE VIEW {prefix}{depth + 1} AS " + body.format(f"{prefix}{depth}")
                          for depth in range(depths[-1])))
    costs = {depth: measure(cluster, [f"SELECT amount FROM {prefix}{depth} WHERE id = 1"], 10) for depth in depths}
    shares = [[cost.share for cost in by_depth] for by_depth in zip(*costs.values())]
    report(title, "Depth", costs, "The guard's share is no larger at the greatest depth",
           all(deepest <= max(others) * TOLERANCE for *others, deepest in shares))


def main() -> None:
    with server("copilot_guard") as cluster:
        # Valgrind fails brk past 8 MB. malloc copes, but the errno that it leaves would be taken for the memory limit.
        cluster.sql("SELECT copilot_guard.guard_role('guarded', %s)",
                    [json.dumps({**EVERY_LIMIT, "max_memory_mb": None})])
        create_tables(cluster, ["warm_up"])
        report_tables(cluster)
        columns = "SELECT id, amount, secret FROM {0}"
        report_views(cluster, "Instructions per query, through a chain of views", "chain", columns, CHAIN_DEPTHS)
        report_views(cluster, "Instructions per query, through views that each read the one below twice", "shared",
                     f"{columns} UNION ALL {columns}", SHARED_DEPTHS)


if __name__ == "__main__":
    main()
