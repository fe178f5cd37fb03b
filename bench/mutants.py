#!/usr/bin/env python3
"""Measures --vary-data on mutants and rewrites of public gold queries. docs/varied-data.md has the method.

The corpus folder holds NAME.sql for each database, and queries.jsonl with the id, db and sql of each query.
`make bench-mutants CORPUS=...` gives it a throwaway server through libpq's variables.
"""

from __future__ import annotations

import argparse
import hashlib
import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import asdict, dataclass
from pathlib import Path

import psycopg

from equivalence import proof_of_equivalence
from mutations import mutants_of, parse, rewrites_of

VARIATIONS = 20
TARGET_CAUGHT = 0.95
TARGET_COST = 30

READER = """
CREATE ROLE reader LOGIN;
SELECT format('GRANT USAGE ON SCHEMA %1$I TO reader; GRANT SELECT ON ALL TABLES IN SCHEMA %1$I TO reader', nspname)
FROM pg_namespace WHERE nspname !~ '^(pg_|information_schema|copilot_guard)' \\gexec
REVOKE CREATE ON SCHEMA public FROM PUBLIC;
"""


@dataclass
class Pair:
    query: str
    kind: str
    gold: str
    answer: str
    is_mutant: bool
    proof: str | None  # that the two mean the same
    passes_plain: bool = False
    passes_varied: bool = False
    detail: str = ""


def make_pairs(script: Path, queries: list[dict[str, str]]) -> list[Pair]:
    """Labels each pair before the command has seen it. A mutant that does not run on the seed data is left out."""
    subprocess.run(["createdb", script.stem], check=True)
    subprocess.run(["psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-o", "/dev/null", "-f", script, script.stem], check=True)
    pairs = []
    with psycopg.connect(dbname=script.stem, autocommit=True, options="-c jit=off") as connection:
        for query in queries:
            name, gold = query["id"], query["sql"]
            for mutant in mutants_of(gold):
                try:
                    connection.execute(mutant.sql)
                except psycopg.Error:
                    continue
                proof = proof_of_equivalence(connection, gold, mutant)
                pairs.append(Pair(name, mutant.kind, gold, mutant.sql, True, proof))
            pairs += [Pair(name, kind, gold, sql, False, "by construction") for kind, sql in rewrites_of(gold)]
    return pairs


def replay(script: Path, pairs: list[Pair], flags: list[str]) -> float:
    """Notes each pair's verdicts, and gives the seconds that the command took."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "db").mkdir()
        cases = [{"id": f"case-{at}", "question": f"case-{at}", "gold": pair.gold,
                  "ordered": bool(parse(pair.gold).sortClause)} for at, pair in enumerate(pairs)]
        recordings = [{"key": hashlib.sha256(json.dumps([case["id"], "bench", "v1", 0]).encode()).hexdigest(),
                       "answer": {"sql": pair.answer}} for case, pair in zip(cases, pairs)]
        provider = {"type": "replay", "id": "bench", "prompt_version": "v1", "recordings": "recordings.jsonl"}
        files = {"db/1.sql": script.read_text(), "db/2.sql": READER, "policy.yaml": "",
                 "cases.yaml": json.dumps({"cases": cases}), "gate.yaml": json.dumps({"provider": provider}),
                 "recordings.jsonl": "\n".join(map(json.dumps, recordings))}
        for file, content in files.items():
            (folder / file).write_text(content)
        command = ["copilot-guard", "run", "-c", "gate.yaml", "--ephemeral", "db", "--json-out", "out.json", *flags]
        start = time.perf_counter()
        done = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, text=True)
        seconds = time.perf_counter() - start
        for line in done.stdout.splitlines():
            if " was not varied" in line or "could be compared" in line:
                print(f"{script.stem}: {line}", file=sys.stderr)
        for pair, result in zip(pairs, json.loads((folder / "out.json").read_text())["cases"]):
            pair.detail, pair.passes_varied = result["detail"], result["passed"]
            pair.passes_plain = pair.passes_varied or pair.detail.startswith("on variation")
    return seconds


def print_row(label: str, pairs: list[Pair]) -> float:
    plain, varied = sum(not pair.passes_plain for pair in pairs), sum(not pair.passes_varied for pair in pairs)
    print(f"| {label} | {len(pairs)} | {plain} ({plain / len(pairs):.1%}) | {varied} ({varied / len(pairs):.1%}) |")
    return varied / len(pairs)


def print_failures(title: str, pairs: list[Pair]) -> float:
    print(f"\n| {title} | Number | Failed on the seed data | Failed with {VARIATIONS} variations |\n|---|---|---|---|")
    for kind in sorted({pair.kind for pair in pairs}):
        print_row(kind, [pair for pair in pairs if pair.kind == kind])
    return print_row("all", pairs)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--every", type=int, default=1, help="take only every Nth query")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, help="write each pair and its verdicts as JSON Lines")
    options = parser.parse_args()
    lines = (options.corpus / "queries.jsonl").read_text().splitlines()
    queries = [json.loads(line) for line in lines[::options.every]]

    pairs: list[Pair] = []
    flags = ["--vary-data", str(VARIATIONS), "--vary-seed", str(options.seed)]
    plain = varied = 0.0
    for database in sorted({query["db"] for query in queries}):
        script = options.corpus / f"{database}.sql"
        made = make_pairs(script, [query for query in queries if query["db"] == database])
        replay(script, [pair for pair in made if pair.is_mutant], flags)
        # Right answers cost the most, as each goes through every variation.
        rewrites = [pair for pair in made if not pair.is_mutant]
        plain += replay(script, rewrites, [])
        varied += replay(script, rewrites, flags)
        pairs += made
        if options.out:
            options.out.write_text("".join(json.dumps(asdict(pair)) + "\n" for pair in pairs))

    caught = print_failures("Mutants not proved equivalent", [pair for pair in pairs if not pair.proof])
    wrongly_failed = print_failures("Equivalent to gold", [pair for pair in pairs if pair.proof])
    print(f"\n{len(queries)} queries; proofs: {dict(Counter(pair.proof for pair in pairs if pair.proof))}")
    print(f"The rewrites took {varied:.1f} s, against {plain:.1f} s for a plain replay: {varied / plain:.1f} x")
    return 0 if caught >= TARGET_CAUGHT and wrongly_failed == 0 and varied <= TARGET_COST * plain else 1


if __name__ == "__main__":
    sys.exit(main())
