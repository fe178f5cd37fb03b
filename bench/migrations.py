"""What keeping restrictions through migrations adds to DDL that touches nothing restricted, in instructions."""

import argparse
import contextlib

from harness.cluster import Cluster
from measuring import Session, print_table, restart_under_callgrind, server, verdict

TARGET = 1.05
COLUMNS = "(id bigint PRIMARY KEY, name text NOT NULL DEFAULT '', total numeric, created timestamptz DEFAULT now())"
SCHEMA = f"""
    CREATE TABLE source {COLUMNS};
    CREATE TABLE log (day int, entry text) PARTITION BY LIST (day);
    CREATE VIEW report AS SELECT id, name FROM source;
    CREATE VIEW summary AS SELECT count(*) FROM report;
    CREATE FUNCTION rate() RETURNS int LANGUAGE sql RETURN 1;
    CREATE SCHEMA archive
"""
# Run in this order, they leave the schema as it was.
COMMANDS = {
    "CREATE TABLE": f"CREATE TABLE fresh {COLUMNS}",
    "CREATE INDEX": "CREATE INDEX ON fresh (name)",
    "ADD COLUMN": "ALTER TABLE fresh ADD note text",
    "SET NOT NULL": "ALTER TABLE fresh ALTER note SET NOT NULL",
    "RENAME COLUMN": "ALTER TABLE fresh RENAME note TO remark",
    "DROP COLUMN": "ALTER TABLE fresh DROP remark",
    "RENAME TO": "ALTER TABLE fresh RENAME TO former",
    "SET SCHEMA": "ALTER TABLE former SET SCHEMA archive",
    "DROP TABLE": "DROP TABLE archive.former",
    "CREATE TEMP TABLE AS, and DROP": "CREATE TEMP TABLE scratch AS TABLE source; DROP TABLE scratch",
    "CREATE TABLE PARTITION OF": "CREATE TABLE log_1 PARTITION OF log FOR VALUES IN (1)",
    "DETACH PARTITION": "ALTER TABLE log DETACH PARTITION log_1",
    "ATTACH PARTITION": "ALTER TABLE log ATTACH PARTITION log_1 FOR VALUES IN (1)",
    "DROP TABLE, a partition": "DROP TABLE log_1",
    "CREATE OR REPLACE VIEW": "CREATE OR REPLACE VIEW report AS SELECT id, name FROM source WHERE total > 0",
    "CREATE OR REPLACE FUNCTION": "CREATE OR REPLACE FUNCTION rate() RETURNS int LANGUAGE sql RETURN 2",
    "CREATE MATERIALIZED VIEW": "CREATE MATERIALIZED VIEW stored AS TABLE report",
    "REFRESH": "REFRESH MATERIALIZED VIEW stored",
    "CREATE OR REPLACE VIEW, under a materialized one": "CREATE OR REPLACE VIEW report AS SELECT id, name FROM source",
    "DROP MATERIALIZED VIEW": "DROP MATERIALIZED VIEW stored",
    "ALTER SCHEMA RENAME, there and back": "ALTER SCHEMA archive RENAME TO attic; ALTER SCHEMA attic RENAME TO archive",
}


def load(cluster: Cluster, tables: int) -> None:
    """Other tables of the same schema are restricted, and half of them have been dropped."""
    with cluster.connect() as admin:
        admin.execute(SCHEMA)
        for number in range(tables):
            admin.execute(f"CREATE TABLE other_{number} (id int, secret int)")
            admin.execute(f"SELECT copilot_guard.restrict_column('other_{number}', 'secret')")
            if number % 2:
                admin.execute(f"DROP TABLE other_{number}")
        admin.execute("VACUUM ANALYZE")


def instructions(loaded: Cluster, library: str, rounds: int) -> dict[str, float]:
    """Both sides start from a copy of the same files, as the catalogs' size changes what DDL costs."""
    counts = dict.fromkeys(COMMANDS, 0.0)
    cluster = Cluster()
    try:
        cluster.run("/bin/cp", "-Rp", loaded.data, cluster.data)
        cluster.configure(port=cluster.port, unix_socket_directories=cluster.home, shared_preload_libraries=library)
        cluster.start()
        restart_under_callgrind(cluster)
        with contextlib.closing(Session(cluster, "postgres")) as session:
            session.run_all([*COMMANDS.values()] * 2)  # fills the caches
            for name, command in [*COMMANDS.items()] * rounds:
                counts[name] += session.instructions(lambda: session.run(command)) / rounds
    finally:
        cluster.destroy()
    return {**counts, "All of them": sum(counts.values())}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=200, help="that have a label, or had one")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with server("copilot_guard") as loaded:
        load(loaded, options.tables)
        loaded.stop()
        bare, guarded = (instructions(loaded, library, options.rounds) for library in ["", "copilot_guard"])
    print_table(f"Instructions per command, beside {options.tables:,} labels and remembered names",
                ["", "Bare server", "With the guard", "Ratio", f"Target {TARGET}"],
                [[name, f"{bare[name]:,.0f}", f"{own:,.0f}", f"{own / bare[name]:.3f}",
                  verdict(own <= TARGET * bare[name])] for name, own in guarded.items()])


if __name__ == "__main__":
    main()
