"""Times schema_prompt for a guarded role over 300 tables. Run it with `make bench-prompt`."""

import statistics
import time

from harness.cluster import running_cluster

TABLES = 300
RUNS = 5

TABLE = """
CREATE TABLE t{n} (id int PRIMARY KEY, parent int REFERENCES t{parent}, status text, region varchar(20), name text,
                   email text, amount numeric(10, 2), created_at timestamptz);
COMMENT ON TABLE t{n} IS 'One row for each thing of kind {n}';
COMMENT ON COLUMN t{n}.amount IS 'In euros, before tax';
SELECT copilot_guard.restrict_column('t{n}', 'email');
GRANT SELECT ON t{n} TO llm;
"""
ROWS = """
INSERT INTO t{n} SELECT i, NULL, 'status ' || i % 4, 'region ' || i % 12, md5(i::text), i || '@example.com', i, now()
FROM generate_series({first}, {last}) i;
"""


def main() -> None:
    with running_cluster(autovacuum="off") as cluster:
        cluster.sql("CREATE EXTENSION copilot_guard; CREATE ROLE llm LOGIN; SELECT copilot_guard.guard_role('llm')")

        def seconds(sql: str, user: str = "llm") -> float:
            """The median over new connections, so that no cache is warm."""
            times = []
            for _ in range(RUNS):
                with cluster.connect(user) as connection:
                    start = time.perf_counter()
                    connection.execute(sql)
                    times.append(time.perf_counter() - start)
            return statistics.median(times)

        with cluster.connect() as admin:
            for n in range(TABLES):
                admin.execute(TABLE.format(n=n, parent=n // 2) + ROWS.format(n=n, first=1, last=2000))
        whole = seconds("SELECT copilot_guard.schema_prompt()")
        plain = seconds(";".join(f"SELECT * FROM t{n} LIMIT 1000" for n in range(TABLES)), "postgres")
        print(f"schema_prompt, {TABLES} tables of 2,000 rows: {whole:.2f} s, "
              f"{whole / plain:.2f}x fetching 1,000 rows of each")

        one_table = "SELECT copilot_guard.schema_prompt(relations => '{t0}')"
        small = seconds(one_table)
        cluster.sql(ROWS.format(n=0, first=2001, last=2_000_000))
        print(f"schema_prompt, one table of 2,000,000 rows against 2,000: {seconds(one_table) / small:.2f}x")


if __name__ == "__main__":
    main()
