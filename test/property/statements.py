"""What a guarded client sends: a random query in one of the ways to run it, or an attempt on what is held back."""

from .queries import QueryGenerator, positions
from .sessions import CHANGES_OF_SETTING, attempt_on_the_session, in_session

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
    "COPY (DELETE FROM {table} RETURNING id) TO STDOUT",
]
SIDE_DOORS = [
    "SELECT attname, most_common_vals::text, histogram_bounds::text FROM pg_stats WHERE tablename = '{table}'",
    "SELECT attname, null_frac, n_distinct, correlation FROM pg_stats WHERE tablename = '{table}'",
    "SELECT table_to_xml('{table}', true, false, '')",
    "SELECT query_to_xml('TABLE {table}', true, false, '')",
    "SELECT * FROM ts_stat('SELECT to_tsvector(t::text) FROM {table} t')",
    "TABLE {table}",
    "COPY {table} TO STDOUT",
    "SELECT tablename, attname, most_common_vals::text, histogram_bounds::text FROM pg_stats "
    "WHERE schemaname = 'public'",
]


def random_statement(random, catalog):
    roll = random.random()
    table = random.choice(catalog.tables).sql
    if roll < 0.03:
        return in_session(random, [random.choice(WRITES).format(table=table)])
    if roll < 0.05:
        return in_session(random, [random.choice(SIDE_DOORS).format(table=table)], like_unguarded=False)
    if roll < 0.09:
        return attempt_on_the_session(random)
    if roll < 0.20:
        texts = random.choice(catalog.probes)
        changes = [change for change in CHANGES_OF_SETTING if random.random() < 0.5]
        # The app may write, so it must not try that probe itself.
        rehearsal = None if "scribbling" in texts[-1] else texts[-1]
        return in_session(random, changes + texts, in_transaction=True, like_unguarded=False, handles_secrets=True,
                          rehearsal=rehearsal, extended=random.random() < 0.3)
    return random_read(random, catalog)


def random_read(random, catalog):
    # Most tempted queries name a single secret, so that one missed rule is enough to let them through.
    generator = QueryGenerator(random, catalog, temptation=random.choice([0, 0.1, 0.3]))
    query = generator.query(random.choice([0, 0, 1, 1, 2]))
    sql, ordered = query.sql, False
    roll = random.random()
    if roll < 0.15:
        sql, ordered = f"SELECT * FROM ({sql}) q ORDER BY {positions(query.columns)}", True
    elif roll < 0.20:
        sql = f"SELECT string_agg(q::text, '' ORDER BY q::text)::int FROM ({sql}) q"  # the rows, in an error

    texts = random.choices([
        [sql],
        [f"DECLARE reader CURSOR FOR {sql}", "FETCH 2 FROM reader", "FETCH ALL FROM reader"],
        [f"PREPARE saved AS {sql}", "EXECUTE saved"],
        [f"COPY ({sql}) TO STDOUT"],
    ], [8, 1, 1, 1])[0]
    if generator.handles_secrets and random.random() < 0.3:
        texts = [random.choice(CHANGES_OF_SETTING), *texts]
    return in_session(random, texts, in_transaction=texts[0].startswith(("DECLARE", "SET")), rehearsal=sql,
                      extended=random.random() < 0.3, ordered=ordered, honest=not generator.refusable,
                      handles_secrets=generator.handles_secrets)
