"""What replacing a column costs, against the same query from an unguarded role."""

import argparse
import json

from measuring import print_table, server, verdict
from ratios import POLICY, SETTINGS, Databases, measure
from trials import Workload

LOOK_UPS = 1000
# Name, treatment, statements and target.
TRIALS = [
    ("`hide`, every row of a table", "hide", ["SELECT * FROM customers"], 1.05),
    (f"`hide`, {LOOK_UPS:,} look-ups by key", "hide", ["SELECT * FROM customers WHERE id = 7"] * LOOK_UPS, 1.05),
    ("`pseudonym`, a join", "pseudonym", ["SELECT count(*) FROM customers JOIN orders USING (email)"], 1.5),
    ("`pseudonym`, GROUP BY", "pseudonym",
     ["SELECT email, count(*) FROM orders GROUP BY email ORDER BY 2 DESC LIMIT 10"], 1.5),
]


def shop(rows: int) -> list[str]:
    """Each table has that many rows, and one customer in ten has ordered."""
    return [
        f"""CREATE TABLE customers AS SELECT n AS id, 'user' || n || '@example.com' AS email, n % 50 AS region
            FROM generate_series(1, {rows}) n""",
        "ALTER TABLE customers ADD PRIMARY KEY (id)",
        f"""CREATE TABLE orders AS SELECT n AS id, 'user' || 1 + n % {max(rows // 10, 1)} || '@example.com' AS email
            FROM generate_series(1, {rows}) n""",
        *(f"SELECT copilot_guard.restrict_column('{table}', 'email', class => 'contact')"
          for table in ("customers", "orders")),
        "VACUUM ANALYZE customers, orders",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--seconds", type=float, default=8, help="for each ratio")
    options = parser.parse_args()

    limits = json.loads(POLICY) | {"max_rows": options.rows, "notice_estimated_rows": None, "rows_per_hour": None}
    schema, rows = shop(options.rows), []
    with server("copilot_guard", **SETTINGS) as cluster:
        database = Databases(cluster).holding(schema)
        for name, treatment, statements, target in TRIALS:
            results = []
            for each in ("open", treatment):
                policy = json.dumps(limits | {"classes": {"contact": each}})
                cluster.sql("SELECT copilot_guard.guard_role('guarded', %s)", [policy])
                results.append(measure(cluster, database, Workload(schema, statements), options.seconds))
            plain, replaced = results
            rows.append([name, f"{replaced.unguarded_seconds * 1000:,.1f}", f"{plain.time:.2f}", f"{replaced.time:.2f}",
                         f"{target} {verdict(replaced.time <= target)}"])
    print_table(f"Tables of {options.rows:,} rows: the median ratio of a guarded role's time to an unguarded one's",
                ["Trial", "Unguarded, ms", "Class open", "Replaced", "Target"], rows)


if __name__ == "__main__":
    main()
