"""Tools that read a whole schema from the catalogs get, as a guarded role, what an unguarded one gets."""

import re

import pytest

from harness.shop import logged_refusals, require_extensions, running_shop

# One of each kind of object for which pg_dump sends a query of its own.
SCHEMA = """
    CREATE DOMAIN grams AS int CHECK (VALUE > 0);
    CREATE TYPE address AS (street text, town text);
    CREATE TYPE span AS RANGE (subtype = float8);
    CREATE TABLE visits (id int GENERATED ALWAYS AS IDENTITY, day date, guest text) PARTITION BY RANGE (day);
    CREATE TABLE visits_2024 PARTITION OF visits FOR VALUES FROM ('2024-01-01') TO ('2025-01-01');
    CREATE TABLE payroll (id serial PRIMARY KEY, amount int, doubled int GENERATED ALWAYS AS (amount * 2) STORED);
    INSERT INTO payroll (amount) VALUES (1);
    SECURITY LABEL FOR copilot_guard ON TABLE payroll IS 'restricted';
    ALTER TABLE orders ENABLE ROW LEVEL SECURITY;
    CREATE POLICY placed ON orders USING (status = 'placed');
    CREATE MATERIALIZED VIEW countries AS SELECT DISTINCT country FROM customers;
    CREATE INDEX ON customers (lower(name)) WHERE id > 0;
    CREATE STATISTICS customer_places ON country, joined_on FROM customers;
    CREATE FUNCTION plus(int, int) RETURNS int IMMUTABLE LANGUAGE sql RETURN $1 + $2;
    CREATE AGGREGATE total(int) (sfunc = plus, stype = int);
    CREATE OPERATOR <+> (function = plus, leftarg = int, rightarg = int);
    CREATE FUNCTION unchanged() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
    CREATE TRIGGER unchanged BEFORE UPDATE ON products FOR EACH ROW EXECUTE FUNCTION unchanged();
    CREATE PUBLICATION teas FOR TABLE products;
    SELECT copilot_guard.add_canary('planted-value');
    CREATE ROLE twin LOGIN;
    GRANT ALL ON ALL TABLES IN SCHEMA public TO llm, twin;
    GRANT SELECT ON ALL SEQUENCES IN SCHEMA public TO llm, twin;
    GRANT UPDATE (name) ON products TO twin;
    ALTER ROLE llm SET statement_timeout = '1min'
"""
# The catalogs and functions that `drizzle-kit pull` uses.
INTROSPECTION = [
    "SELECT sequencename, start_value, min_value, max_value, increment_by, cycle, cache_size FROM pg_sequences",
    "SELECT tablename, policyname, permissive, roles, cmd, qual, with_check FROM pg_policies",
    "SELECT rolname, rolinherit, rolcreatedb, rolcreaterole FROM pg_roles",
    "SELECT n.nspname FROM pg_namespace n JOIN pg_user u ON u.usesysid = n.nspowner",
    "SELECT typname, enumlabel FROM pg_type t JOIN pg_enum e ON e.enumtypid = t.oid",
    """SELECT attname, format_type(atttypid, atttypmod), pg_get_serial_sequence('payroll', attname)::regclass,
              pg_get_expr(adbin, adrelid), c.identity_start, c.generation_expression
       FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
       JOIN information_schema.columns c ON c.table_name = 'payroll' AND c.column_name = attname
       WHERE attrelid = 'payroll'::regclass""",
    """SELECT constraint_name, constraint_type, column_name FROM information_schema.table_constraints
       LEFT JOIN information_schema.constraint_column_usage USING (constraint_schema, constraint_name)
       WHERE constraint_schema = 'public'
       UNION ALL SELECT conname, contype::text, pg_get_constraintdef(oid) FROM pg_constraint""",
    """SELECT pg_get_indexdef(indexrelid, position::int, true), pg_get_expr(indpred, indrelid), opcname, amname
       FROM pg_index, unnest(indclass) WITH ORDINALITY k (class, position)
       JOIN pg_opclass o ON o.oid = class JOIN pg_am a ON a.oid = opcmethod WHERE indrelid = 'customers'::regclass""",
    """SELECT relname, pg_get_viewdef(c.oid, true), reloptions, pg_tablespace_location(t.oid)
       FROM pg_class c LEFT JOIN pg_tablespace t ON t.oid = reltablespace
       WHERE relkind IN ('v', 'm') AND relnamespace = 'public'::regnamespace""",
]


@pytest.fixture(scope="module")
def server():
    with running_shop() as cluster:
        cluster.sql(SCHEMA)
        yield cluster


def dump(server, user, *options):
    """Recent releases put a random key in each dump."""
    done = server.run("pg_dump", *options, server.url(user), check=False)
    return re.sub(r"^\\(un)?restrict .*", "", done.stdout, flags=re.MULTILINE), done.stderr


@pytest.mark.parametrize("options", [[], ["--lock-wait-timeout=5s", "--quote-all-identifiers", "--table=payroll"]])
def test_pg_dump_of_the_schema(server, options):
    earlier = len(logged_refusals(server))
    text, errors = dump(server, "llm", "--schema-only", *options)
    assert (text, errors) == dump(server, "twin", "--schema-only", *options)
    assert errors == "" and "payroll" in text and "planted-value" not in text
    assert logged_refusals(server)[earlier:] == []


@pytest.mark.parametrize("options", [["--table=customers"], ["--schema-only", "--create"]])
def test_pg_dump_of_what_is_restricted_fails(server, options):
    text, errors = dump(server, "llm", *options)
    # From 18, a dump with data first asks for the sequences, through a volatile function.
    assert "copilot_guard[restricted_column]" in errors or '"pg_get_sequence_data" is not allowed' in errors
    assert "@example.com" not in text


def test_pg_dump_reads_no_user_mapping(server):
    require_extensions(server, "postgres_fdw")
    server.sql("""
        CREATE EXTENSION postgres_fdw;
        CREATE SERVER elsewhere FOREIGN DATA WRAPPER postgres_fdw;
        GRANT USAGE ON FOREIGN SERVER elsewhere TO llm;
        CREATE USER MAPPING FOR llm SERVER elsewhere OPTIONS (password 'remote-password')
    """)
    try:
        text, errors = dump(server, "llm", "--schema-only")
        assert "copilot_guard[restricted_column]" in errors and "remote-password" not in text
        assert dump(server, "llm", "--schema-only", "--schema=public")[1] == ""
    finally:
        server.sql("DROP EXTENSION postgres_fdw CASCADE")


@pytest.mark.parametrize("query", INTROSPECTION)
def test_what_drizzle_kit_reads(server, query):
    guarded, unguarded = (sorted(map(repr, server.sql(query, user=user))) for user in ("llm", "twin"))
    assert guarded == unguarded != []
