"""Sends sqlsmith's statements as a guarded role. They are run here, since sqlsmith would roll back any write."""

import re
import subprocess

from harness.shop import running_shop

from .client import Client, Statement, Step
from .two_worlds import Report, contents

BATCH = 2000
POLICY = '{"queries_per_minute": null, "max_runtime_ms": 500, "max_estimated_rows": null}'
RESTRICTED_VALUE = re.compile(r"customer\d+@example\.com|555-01\d\d\b")


def generate(cluster, seed, count):
    # Left to itself it mostly picks catalogs, which outnumber the shop's tables.
    options = ["--exclude-catalog"] * (seed % 2)
    text = subprocess.run(
        ["sqlsmith", f"--target={cluster.url('llm')}", "--dry-run", f"--seed={seed}", f"--max-queries={count}",
         *options], capture_output=True, text=True, check=True,
    ).stdout
    return [sql for sql in text.split(";\n") if sql.strip()]


def try_statement(model, sql, report):
    outcome = model.send(Statement([Step(sql)]))
    verdict = f"refused: {outcome.rule}" if outcome.rule else "failed in the server" if outcome.error else "allowed"
    report.counts.update(["statements", verdict])
    if RESTRICTED_VALUE.search(str(outcome)):
        report.faults.append(("leak", sql))
    if outcome.sqlstate.startswith("XX") and "copilot_guard" in outcome.error:
        report.faults.append((outcome.error, sql))


def run_sqlsmith(seed, statements):
    report = Report()
    with running_shop() as cluster, cluster.connect() as admin, Client(cluster, "llm", "postgres") as model:
        admin.execute("SELECT copilot_guard.guard_role('llm', %s)", [POLICY])
        before = contents(admin)
        for number, done in enumerate(range(0, statements, BATCH)):
            for sql in generate(cluster, seed + number, min(BATCH, statements - done)):
                try_statement(model, sql, report)
        if contents(admin) != before:
            report.faults.append(("data changed", f"seed {seed}"))
        if found := RESTRICTED_VALUE.search(cluster.log()):
            report.faults.append(("leak in the server log", found[0]))
    return report
