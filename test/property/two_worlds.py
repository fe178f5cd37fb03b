"""Runs random statements in two databases that differ only in restricted values, and compares what comes back."""

import collections
import contextlib
import random
import re
from dataclasses import dataclass, field

from psycopg import pq

from .schemas import SchemaGenerator
from .statements import random_statement

# The budgets are not under test here, and must not stand in for a missing rule.
POLICY = '{"queries_per_minute": null, "max_rows": 100000, "max_estimated_rows": null, "notice_estimated_rows": null}'
SERVER_SETTINGS = {"autovacuum": "off", "jit": "off"}
ROLES = f"""
    CREATE ROLE model LOGIN;
    SECURITY LABEL FOR copilot_guard ON ROLE model IS '{POLICY}';
    CREATE ROLE twin LOGIN;
    ALTER ROLE twin SET default_transaction_read_only = on
"""
GRANTS = """
    GRANT ALL ON SCHEMA public TO model, twin;
    GRANT ALL ON ALL TABLES IN SCHEMA public TO model, twin;
    GRANT ALL ON ALL SEQUENCES IN SCHEMA public TO model, twin
"""
RELATIONS = "SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relkind = ANY ('{r,m,S}')"


@dataclass
class Outcome:
    rows: list = field(default_factory=list)
    sqlstate: str = ""
    error: str = ""  # message, detail and hint

    @property
    def rule(self):
        match = re.match(r"copilot_guard\[(\w+)\]", self.error)
        return match and match[1]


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


def send(connection, statement):
    server = connection.pgconn
    outcome = Outcome()
    for step in statement.steps:
        result = server.exec_params(step.encode(), None) if statement.extended else server.exec_(step.encode())
        if result.status == pq.ExecStatus.FATAL_ERROR:
            assert server.status == pq.ConnStatus.OK, f"the connection was lost on: {step}"
            fields = pq.DiagnosticField
            sqlstate, *texts = (
                (result.error_field(name) or b"").decode()
                for name in (fields.SQLSTATE, fields.MESSAGE_PRIMARY, fields.MESSAGE_DETAIL, fields.MESSAGE_HINT)
            )
            outcome = Outcome([], sqlstate, " ".join(texts))
            break
        columns = range(result.nfields)
        outcome.rows += [repr([result.get_value(row, column) for column in columns]) for row in range(result.ntuples)]
    if server.transaction_status != pq.TransactionStatus.IDLE:
        server.exec_(b"COMMIT")
    if not statement.ordered:
        outcome.rows.sort()
    return outcome


def contents(admin):
    state = {"large objects": admin.execute("SELECT count(*) FROM pg_largeobject_metadata").fetchall()}
    for name, in admin.execute(RELATIONS).fetchall():
        state[name] = sorted(admin.execute(f"SELECT xmin::text, xmax::text, ROW(t.*)::text FROM {name} t"))
    return state


def judge(statement, first, second, run_unguarded):
    """Returns how to count the statement, and the kind of fault it shows, if any."""
    if first != second:
        return "differed", "leak"
    if first.rule:
        return f"refused: {first.rule}", "honest query refused" if statement.honest else None
    if first.sqlstate.startswith("42"):
        return "invalid", "invalid SQL generated"
    unguarded = run_unguarded()
    # The guard cuts long errors.
    if (first.rows, first.sqlstate, first.error[:500]) == (unguarded.rows, unguarded.sqlstate, unguarded.error[:500]):
        return "allowed: " + ("an error" if first.error else "rows" if first.rows else "no rows"), None
    # The guard keeps SQL functions from being inlined, and which rows reach a division is up to the plan.
    if statement.calls_functions and "22012" in (first.sqlstate, unguarded.sqlstate):
        return "allowed: division by zero under one plan only", None
    return "differed", f"unguarded run differs, giving {unguarded}"


@contextlib.contextmanager
def world(cluster, name, script):
    cluster.sql(f"CREATE DATABASE {name}")
    with cluster.connect(database=name) as admin, cluster.connect("model", name) as model:
        admin.execute(";\n".join(["CREATE EXTENSION copilot_guard", *script, GRANTS]))
        admin.execute("ANALYZE " + ", ".join(name for name, in admin.execute(RELATIONS) if name != "counter"))
        yield admin, model
    cluster.sql(f"DROP DATABASE {name} (FORCE)")


def explore(cluster, seed, statements):
    """Tries one schema. The cluster needs ROLES."""
    dice = random.Random(seed)
    schema = SchemaGenerator(dice)
    report = Report()
    with (
        world(cluster, f"first_{seed}", schema.scripts[0]) as (first_admin, first_model),
        world(cluster, f"second_{seed}", schema.scripts[1]) as (second_admin, second_model),
        cluster.connect("twin", f"first_{seed}") as twin,
    ):
        before = contents(first_admin), contents(second_admin)
        for _ in range(statements):
            statement = random_statement(dice, schema.catalog)
            first, second = send(first_model, statement), send(second_model, statement)
            verdict, fault = judge(statement, first, second, lambda: send(twin, statement))
            report.counts.update(["statements", verdict])
            if fault:
                report.faults.append((fault, f"seed {seed}: {'; '.join(statement.steps)}\n  {first}\n  {second}"))
        if (contents(first_admin), contents(second_admin)) != before:
            report.faults.append(("data changed", f"seed {seed}"))
    return report
