"""Whether a guarded backend's memory stays flat over a long session. Linux only."""

import argparse
import contextlib

from measuring import Session, print_table, server, verdict

SCHEMA = """
    CREATE TABLE accounts (id int PRIMARY KEY, balance int, secret text);
    INSERT INTO accounts SELECT i, i, 'hidden' FROM generate_series(0, 1999) i;
    CREATE VIEW balances AS SELECT id, balance, upper(secret) AS secret FROM accounts;
    CREATE FUNCTION balance_of(int) RETURNS int STABLE LANGUAGE sql AS 'SELECT balance FROM accounts WHERE id = $1';
    ANALYZE accounts;
    SELECT copilot_guard.restrict_column('accounts', 'secret')
"""
# Each statement, and the error that it must get. The number makes every text a new one.
MIX = [
    ("SELECT balance FROM accounts WHERE id = {} % 2000", ""),
    ("SELECT balance AS b{} FROM balances WHERE id = 7", ""),
    ("SELECT balance_of({} % 2000)", ""),
    ("EXECUTE lookup({} % 2000)", ""),
    ("BEGIN", ""),
    ("SET LOCAL copilot_guard.end_user = 'user {}'", ""),
    ("DECLARE c{} CURSOR FOR SELECT id FROM accounts", ""),
    ("FETCH 3 FROM c{}", ""),
    ("SELECT count(*) FROM accounts WHERE id < {} % 10", ""),
    ("COMMIT", ""),
    ("EXPLAIN SELECT id FROM accounts WHERE id = {}", ""),
    ("SELECT relname FROM pg_class WHERE oid = {}", ""),
    ("SET application_name = 'run {}'", ""),
    ("SELECT {}", ""),
    ("SELECT balance / 0 FROM accounts WHERE id = {} % 2000", "division by zero"),
    ("SELECT secret FROM balances WHERE id = {}", "[restricted_column]"),
    ("DELETE FROM accounts WHERE id = {}", "[write_statement]"),
    ("SELECT pg_sleep({})", "[function_not_allowed]"),
    ("SELECT FROM accounts WHERE id <> -{}", "[row_cap]"),
    ("SELECT count(*) FROM accounts a, accounts b WHERE a.id <> -{}", "[query_too_expensive]"),
]
CHECKPOINTS = 5
FLAT_KB = 256


def run_mix(session: Session, number: int) -> None:
    for statement, expected in MIX:
        error = session.connection.exec_(statement.format(number).encode()).error_message.decode()
        if expected not in error or bool(error) != bool(expected):
            raise RuntimeError(f"{statement} should get {expected or 'no error'}, but got {error or 'none'}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--statements", type=int, default=1_000_000)
    rounds = parser.parse_args().statements // len(MIX) // CHECKPOINTS

    with server("copilot_guard") as cluster:
        cluster.sql(SCHEMA)
        with contextlib.closing(Session(cluster, "guarded")) as session:
            session.run("PREPARE lookup(int) AS SELECT balance FROM accounts WHERE id = $1")
            sizes = []
            for checkpoint in range(CHECKPOINTS):
                for number in range(checkpoint * rounds, (checkpoint + 1) * rounds):
                    run_mix(session, number)
                sizes.append(session.private_kb())

    refused = sum(expected.startswith("[") for _, expected in MIX) / len(MIX)
    print_table(f"Private memory of one guarded backend, with {refused:.0%} of its statements refused",
                ["Statements", *(f"{(i + 1) * rounds * len(MIX):,}" for i in range(CHECKPOINTS))],
                [["kB", *(f"{size:,}" for size in sizes)]])
    print(f"\nIt grows by {FLAT_KB} kB at most: {verdict(sizes[-1] - sizes[0] <= FLAT_KB)}")


if __name__ == "__main__":
    main()
