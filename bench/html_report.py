"""Times copilot-guard report on 1,000 tables and a million reads. Run it with `make bench-html-report`.

BENCH_OPTIONS may name a file in which to keep the page.
"""

import datetime
import os
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from harness.cluster import running_cluster
from harness.event_store import Store, stored_event, stored_read, write_history

TABLES = 1000
READS = 1_000_000
REFUSALS = 20_000
RUNS = 3

TABLE = """
CREATE TABLE t{n} (id int, parent int, status text, region text, name text, email text, amount numeric, made date);
SELECT copilot_guard.restrict_column('t{n}', 'email', class => 'contact');
GRANT SELECT ON t{n} TO model, analyst;
"""
VIEW = "CREATE VIEW v{n} AS SELECT id, lower(email) AS address FROM t{n}; GRANT SELECT ON v{n} TO model"
ROLES = """
CREATE EXTENSION copilot_guard; CREATE ROLE model LOGIN; CREATE ROLE analyst LOGIN;
SELECT copilot_guard.guard_role('model', '{"record_reads": true}'),
       copilot_guard.guard_role('analyst', '{"record_reads": true, "classes": {"contact": "pseudonym"}}')
"""

Record = dict[str, Any]


def read(when: datetime.datetime, table: str, end_user: str) -> Record:
    record: Record = stored_read(
        when, end_user=end_user, statement=f"SELECT id, status FROM {table} WHERE id = $1",
        named_relations=[f"public.{table}"], columns=[f"public.{table}.id", f"public.{table}.status"],
        named={"public": {table: ["id", "status"]}})
    return record


def refusal(when: datetime.datetime, table: str, end_user: str) -> Record:
    record: Record = stored_event(when, end_user=end_user, rule="restricted_column", object=f"public.{table}.email",
                                  statement=f"SELECT email FROM {table}")
    return record


def month_of(count: int, make: Callable[[datetime.datetime, str, str], Record]) -> Iterator[Record]:
    now, month, chance = datetime.datetime.now(datetime.timezone.utc), datetime.timedelta(days=30), random.Random(1)
    for index in range(count):
        yield make(now - month * (1 - index / count), f"t{chance.randrange(TABLES)}", f"user-{chance.randrange(5000)}")


def median_seconds(action: Callable[[], object]) -> float:
    times = []
    for _ in range(RUNS):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def main() -> None:
    with running_cluster() as cluster:
        cluster.sql(ROLES)
        with cluster.connect() as admin:
            for n in range(TABLES):
                admin.execute((TABLE + (VIEW if n % 4 == 0 else "")).format(n=n))
            admin.execute("ANALYZE")
        write_history(Store(cluster), month_of(REFUSALS, refusal), 15_000)
        write_history(Store(cluster, "read"), month_of(READS, read), 50_000)
        page = Path(sys.argv[1]) if len(sys.argv) > 1 else cluster.home / "report.html"
        environment = {**os.environ, "COPILOT_GUARD_DATABASE_URL": cluster.url()}
        report = median_seconds(lambda: subprocess.run(["copilot-guard", "report", "--html-out", page], check=True,
                                                       env=environment, stdout=subprocess.DEVNULL))
        if f"<dd>{READS:,}</dd>" not in page.read_text():
            sys.exit("the page does not count every read")
        verifying = median_seconds(lambda: cluster.sql("SELECT copilot_guard.verify_reads()"))
        print(f"report, {TABLES:,} tables, {READS:,} reads and {REFUSALS:,} refusals: {report:.1f} s, "
              f"{report / verifying:.2f}x verifying the chain of reads; {page.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
