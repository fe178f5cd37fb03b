"""Measures how many true and how many random figures is_grounded accepts. Run it with `make bench-grounding`.

The folder holds sets of public queries: each a `queries.jsonl` with `db` and `sql`, beside each `DB.sql`.
"""

import argparse
import json
import random
import sys
from collections import Counter
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path

import psycopg
from claims import KINDS, Claim, Row, claims_about, grown
from harness.cluster import Cluster, running_cluster
from measuring import print_table, verdict

SIZES = (1, 10, 100, 1000)
CLAIMS_PER_CELL = 200
LEAST_TO_GROW = 10
LEAST_TRUE = 0.95
MOST_RANDOM = 0.10
LARGE_TABLES = """SELECT 'TABLE ' || relid::regclass FROM pg_stat_user_tables JOIN pg_class c ON c.oid = relid
                  WHERE reltuples >= 100"""
CHECK = """SELECT copilot_guard.is_grounded(sentence, %s::jsonb)
           FROM unnest(%s::text[]) WITH ORDINALITY AS listed (sentence, place) ORDER BY place"""

# The accepted and the tried, by wording, kind, size and version of the claim.
Tally = Counter[tuple[str, str, int, str]]


def results_in(cluster: Cluster, folder: Path) -> Iterator[list[Row]]:
    """The first rows of each query's result, and of each large table."""
    for listing in sorted(folder.glob("*/queries.jsonl")):
        queries = [json.loads(line) for line in listing.read_text("utf-8-sig").split("\n") if line.strip()]
        for name in sorted({query["db"] for query in queries}):
            script = (listing.parent / f"{name}.sql").read_text("utf-8-sig")
            if "INSERT" not in script.upper() and "COPY " not in script.upper():
                continue
            cluster.sql(f'CREATE DATABASE "{name}"')
            (cluster.home / "load.sql").write_text(script)
            cluster.run("psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-f", "load.sql", cluster.url(database=name))
            with cluster.connect(database=name) as connection:
                connection.execute("ANALYZE")
                tables = [sql for (sql,) in connection.execute(LARGE_TABLES)]
                for sql in sorted({query["sql"] for query in queries if query["db"] == name}.union(tables)):
                    rows = connection.execute(f"SELECT to_jsonb(r.*)::text FROM ({sql}\n) r LIMIT {SIZES[-1]}")
                    yield [json.loads(row, parse_float=Decimal, parse_int=Decimal) for (row,) in rows]


def to_json(rows: list[Row]) -> str:
    return json.dumps(rows, default=lambda number: int(number) if number == int(number) else float(number))


def draw_claims(results: list[list[Row]], size: int, chance: random.Random) -> Iterator[tuple[str, list[Claim]]]:
    fitting = [rows for rows in results if len(rows) >= min(size, LEAST_TO_GROW)]
    print(f"{size} rows: {len(fitting)} results, {sum(len(rows) < size for rows in fitting)} of them grown", flush=True)
    for rows in fitting:
        rows = grown(rows, size, chance)
        yield to_json(rows), list(claims_about(rows, -(-CLAIMS_PER_CELL // len(fitting)), chance))


def report(accepted: Tally, tried: Tally, wording: str) -> bool:
    def rate(version: str, kinds: tuple[str, ...], sizes: tuple[int, ...]) -> float | None:
        keys = [(wording, kind, size, version) for kind in kinds for size in sizes]
        total = sum(tried[key] for key in keys)
        return sum(accepted[key] for key in keys) / total if total else None

    def cell(kinds: tuple[str, ...], sizes: tuple[int, ...]) -> str:
        rates = [rate(version, kinds, sizes) for version in ("true", "random", "near")]
        return " / ".join("-" if each is None else f"{100 * each:.1f}" for each in rates)

    columns = [*((size,) for size in SIZES), SIZES]
    rows = [[name, *(cell(kinds, sizes) for sizes in columns)]
            for name, kinds in [*((kind, (kind,)) for kind in KINDS), ("All", KINDS)]]
    count = sum(number for key, number in tried.items() if key[0] == wording and key[3] == "true")
    print_table(f"{count} {wording} claims. Accepted, in percent: true / random / near",
                ["Kind", *(f"{size:,} rows" for size in SIZES), "All"], rows)
    met = (rate("true", KINDS, SIZES) or 0) >= LEAST_TRUE and (rate("random", KINDS, SIZES) or 0) <= MOST_RANDOM
    print(f"\nAt least {LEAST_TRUE:.0%} of the true and at most {MOST_RANDOM:.0%} of the random: {verdict(met)}")
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=2)
    parser.add_argument("--verbose", action="store_true", help="print each sentence that got the wrong verdict")
    arguments = parser.parse_args()
    chance = random.Random(arguments.seed)
    accepted: Tally = Counter()
    tried: Tally = Counter()
    with running_cluster() as cluster, cluster.connect() as checker:
        checker.execute("CREATE EXTENSION copilot_guard")
        try:
            results = list(results_in(cluster, arguments.folder))
        except (OSError, ValueError, KeyError, psycopg.Error) as error:
            parser.error(f"cannot run the queries in that folder: {error!r}")
        if not any(results):
            parser.error("no */queries.jsonl in that folder has a query that returns rows")
        for size in SIZES:
            for result, claims in draw_claims(results, size, chance):
                sentences = [((claim.wording, claim.kind, size, version), sentence)
                             for claim in claims for version, sentence in claim.sentences.items()]
                verdicts = checker.execute(CHECK, [result, [sentence for _, sentence in sentences]])
                for (key, sentence), (is_grounded,) in zip(sentences, verdicts):
                    tried[key] += 1
                    accepted[key] += is_grounded
                    if arguments.verbose and is_grounded != (key[3] == "true"):
                        print(*key, sentence)
    return 0 if all([report(accepted, tried, "named"), report(accepted, tried, "bare")]) else 1


if __name__ == "__main__":
    sys.exit(main())
