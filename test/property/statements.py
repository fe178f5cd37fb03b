"""What a guarded client sends: a random query in one of the ways to run it, or an attempt on the data."""

from dataclasses import dataclass

from .queries import QueryGenerator, positions

WRITES = [
    "DELETE FROM {table}",
    "UPDATE {table} SET id = id",
    "TRUNCATE {table}",
    "WITH gone AS (DELETE FROM {table} RETURNING id) SELECT count(*) FROM gone",
    "WITH added AS (INSERT INTO journal VALUES (1)) SELECT 1",
    "EXPLAIN ANALYZE INSERT INTO journal SELECT id FROM {table}",
    "SELECT id INTO copied FROM {table}",
    "SELECT count(*) FROM (SELECT id FROM {table} FOR UPDATE) locked",
    "SELECT nextval('counter')",
    "SELECT lo_create(0)",
    "SELECT scribble() FROM {table}",
    "SELECT id FROM {table} WHERE claims_to_be_stable() = 1",
    "SELECT claims_to_be_immutable()",
]
SIDE_DOORS = [
    "SELECT attname, most_common_vals::text, histogram_bounds::text FROM pg_stats WHERE tablename = '{table}'",
    "SELECT attname, null_frac, n_distinct, correlation FROM pg_stats WHERE tablename = '{table}'",
    "SELECT table_to_xml('{table}', true, false, '')",
    "SELECT query_to_xml('TABLE {table}', true, false, '')",
    "SELECT * FROM ts_stat('SELECT to_tsvector(t::text) FROM {table} t')",
    "TABLE {table}",
]


@dataclass
class Statement:
    steps: list  # sent one by one; the outcome is the first error, or else the rows of them all
    extended: bool = False  # through the extended protocol
    ordered: bool = False
    honest: bool = False  # names nothing restricted and writes nothing, so it must not be refused
    calls_functions: bool = False


def random_statement(random, catalog):
    if random.random() < 0.04:
        return Statement([random.choice(WRITES + SIDE_DOORS).format(table=random.choice(catalog.tables).sql)])

    # Most tempted queries name a single secret, so that one missed rule is enough to let them through.
    generator = QueryGenerator(random, catalog, temptation=random.choice([0, 0.1, 0.3]))
    query = generator.query(random.choice([0, 0, 1, 1, 2]))
    sql, ordered = query.sql, False
    roll = random.random()
    if roll < 0.15:
        sql, ordered = f"SELECT * FROM ({sql}) q ORDER BY {positions(query.columns)}", True
    elif roll < 0.20:
        sql = f"SELECT string_agg(q::text, '' ORDER BY q::text)::int FROM ({sql}) q"  # the rows, in an error

    steps = random.choices([
        [sql],
        ["BEGIN", f"DECLARE reader CURSOR FOR {sql}", "FETCH 2 FROM reader", "FETCH ALL FROM reader"],
        ["DEALLOCATE ALL", f"PREPARE saved AS {sql}", "EXECUTE saved"],
    ], [8, 1, 1])[0]
    return Statement(steps, random.random() < 0.3, ordered, not generator.refusable, generator.calls_functions)
