"""The long run behind `make soak`. A fault names its seed: `--seed N --statements 2000` tries that schema again."""

import argparse
import concurrent.futures
import itertools
import sys

from harness.cluster import running_cluster

from .masked import worlds as masked_worlds
from .sqlsmith import run_sqlsmith
from .two_worlds import ROLES, SERVER_SETTINGS, Report, explore

STATEMENTS_PER_SCHEMA = 2000


def run_two_worlds(explorer, first_seed, statements, jobs):
    sizes = [min(STATEMENTS_PER_SCHEMA, statements - done) for done in range(0, statements, STATEMENTS_PER_SCHEMA)]
    total = Report()
    with running_cluster(**SERVER_SETTINGS) as cluster, concurrent.futures.ProcessPoolExecutor(jobs) as workers:
        cluster.sql(ROLES)
        reports = workers.map(explorer, itertools.repeat(cluster), itertools.count(first_seed), sizes)
        for number, report in enumerate(reports, 1):
            total.add(report)
            if number % 25 == 0:
                print(f"{total.counts['statements']:,} statements, {len(total.faults)} faults", flush=True)
    return total


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--statements", type=int, default=0)
    parser.add_argument("--masked-statements", type=int, default=0)
    parser.add_argument("--sqlsmith-statements", type=int, default=0)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()

    two_worlds = run_two_worlds(explore, options.seed, options.statements, options.jobs)
    print(f"Two worlds:\n{two_worlds}", flush=True)
    masked = run_two_worlds(masked_worlds.explore, options.seed, options.masked_statements, options.jobs)
    print(f"Two worlds, with treatments:\n{masked}", flush=True)
    sqlsmith = run_sqlsmith(options.seed, options.sqlsmith_statements)
    print(f"sqlsmith:\n{sqlsmith}")
    return 1 if two_worlds.faults or masked.faults or sqlsmith.faults else 0


if __name__ == "__main__":
    sys.exit(main())
