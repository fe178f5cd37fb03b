"""Times the policy commands on 10,000 labels. Run it with `make bench-policy-file`."""

import tempfile
import time
from pathlib import Path

from harness.cluster import running_cluster
from harness.policy_file import Site
from measuring import print_table, verdict

TABLES = 1000
LABELS_PER_TABLE = 10
ROLES = 3
# Setting the labels one statement at a time is what the file replaces.
MOST_TIMES_PLAIN_SQL = 3


def main() -> None:
    columns = ", ".join(f"c{number} text" for number in range(2 * LABELS_PER_TABLE))
    names = [f"public.t{table}.c{column}" for table in range(TABLES) for column in range(LABELS_PER_TABLE)]
    roles = "".join(f"  role_{number}: {{classes: {{a: pseudonym, b: mask}}}}\n" for number in range(ROLES))
    labels = ["restricted", "{class: a}", "{class: b, mask: 'left(VALUE, 1)'}"]
    file = f"roles:\n{roles}columns:\n" + "".join(f"  {name}: {labels[n % 3]}\n" for n, name in enumerate(names))
    with running_cluster(autovacuum="off") as cluster, tempfile.TemporaryDirectory() as folder:
        site = Site(cluster, Path(folder), "CREATE EXTENSION copilot_guard")
        with cluster.connect(database=site.database) as admin:
            for table in range(TABLES):
                admin.execute(f"CREATE TABLE t{table} ({columns})")
                if table % 5 == 0:
                    admin.execute(f"CREATE VIEW v{table} AS TABLE t{table}")
            for number in range(ROLES):
                admin.execute(f"CREATE ROLE role_{number} IN ROLE pg_read_all_data")
            with admin.transaction(force_rollback=True):
                start = time.perf_counter()
                for name in names:
                    admin.execute(f"SECURITY LABEL FOR copilot_guard ON COLUMN {name} IS 'restricted'")
                plain = time.perf_counter() - start

        rows = []

        def measure(title: str, exit_code: int, *arguments: object) -> None:
            start = time.perf_counter()
            done = site.policy(*arguments)
            seconds = time.perf_counter() - start
            assert done.returncode == exit_code, done.stderr
            target = verdict(seconds <= MOST_TIMES_PLAIN_SQL * plain) if arguments[0] == "plan" else ""
            rows.append([title, f"{seconds:.2f} s", f"{seconds / plain:.2f}x", target])

        measure("plan, every label new", 1, "plan", site.write(file))
        measure("apply", 0, "apply", site.file)
        measure("export", 0, "export")
        measure("plan, no difference", 0, "plan", site.file)
        measure("plan, one label lifted", 1, "plan", site.write(file.replace(f"  {names[0]}: restricted\n", "")))
        print_table(f"{len(names):,} labels on {TABLES:,} tables, {ROLES} roles; as single statements: {plain:.2f} s",
                    ["Command", "Time", "Against those", f"At most {MOST_TIMES_PLAIN_SQL}x"], rows)


if __name__ == "__main__":
    main()
