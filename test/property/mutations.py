"""Removes one lineage rule at a time from a copy of the source, and expects the two-worlds test to find a leak."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from harness.cluster import running_cluster
from harness.shop import PROJECT

from .two_worlds import ROLES, SERVER_SETTINGS, explore

SEEDS = range(200)
CONTROL_SEEDS = range(8)
STATEMENTS_PER_SCHEMA = 750

# The rule, a piece of its code that occurs once in src/, and what that becomes.
MUTATIONS = [
    ("WHERE is a use", "evaluate(scope, from->quals);", ""),
    ("HAVING is a use", "evaluate(scope, query->havingQual);", ""),
    ("a join condition is a use", "evaluate(scope, item);", "{}"),
    ("a whole row holds every column", "if (number != 0) return;", "return;"),
    ("a subquery's result is a use", "consume_all(inner);", "{}"),
    ("a set operation has two branches", "consume_branches(scope, operation->rarg, output);", ""),
    ("a window's keys flow to its result", "evaluate_frame(*scope_, window);", "{}"),
    ("restriction flows through views", "column.origins = origins_with_subqueries(usage);", ""),
    ("restriction flows to generated columns",
     "trace_generated_column(facts, relation, number, column.computed_on_read, lineage);", "{}"),
    ("restriction flows to children", "inherit(lineage, above->lineage);", "{}"),
    ("restriction flows to parents", "if (!theirs.restricted()) return;", "return;"),
    ("a stored result of a function that reads tables is restricted", "freeze(facts, column.origins);", "{}"),
    ("a restriction outlives a migration", "note_catalog_change(access, catalog, object, column);", ""),
]


def file_holding(rule, code):
    files = [path for path in (PROJECT / "src").rglob("*.[ch]pp") for _ in range(path.read_text().count(code))]
    if len(files) != 1:
        sys.exit(f'src/ has "{code}" {len(files)} times: update the mutation for "{rule}"')
    return files[0].relative_to(PROJECT)


def install(source):
    """PG_CONFIG names the private server that scripts/with-private-server.sh has made."""
    library_folder = subprocess.check_output([os.environ["PG_CONFIG"], "--pkglibdir"], text=True).strip()
    subprocess.run(["make", "-s", f"-j{os.cpu_count()}", "copilot_guard.so", "OPTIMIZE=-O0 -w"], cwd=source, check=True)
    shutil.copy(source / "copilot_guard.so", library_folder)


def statements_until_leak(seeds):
    tried = 0
    with running_cluster(**SERVER_SETTINGS) as cluster:
        cluster.sql(ROLES)
        for seed in seeds:
            report = explore(cluster, seed, STATEMENTS_PER_SCHEMA)
            tried += STATEMENTS_PER_SCHEMA
            if any(kind == "leak" for kind, _ in report.faults):
                return tried
    return None


def main():
    names = [file_holding(rule, code) for rule, code, _ in MUTATIONS]
    if statements_until_leak(CONTROL_SEEDS):
        sys.exit("the worlds differ with every rule in place, so a leak would prove nothing")

    survivors = 0
    with tempfile.TemporaryDirectory(prefix="copilot-guard-mutant.") as folder:
        source = Path(folder) / "source"
        shutil.copytree(PROJECT, source, ignore=shutil.ignore_patterns(".git", "cmake", "sanitize"))
        for name, (rule, code, mutant) in zip(names, MUTATIONS):
            original = (PROJECT / name).read_text()
            (source / name).write_text(original.replace(code, mutant))
            install(source)
            (source / name).write_text(original)

            tried = statements_until_leak(SEEDS)
            survivors += tried is None
            print(f"without \"{rule}\": {f'a leak within {tried:,} statements' if tried else 'NO LEAK'}", flush=True)
    print(f"{len(MUTATIONS) - survivors} passed, {survivors} failed")
    return 1 if survivors else 0


if __name__ == "__main__":
    sys.exit(main())
