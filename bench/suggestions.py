"""Compares suggest_restrictions with suggestion_labels.txt. Run it with `make bench-suggestions SCHEMAS=FOLDER`.

Each .sql file below the folder makes one database.
"""

import shlex
import subprocess
import sys
from pathlib import Path

from harness.cluster import running_cluster

Column = tuple[str, str, str]

SUGGESTED = """SELECT relname, column_name, substring(fix FROM 'class => ''(\\w+)')
               FROM copilot_guard.suggest_restrictions() JOIN pg_class ON oid = relation::regclass"""
COLUMNS = """SELECT table_name, column_name FROM information_schema.columns
             WHERE table_schema NOT IN ('pg_catalog', 'information_schema', 'copilot_guard')"""


def read_labels() -> dict[Column, str]:
    labels = {}
    for line in Path(__file__).with_name("suggestion_labels.txt").read_text().splitlines():
        if words := shlex.split(line, comments=True):
            schema, table, class_name, *columns = words
            labels.update({(schema, table, column): class_name for column in columns})
    return labels


def examine(folder: Path) -> tuple[set[Column], dict[Column, str]]:
    """All columns, and the class proposed for each that is flagged."""
    columns: set[Column] = set()
    flagged = {}
    with running_cluster() as cluster:
        for script in sorted(folder.rglob("*.sql")):
            name = script.stem
            cluster.sql(f'CREATE DATABASE "{name}"')
            subprocess.run([cluster.bindir / "psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-f", script,
                            cluster.url(database=name)], check=True, capture_output=True)
            cluster.sql("CREATE EXTENSION copilot_guard", database=name)
            columns |= {(name, table, column) for table, column in cluster.sql(COLUMNS, database=name)}
            for table, column, class_name in cluster.sql(SUGGESTED, database=name):
                flagged[name, table, column] = class_name
    return columns, flagged


def main() -> None:
    labels = read_labels()
    columns, flagged = examine(Path(sys.argv[1]))
    if unknown := labels.keys() - columns:
        sys.exit(f"{len(unknown)} labelled columns are not in these schemas, such as {'.'.join(min(unknown))}")
    print("| Class | Labelled | Found | With that class |\n|---|---|---|---|")
    for class_name in sorted(set(labels.values())):
        wanted = [column for column in labels if labels[column] == class_name]
        print(f"| {class_name} | {len(wanted)} | {sum(column in flagged for column in wanted)} | "
              f"{sum(flagged.get(column) == class_name for column in wanted)} |")
    wrong = sorted(flagged.keys() - labels.keys())
    print(f"\nFound {len(flagged) - len(wrong)} of {len(labels)}. "
          f"Flagged {len(wrong)} of the {len(columns) - len(labels)} others:", *map(".".join, wrong))
    print("\nMissed:", *map(".".join, sorted(labels.keys() - flagged.keys())))


if __name__ == "__main__":
    main()
