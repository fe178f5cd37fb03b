"""The workloads of ratios.py. Each is a function of one size."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial


@dataclass
class Workload:
    schema: list[str]
    statements: list[str]  # $ROLE stands for the role that is measured
    before_each_round: list[str] = field(default_factory=list)  # sent by a superuser, and not timed
    login: str = ""  # by default the measured role
    first_use: bool = False  # each round has a new connection, made before the clock starts
    logins: int = 0  # the statements are sent on this many new connections, whose making is timed


@dataclass
class Trial:
    name: str
    size: int
    workload: Callable[[int], Workload]
    target: float | None = None


def restrict(table: str, column: str) -> str:
    return f"SECURITY LABEL FOR copilot_guard ON COLUMN {table}.{column} IS 'restricted'"


def sales(rows: int) -> list[str]:
    return [
        f"""CREATE TABLE sales AS SELECT n AS id, n % 1000 AS shop, n % 89 AS price, n AS card
            FROM generate_series(1, {rows}) n""",
        "ALTER TABLE sales ADD PRIMARY KEY (id)",
        "CREATE INDEX ON sales (shop)",
        restrict("sales", "card"),
        "CREATE TABLE own_sales AS SELECT shop, price FROM sales",
        "CREATE INDEX ON own_sales (shop)",
        "CREATE FUNCTION is_my_shop(int) RETURNS boolean STABLE LANGUAGE sql AS 'SELECT $1 = 42'",
        "ALTER TABLE own_sales ENABLE ROW LEVEL SECURITY",
        "CREATE POLICY own ON own_sales USING (is_my_shop(shop))",
        "CREATE FUNCTION with_tax(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT $1 + $1 / 5'",
        """CREATE FUNCTION prices() RETURNS TABLE (id int, price int) STABLE LANGUAGE sql
           AS 'SELECT id, price FROM sales'""",
        "CREATE FUNCTION rounded(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN $1 / 10 * 10; END'",
        """CREATE FUNCTION price_of(int) RETURNS int STABLE LANGUAGE plpgsql
           AS 'BEGIN RETURN (SELECT price FROM sales WHERE id = $1); END'""",
        "VACUUM ANALYZE sales, own_sales",
    ]


FEW_SALES = sales(1000)
LOOK_UP = "SELECT price FROM sales WHERE id = 7"


def on_sales(query: str, repeats: int, rows: int) -> Workload:
    return Workload(sales(rows), [query] * repeats)


def calls(function: str, count: int) -> Workload:
    return Workload(FEW_SALES, [f"SELECT sum({function}(n % 1000)) FROM generate_series(1, {count}) n"])


def partitions(count: int) -> list[str]:
    """The server takes quadratic time to give one table its partitions, so a great many go on two levels."""
    columns = ", ".join(f"reading_{number} int" for number in range(30))
    schema = [f"CREATE TABLE readings (sensor int, owner int, {columns}) PARTITION BY RANGE (sensor)",
              restrict("readings", "owner"), "CREATE TABLE unrelated (id int)"]
    parent = "readings"
    for number in range(count):
        if count > MOST_ON_ONE_LEVEL and number % GROUP == 0:
            parent = f"readings_from_{number}"
            schema.append(f"CREATE TABLE {parent} PARTITION OF readings "
                          f"FOR VALUES FROM ({number}) TO ({number + GROUP}) PARTITION BY RANGE (sensor)")
        schema.append(f"CREATE TABLE readings_{number} PARTITION OF {parent} "
                      f"FOR VALUES FROM ({number}) TO ({number + 1})")
    return schema


MOST_ON_ONE_LEVEL = 2000
GROUP = 200
ONE_PARTITION = "SELECT reading_1 FROM readings WHERE sensor = 0"
UNRELATED_DDL = [
    "CREATE TEMP TABLE scratch (id int); DROP TABLE scratch",
    "CREATE OR REPLACE FUNCTION unrelated() RETURNS int LANGUAGE sql AS 'SELECT 1'",
    "ALTER ROLE app CONNECTION LIMIT -1",
    "ANALYZE unrelated",
]


def partitions_first_use(count: int) -> Workload:
    return Workload(partitions(count), [ONE_PARTITION], first_use=True)


def partitions_after_ddl(count: int) -> Workload:
    return Workload(partitions(count), [ONE_PARTITION] * 5, UNRELATED_DDL)


def as_local_role(role: str) -> list[str]:
    return ["BEGIN", f"SET LOCAL ROLE {role}", LOOK_UP, "COMMIT"]


def local_role(transactions: int) -> Workload:
    return Workload(FEW_SALES, as_local_role("$ROLE") * transactions, login="app")


def canaries(words: str, count: int) -> Workload:
    planted = (f"{hashlib.sha256(b'%d' % number).hexdigest()[:16]}@example.org" for number in range(count))
    return Workload([
        f"CREATE TABLE letters AS SELECT repeat(md5(n::text) || ' {words} ', 90) body FROM generate_series(1, 900) n",
        *(f"SELECT copilot_guard.add_canary('{value}')" for value in planted),
    ], ["SELECT body FROM letters"])


def wide_table(first_use: bool, columns: int) -> Workload:
    """One column in ten is restricted, and the query reads all the others."""
    names = [f"c{number}" for number in range(columns)]
    restricted = names[1::10]
    return Workload([
        f"CREATE TABLE wide ({', '.join(f'{name} int' for name in names)})",
        "INSERT INTO wide DEFAULT VALUES",
        "CREATE VIEW wide_view AS TABLE wide",
        *(restrict("wide", name) for name in restricted),
    ], [f"SELECT {', '.join(name for name in names if name not in restricted)} FROM wide_view"], first_use=first_use)


def in_list(length: int) -> Workload:
    return Workload(FEW_SALES, [f"SELECT count(*) FROM sales WHERE id IN ({', '.join(map(str, range(length)))})"])


def many_roles(count: int) -> Workload:
    """The app takes each in turn, and each has a policy of its own."""
    schema = list(FEW_SALES)
    for number in range(count):
        name = f"{count}_{number}"
        schema += [f"CREATE ROLE {role}_{name} IN ROLE pg_read_all_data ROLE app" for role in ("guarded", "other")]
        policy = f'{{"queries_per_minute": null, "max_rows": {1000 + number}}}'
        schema.append(f"SELECT copilot_guard.guard_role('guarded_{name}', '{policy}')")
    statements = [text for number in range(count) for text in as_local_role(f"$ROLE_{count}_{number}")]
    return Workload(schema, statements, login="app")


def login_storm(logins: int) -> Workload:
    return Workload(FEW_SALES, [LOOK_UP], logins=logins)


def savepoints(count: int) -> Workload:
    nested = [text for number in range(count) for text in (f"SAVEPOINT s{number}", LOOK_UP)]
    return Workload(FEW_SALES, ["BEGIN", "SET LOCAL ROLE $ROLE", *nested, "COMMIT"], login="app")


ROWS = 300_000
TRIALS = [
    Trial("SQL function in a row security policy, {} rows", ROWS,
          partial(on_sales, "SELECT sum(price) FROM own_sales", 5), 1.3),
    Trial("SQL function in WHERE, {} rows", ROWS,
          partial(on_sales, "SELECT sum(price) FROM sales WHERE is_my_shop(shop)", 5), 1.3),
    Trial("SQL function in FROM, {} rows", ROWS, partial(on_sales, "SELECT price FROM prices() WHERE id = 7", 5), 1.3),
    Trial("Scalar SQL function, {} rows", ROWS, partial(on_sales, "SELECT sum(with_tax(price)) FROM sales", 1), 1.2),
    Trial("{} partitions, first use", 2000, partitions_first_use, 1.5),
    Trial("{} partitions, after unrelated DDL", 2000, partitions_after_ddl, 1.5),
    Trial("`SET LOCAL ROLE` in each of {} transactions", 300, local_role, 1.2),
    Trial("{} canaries, Latin text", 100, partial(canaries, "a few more words"), 2),
    Trial("{} canaries, Cyrillic text", 100, partial(canaries, "ещё пара слов"), 3),
    Trial("PL/pgSQL expression, called {} times", 50_000, partial(calls, "rounded")),
    Trial("PL/pgSQL query, called {} times", 5000, partial(calls, "price_of")),
    # The server allows 1,600.
    Trial("View of {} columns, first use", 160, partial(wide_table, True)),
    Trial("View of {} columns", 160, partial(wide_table, False)),
    Trial("IN list of {} values", 10_000, in_list),
    Trial("{} roles in turn", 100, many_roles),
    Trial("{} logins of one query each", 20, login_storm),
    Trial("{} nested savepoints", 1000, savepoints),
]
