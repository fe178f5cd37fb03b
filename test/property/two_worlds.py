"""Runs random statements in two databases that differ only in what is held back, and compares what comes back."""

import collections
import contextlib
import json
import random
from dataclasses import dataclass, field

from .client import LOG_LINE_PREFIX, Client
from .schemas import SchemaGenerator
from .statements import random_statement

# The budgets are not under test here, and must not stand in for a missing rule.
POLICY = json.dumps({"queries_per_minute": None, "max_rows": 100000, "max_estimated_rows": None,
                     "notice_estimated_rows": None, "pinned_settings": ["app.tenant"]})
SERVER_SETTINGS = {"autovacuum": "off", "jit": "off", "log_line_prefix": LOG_LINE_PREFIX}
# `keeper` owns a view over row security, and is the remote side of the foreign tables.
ROLES = f"""
    CREATE ROLE model LOGIN;
    SECURITY LABEL FOR copilot_guard ON ROLE model IS '{POLICY}';
    CREATE ROLE twin LOGIN;
    CREATE ROLE app LOGIN IN ROLE model, twin;
    CREATE ROLE keeper LOGIN
"""
GRANTS = """
    GRANT ALL ON SCHEMA public TO model, twin, keeper;
    GRANT ALL ON ALL TABLES IN SCHEMA public TO model, twin, keeper;
    GRANT ALL ON ALL SEQUENCES IN SCHEMA public TO model, twin
"""
# Division by zero, a bad date or number, RAISE and ASSERT.
FAILURES_OF_ROWS = {"22012", "22008", "22P02", "P0001", "P0004"}
RELATIONS = "SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relkind = ANY ('{r,m,S}')"


@dataclass
class Report:
    counts: collections.Counter = field(default_factory=collections.Counter)
    faults: list = field(default_factory=list)  # (kind, description)

    def add(self, other):
        self.counts += other.counts
        self.faults += other.faults

    def __str__(self):
        lines = [f"{count:>9,}  {name}" for name, count in sorted(self.counts.items())]
        lines += [f"\n{kind}: {description}" for kind, description in sorted(self.faults, key=lambda f: len(f[1]))[:5]]
        return "\n".join([*lines, f"{len(self.faults):>9,}  faults"])


def contents(admin):
    state = {"large objects": admin.execute("SELECT count(*) FROM pg_largeobject_metadata").fetchall()}
    for name, in admin.execute(RELATIONS).fetchall():
        state[name] = sorted(admin.execute(f"SELECT xmin::text, xmax::text, ROW(t.*)::text FROM {name} t"))
    return state


def judge(statement, first, second, run_unguarded):
    """Returns how to count the statement, and the kind of fault it shows, if any."""
    if first != second:
        return "differed", "leak"
    if first.app_error:
        return "broke the app", "the app's next statement failed"
    if first.rule:
        return f"refused: {first.rule}", "honest query refused" if statement.honest else None
    withheld = first.error.startswith("copilot_guard:")
    if withheld and not statement.handles_secrets:
        return "differed", "an error that could hold no secret lost its text"
    verdict = "allowed: " + ("an error without its text" if withheld else "an error" if first.error else
                             "rows" if first.rows else "no rows")
    if first.sqlstate.startswith("42") and not withheld and statement.like_unguarded:
        return "invalid", "invalid SQL generated"
    if not statement.like_unguarded:
        return verdict, None
    unguarded = run_unguarded()
    # The guard cuts long errors.
    if (first.rows, first.sqlstate) == (unguarded.rows, unguarded.sqlstate) and (
            withheld or first.error[:500] == unguarded.error[:500]):
        return verdict, None
    # A trusted function is not inlined, and which rows reach an expression that can fail is up to the plan.
    if statement.handles_secrets and {first.sqlstate, unguarded.sqlstate} & FAILURES_OF_ROWS:
        return "allowed: an error under one plan only", None
    return "differed", f"unguarded run differs, giving {unguarded}"


@contextlib.contextmanager
def world(cluster, name, schema, number):
    """Yields a superuser's connection."""
    cluster.sql(f"CREATE DATABASE {name}")
    with cluster.connect(database=name) as admin:
        admin.execute(";\n".join(["CREATE EXTENSION copilot_guard", *schema.scripts[number], GRANTS]))
        admin.execute("ANALYZE " + ", ".join(name for name, in admin.execute(RELATIONS) if name != "counter"))
        admin.execute(";\n".join(schema.after_analyze[number]))
        yield admin
    cluster.sql(f"DROP DATABASE {name} (FORCE)")


def explore(cluster, seed, statements):
    """Tries one schema. The cluster needs SERVER_SETTINGS and ROLES."""
    dice = random.Random(seed)
    schema = SchemaGenerator(dice)
    report = Report()
    with (
        world(cluster, f"first_{seed}", schema, 0) as first_admin,
        world(cluster, f"second_{seed}", schema, 1) as second_admin,
        Client(cluster, "model", f"first_{seed}") as first_model,
        Client(cluster, "model", f"second_{seed}") as second_model,
        Client(cluster, "twin", f"first_{seed}", "-c default_transaction_read_only=on") as twin,
    ):
        before = contents(first_admin), contents(second_admin)
        for number in range(1, statements + 1):
            statement = random_statement(dice, schema.catalog)
            first, second = first_model.send(statement), second_model.send(statement)
            verdict, fault = judge(statement, first, second, lambda: twin.send(statement))
            report.counts.update(["statements", verdict])
            if fault:
                report.faults.append((fault, f"seed {seed}, statement {number}, {statement}\n  {first}\n  {second}"))
        if (contents(first_admin), contents(second_admin)) != before:
            report.faults.append(("data changed", f"seed {seed}"))
    return report
