#!/usr/bin/env python3
"""Times `copilot-guard run` on 1,000 replayed cases against psql sending the same gold and model queries.

`make bench-gate` gives it a throwaway server through libpq's variables.
"""

from __future__ import annotations

import hashlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

EXAMPLE = Path(__file__).resolve().parent.parent / "examples/gate"
CASES = 1000
ROUNDS = 15
TARGET = 2.0

# A gold query, and an answer that is spelt differently. {n} is a customer's id.
QUERIES = [
    ("SELECT name, country FROM customers WHERE id = {n}", "SELECT country, name FROM customers WHERE {n} = id"),
    ("SELECT count(*) FROM orders WHERE customer_id = {n}", "SELECT count(id) FROM orders WHERE customer_id = {n}"),
    (
        "SELECT status, count(*) FROM orders WHERE customer_id = {n} GROUP BY status",
        "SELECT count(*), status FROM orders WHERE customer_id = {n} GROUP BY 2 ORDER BY 1",
    ),
    (
        "SELECT p.name FROM order_items i JOIN products p ON p.id = i.product_id WHERE i.order_id = {n}",
        "SELECT name FROM products WHERE id IN (SELECT product_id FROM order_items WHERE order_id = {n})",
    ),
]


def write_suite(folder: Path) -> None:
    cases, recordings, script = ["cases:"], [], []
    for number in range(CASES):
        gold, answer = (sql.format(n=1 + number // len(QUERIES)) for sql in QUERIES[number % len(QUERIES)])
        question = f"What is the answer to question {number}?"
        key = hashlib.sha256(json.dumps([question, "scripted", "v1", 0]).encode()).hexdigest()
        cases.append(f"  - id: case-{number}\n    question: {question}\n    gold: {gold}")
        recordings.append(json.dumps({"answer": {"refused": False, "sql": answer}, "key": key, "question": question}))
        script += [gold + ";", answer + ";"]
    (folder / "cases.yaml").write_text("\n".join(cases))
    (folder / "recordings.jsonl").write_text("\n".join(recordings))
    (folder / "queries.sql").write_text("\n".join(script))
    (folder / "copilot-guard.yaml").write_text(
        f"policy: {json.dumps(str(EXAMPLE / 'policy.yaml'))}\n"
        "provider: {type: replay, id: scripted, prompt_version: v1, recordings: recordings.jsonl}\n"
    )


def timed(command: list[str]) -> tuple[float, str]:
    environment = {**os.environ, "COPILOT_GUARD_DATABASE_URL": "user=reader"}
    start = time.perf_counter()
    output = subprocess.check_output(command, env=environment, text=True)
    return time.perf_counter() - start, output


def main() -> int:
    psql = ["psql", "-XqAt", "-v", "ON_ERROR_STOP=1"]
    set_up = ["-c", "CREATE EXTENSION copilot_guard", "-c", "REVOKE TEMP ON DATABASE postgres FROM PUBLIC"]
    subprocess.run([*psql, *set_up, "-f", str(EXAMPLE / "db/shop.sql"), "-c", "VACUUM ANALYZE"], check=True)
    psql_times: list[float] = []
    gate_times: dict[str, list[float]] = {"": [], "--jobs=1": []}
    with tempfile.TemporaryDirectory() as folder:
        write_suite(Path(folder))
        for _ in range(ROUNDS):
            psql_times.append(timed([*psql, "-U", "reader", "-f", f"{folder}/queries.sql", "-o", os.devnull])[0])
            for flags, times in gate_times.items():
                seconds, output = timed(["copilot-guard", "run", "-c", f"{folder}/copilot-guard.yaml", *flags.split()])
                if f"accuracy: {CASES} of {CASES}" not in output:
                    sys.exit(f"the gate did not pass every case:\n{output}")
                times.append(seconds)

    print(f"{CASES} cases, medians of {ROUNDS} interleaved rounds; the target is {TARGET:.0f} x psql with no flags")
    print(f"{'psql':28}{statistics.median(psql_times) * 1000:6.0f} ms")
    ratios = {}
    for flags, times in gate_times.items():
        ratios[flags] = statistics.median(gate / plain for gate, plain in zip(times, psql_times))
        print(f"copilot-guard run {flags:10}{statistics.median(times) * 1000:6.0f} ms  {ratios[flags]:.2f} x")
    return 0 if ratios[""] <= TARGET else 1


if __name__ == "__main__":
    sys.exit(main())
