"""EXPLAIN gives a guarded role the plan of an unguarded one."""

import random

import pytest

from harness.cluster import running_cluster

from .client import Client, Statement, Step
from .queries import QueryGenerator
from .schemas import SchemaGenerator
from .two_worlds import ROLES, SERVER_SETTINGS, world

SEEDS = range(3)
QUERIES_PER_SCHEMA = 400

SCHEMA = """
    CREATE EXTENSION copilot_guard;
    CREATE TABLE facts AS SELECT i AS id, i % 100 AS tenant, i % 97 AS amount, 'f' || i AS name, md5(i::text) AS secret
    FROM generate_series(1, 10000) i;
    CREATE UNIQUE INDEX ON facts (id);
    CREATE INDEX ON facts (tenant);
    SELECT copilot_guard.restrict_column('facts', 'secret');

    CREATE FUNCTION gross(int) RETURNS int IMMUTABLE PARALLEL SAFE LANGUAGE sql AS 'SELECT $1 * 2';
    CREATE FUNCTION is_mine(int) RETURNS boolean STABLE PARALLEL SAFE LANGUAGE sql
        AS $$ SELECT $1 = current_setting('app.tenant')::int $$;
    CREATE FUNCTION is_small(int, bound int DEFAULT gross(5)) RETURNS boolean IMMUTABLE LANGUAGE sql RETURN $1 < bound;
    CREATE FUNCTION is_both(int) RETURNS boolean STABLE LANGUAGE sql AS 'SELECT is_mine($1) AND is_small($1)';
    CREATE FUNCTION same(anyelement, anyelement) RETURNS boolean IMMUTABLE LANGUAGE sql AS 'SELECT $1 = $2';
    CREATE FUNCTION same_int(int, int) RETURNS boolean IMMUTABLE LANGUAGE sql AS 'SELECT $1 = $2';
    CREATE OPERATOR === (function = same_int, leftarg = int, rightarg = int);
    CREATE TYPE ticket AS (id int);
    CREATE FUNCTION id_of(ticket) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT $1.id';
    CREATE CAST (ticket AS int) WITH FUNCTION id_of;
    CREATE FUNCTION normalized(text) RETURNS text IMMUTABLE LANGUAGE sql AS 'SELECT upper($1)';
    CREATE INDEX ON facts (normalized(name));
    CREATE INDEX ON facts (amount) WHERE is_small(tenant);
    CREATE FUNCTION amounts() RETURNS TABLE (id int, amount int) STABLE LANGUAGE sql AS 'SELECT id, amount FROM facts';
    CREATE FUNCTION amounts_of(int) RETURNS TABLE (id int, amount int) STABLE LANGUAGE sql
        BEGIN ATOMIC SELECT id, amount FROM facts WHERE tenant = $1; END;
    CREATE FUNCTION procedural(int) RETURNS int IMMUTABLE PARALLEL SAFE LANGUAGE plpgsql AS 'BEGIN RETURN $1; END';
    CREATE FUNCTION vouched(int) RETURNS boolean IMMUTABLE LANGUAGE sql AS 'SELECT $1 = 5';
    SECURITY LABEL FOR copilot_guard ON FUNCTION vouched IS 'trusted';
    CREATE VIEW priced AS SELECT id, gross(amount) AS price, secret FROM facts;
    CREATE VIEW shouted AS WITH q AS MATERIALIZED (SELECT id, upper(secret) AS loud FROM facts) TABLE q;

    CREATE TABLE secured AS SELECT id, tenant, amount FROM facts;
    CREATE INDEX ON secured (tenant);
    ALTER TABLE secured ENABLE ROW LEVEL SECURITY;
    CREATE POLICY mine ON secured USING (is_mine(tenant));
    CREATE FUNCTION all_secured() RETURNS SETOF secured STABLE LANGUAGE sql AS 'SELECT * FROM secured';
    CREATE TABLE shared AS TABLE secured;
    CREATE FUNCTION my_tenants() RETURNS SETOF int STABLE SECURITY DEFINER LANGUAGE sql AS 'VALUES (1), (2)';
    ALTER TABLE shared ENABLE ROW LEVEL SECURITY;
    CREATE POLICY ours ON shared USING (tenant IN (SELECT my_tenants()));

    CREATE TABLE parts (LIKE facts) PARTITION BY LIST (tenant);
    CREATE TABLE parts_1 PARTITION OF parts FOR VALUES IN (1);
    CREATE TABLE parts_2 PARTITION OF parts FOR VALUES IN (2);
    CREATE TABLE parts_rest PARTITION OF parts DEFAULT;
    INSERT INTO parts TABLE facts;
    SELECT copilot_guard.restrict_column('parts_2', 'secret');
    GRANT SELECT ON ALL TABLES IN SCHEMA public TO model, twin;
    ANALYZE facts, secured, shared, parts
"""
PARALLEL = "-c parallel_setup_cost=0 -c parallel_tuple_cost=0 -c min_parallel_table_scan_size=0"
# A query, what its plan must show for the comparison to mean something, and the connection's options.
PLANS = [
    ("SELECT sum(gross(amount)) FROM facts", "amount * 2", ""),
    ("SELECT amount FROM facts WHERE is_mine(tenant)", "facts_tenant_idx", ""),
    ("SELECT amount FROM facts WHERE is_small(id)", "id < 10", ""),
    ("SELECT amount FROM facts WHERE is_both(id)", "facts_id_idx", ""),
    ("SELECT amount FROM facts WHERE same(id, 5)", "facts_id_idx", ""),
    ("SELECT amount FROM facts WHERE id === 5", "facts_id_idx", ""),
    ("SELECT amount FROM facts WHERE id = ROW(5)::ticket::int", "id = 5", ""),
    ("SELECT amount FROM facts WHERE id = procedural(5)", "id = 5", ""),
    ("SELECT id FROM facts WHERE upper(name) = 'F5'", "facts_normalized_idx", ""),
    ("SELECT id FROM facts WHERE normalized(name) = 'F5'", "facts_normalized_idx", ""),
    ("SELECT id FROM facts WHERE amount = 5 AND tenant < 10", "facts_amount_idx", ""),
    ("SELECT amount FROM amounts() WHERE id = 5", "facts_id_idx", ""),
    ("SELECT a.amount FROM generate_series(1, 2) n, amounts_of(n) a", "Scan on public.facts", ""),
    ("SELECT price FROM priced WHERE id = 5", "amount * 2", ""),
    ("SELECT sum(amount) FROM secured", "secured_tenant_idx", ""),
    ("SELECT sum(amount) FROM all_secured()", "secured_tenant_idx", ""),
    ("SELECT sum(amount) FROM shared", "my_tenants()", ""),
    ("SELECT count(f.*) FROM secured s LEFT JOIN secured f USING (id)", "Join", ""),
    ("SELECT amount FROM parts WHERE tenant = gross(1)", "parts_2", ""),
    ("SELECT amount FROM parts WHERE is_mine(tenant)", "Subplans Removed: 2", ""),
    ("SELECT sum(gross(amount)) FROM facts", "Parallel Seq Scan", PARALLEL),
    ("SELECT sum(procedural(amount)) FROM parts", "Parallel Append", PARALLEL),
    ("SELECT sum(amount) FROM secured", "Gather", PARALLEL),
    ("SELECT count(*) FROM facts JOIN parts USING (id)", "Parallel Hash", PARALLEL),
]
# A query, and what only the unguarded plan has.
EXCEPTIONS = {
    "a trusted function is not inlined": ("SELECT amount FROM facts WHERE vouched(id)", "facts_id_idx"),
    "an unread output over restricted data is not computed": ("SELECT id FROM shouted", "upper("),
}


@pytest.fixture(scope="module")
def server():
    with running_cluster(**SERVER_SETTINGS) as cluster:
        cluster.sql(ROLES)
        cluster.sql(SCHEMA)
        yield cluster


def plan(client, query, options="VERBOSE"):
    outcome = client.send(Statement([Step(f"EXPLAIN ({options}) {query}")], ordered=True))
    return outcome.error or "\n".join(outcome.rows)


def both_plans(model, twin, query, options="VERBOSE"):
    """With their costs, unless row security makes the guard leave those out."""
    guarded = plan(model, query, options)
    return guarded, plan(twin, query, options if "cost=" in guarded else f"{options}, COSTS OFF")


def plans(server, query, options=""):
    with Client(server, "model", "postgres", options) as model, Client(server, "twin", "postgres", options) as twin:
        return both_plans(model, twin, query)


@pytest.mark.parametrize("query, shown, options", PLANS)
def test_functions_row_security_partitions_and_parallel_scans(server, query, shown, options):
    guarded, unguarded = plans(server, query, options)
    assert shown in unguarded
    assert guarded == unguarded
    assert ("cost=" in guarded) == ("secured" not in query and "shared" not in query)


@pytest.mark.parametrize("name", EXCEPTIONS)
def test_the_deliberate_exceptions(server, name):
    query, only_unguarded = EXCEPTIONS[name]
    guarded, unguarded = plans(server, query)
    assert "Scan" in guarded and only_unguarded not in guarded
    assert only_unguarded in unguarded


@pytest.mark.parametrize("seed", SEEDS)
def test_generated_queries(server, seed):
    """But for those that may meet one of EXCEPTIONS."""
    dice = random.Random(seed)
    schema = SchemaGenerator(dice)
    compared = 0
    with (
        world(server, f"plans_{seed}", schema, 0),
        Client(server, "model", f"plans_{seed}") as model,
        Client(server, "twin", f"plans_{seed}") as twin,
    ):
        for _ in range(QUERIES_PER_SCHEMA):
            generator = QueryGenerator(dice, schema.catalog, temptation=0)
            query = generator.query(dice.choice([0, 1, 2])).sql
            if not (generator.refusable or generator.handles_secrets or generator.computes_secrets):
                guarded, unguarded = both_plans(model, twin, query, "COSTS")
                assert guarded == unguarded, query
                compared += 1
    assert compared > QUERIES_PER_SCHEMA / 3
