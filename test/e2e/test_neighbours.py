"""The guard beside other extensions, and beside the server's own parallel workers."""

import json

import pytest

from harness.shop import assert_shop_is_guarded, refusing_rule, require_extensions, running_shop

PARALLEL_PLANS = {"parallel_setup_cost": 0, "parallel_tuple_cost": 0, "min_parallel_table_scan_size": 0}


@pytest.fixture(scope="module")
def server():
    with running_shop() as cluster:
        yield cluster


@pytest.fixture
def model(server):
    with server.connect("llm") as connection:
        yield connection


@pytest.mark.parametrize("libraries", ["copilot_guard, pg_stat_statements", "pg_stat_statements, copilot_guard"])
def test_pg_stat_statements_counts_guarded_queries_and_shows_the_role_no_text(server, libraries):
    require_extensions(server, "pg_stat_statements")
    with running_shop(shared_preload_libraries=libraries) as cluster:
        cluster.sql("CREATE EXTENSION pg_stat_statements; GRANT pg_read_all_stats TO llm")
        cluster.sql("COMMENT ON TABLE customers IS 'ask customer7@example.com'")
        assert_shop_is_guarded(cluster)
        counted = "SELECT calls, rows FROM pg_stat_statements WHERE query = 'SELECT name FROM customers WHERE id = $1'"
        assert cluster.sql(counted) == [(1, 1)]
        with cluster.connect("llm") as model:
            assert refusing_rule(model, "SELECT query FROM pg_stat_statements")
            assert refusing_rule(model, "SELECT query FROM pg_stat_statements(true)")


@pytest.mark.parametrize("libraries", ["copilot_guard, pgaudit", "pgaudit, copilot_guard"])
def test_pgaudit_records_guarded_reads(server, libraries):
    require_extensions(server, "pgaudit")
    with running_shop(shared_preload_libraries=libraries, **{"pgaudit.log": "all"}) as cluster:
        cluster.sql("CREATE EXTENSION pgaudit")
        assert_shop_is_guarded(cluster)
        with cluster.connect("llm", autocommit=False) as model:
            assert refusing_rule(model, "SET pgaudit.log = 'none'") == "setting_not_allowed"
            model.rollback()
            with model.cursor("stream") as cursor:
                assert len(cursor.execute("SELECT id FROM products").fetchall()) == 8
        assert "READ,SELECT,,,SELECT name FROM customers WHERE id = 7" in cluster.log()


def test_pgvector_needs_no_label(server, model):
    require_extensions(server, "vector")
    server.sql("""
        CREATE EXTENSION vector;
        CREATE TABLE tastes AS
        SELECT n AS id, ARRAY[n, n % 7, 1]::vector(3) AS taste, ARRAY[n, 0, 0]::vector(3) AS private
        FROM generate_series(1, 3000) n;
        CREATE INDEX ON tastes USING hnsw (taste vector_l2_ops);
        CREATE INDEX ON tastes USING ivfflat (taste vector_cosine_ops);
        GRANT SELECT ON tastes TO llm;
        SELECT copilot_guard.restrict_column('tastes', 'private');
        ANALYZE tastes
    """)
    nearest = "SELECT id FROM tastes ORDER BY taste <-> '[10, 3, 1]' LIMIT 1"
    assert "Index Scan" in str(model.execute("EXPLAIN " + nearest).fetchall())
    assert model.execute(nearest).fetchall() == [(10,)]
    for query in ["SELECT id FROM tastes ORDER BY taste <=> '[1, 1, 1]' LIMIT 1",
                  "SELECT avg(taste)::text, max(vector_norm(taste)), min(taste::halfvec <#> '[1, 2, 3]') FROM tastes"]:
        assert model.execute(query).fetchall() == server.sql(query)
    assert refusing_rule(model, nearest.replace("taste <->", "private <->")) == "restricted_column"


@pytest.fixture(scope="module")
def places(server):
    require_extensions(server, "postgis")
    server.sql("""
        CREATE EXTENSION postgis;
        CREATE TABLE places AS
        SELECT n AS id, ST_SetSRID(ST_MakePoint(n / 10.0, 50), 4326) AS shop, ST_MakePoint(n, n) AS home
        FROM generate_series(1, 200) n;
        CREATE INDEX ON places USING gist (shop);
        GRANT SELECT ON places TO llm;
        SELECT copilot_guard.restrict_column('places', 'home');
        ANALYZE places
    """)


@pytest.mark.parametrize("query", [
    "SELECT id FROM places ORDER BY shop <-> 'SRID=4326;POINT(3 50)'::geometry, id LIMIT 3",
    "SELECT count(*) FROM places WHERE ST_DWithin(shop::geography, 'POINT(3 50)'::geography, 20000)",
    "SELECT count(*) FROM places WHERE ST_Intersects(shop, ST_MakeEnvelope(0, 49, 2, 51, 4326))",
    "SELECT ST_AsText(ST_Transform(shop, 3857)), ST_AsGeoJSON(shop) FROM places WHERE id = 1",
    "SELECT ST_Area(ST_Buffer(shop::geography, 100)) FROM places WHERE id = 1",
    "SELECT ST_AsEWKT(ST_Centroid(ST_Union(shop))), ST_Extent(shop)::text FROM places",
    "SELECT count(*) FROM (SELECT ST_DumpPoints(ST_MakeLine(shop ORDER BY id)) FROM places) points",
    "SELECT f_geometry_column FROM geometry_columns ORDER BY 1",
])
def test_postgis_needs_no_label(server, places, model, query):
    assert model.execute(query).fetchall() == server.sql(query) != []


@pytest.mark.parametrize("query", [
    "SELECT ST_X(home) FROM places",
    "SELECT ST_AsGeoJSON(places.*, 'shop') FROM places",
    "SELECT ST_EstimatedExtent('public', 'places', 'home')",
    "SELECT _postgis_stats('places', 'home')",
    "SELECT _postgis_selectivity('places', 'home', ST_MakeEnvelope(0, 0, 9, 9))",
])
def test_postgis_does_not_open_a_restricted_column(places, model, query):
    assert refusing_rule(model, query) in ("restricted_column", "function_not_allowed")


def test_a_volatile_postgis_function_passes_once_listed(server, places, model):
    query = "SELECT DISTINCT ST_ClusterKMeans(shop, 2) OVER () FROM places"
    assert refusing_rule(model, query) == "function_not_allowed"
    server.sql("""SELECT copilot_guard.guard_role('llm', '{"allow_functions": ["public.st_clusterkmeans"]}')""")
    assert sorted(model.execute(query)) == [(0,), (1,)]


def test_foreign_tables_obey_labels(server, model):
    require_extensions(server, "postgres_fdw")
    server.sql(f"""
        CREATE EXTENSION postgres_fdw;
        CREATE SERVER loopback FOREIGN DATA WRAPPER postgres_fdw
            OPTIONS (host '127.0.0.1', port '{server.port}', dbname 'postgres');
        CREATE USER MAPPING FOR llm SERVER loopback OPTIONS (user 'postgres', password_required 'false');
        CREATE USER MAPPING FOR postgres SERVER loopback OPTIONS (user 'postgres');
        CREATE SCHEMA remote;
        IMPORT FOREIGN SCHEMA public LIMIT TO (customers, orders, products) FROM SERVER loopback INTO remote;
        CREATE VIEW remote.contacts AS SELECT id, lower(email) AS address FROM remote.customers;
        GRANT USAGE ON SCHEMA remote TO llm;
        GRANT ALL ON ALL TABLES IN SCHEMA remote TO llm;
        SELECT copilot_guard.restrict_column('remote.customers', 'email');
        SECURITY LABEL FOR copilot_guard ON FOREIGN TABLE remote.products IS 'restricted'
    """)
    pushed_down = "SELECT count(*) FROM remote.customers c JOIN remote.orders o ON o.customer_id = c.id"
    assert model.execute(pushed_down).fetchall() == [(2000,)]
    assert refusing_rule(model, pushed_down + " WHERE c.email LIKE 'c%'") == "restricted_column"
    assert refusing_rule(model, "SELECT c FROM remote.customers c") == "restricted_column"
    assert refusing_rule(model, "SELECT address FROM remote.contacts") == "restricted_column"
    assert refusing_rule(model, "SELECT count(*) FROM remote.products") == "restricted_relation"
    assert refusing_rule(model, "DELETE FROM remote.orders") == "write_statement"
    assert refusing_rule(model, "SELECT id FROM remote.orders") == "row_cap"


@pytest.mark.parametrize("query", [
    "SELECT status, count(*) FROM orders GROUP BY 1 ORDER BY 1",
    "SELECT id FROM orders WHERE customer_id % 9 = 0 ORDER BY placed_on, id",
    "SELECT sum(quantity) FROM orders o JOIN order_items i ON i.order_id = o.id",
])
def test_parallel_queries_stay_parallel(server, query):
    options = " ".join(f"-c {name}={value}" for name, value in PARALLEL_PLANS.items())
    with server.connect("llm", options=options) as model:
        plan = json.dumps(model.execute("EXPLAIN (ANALYZE, FORMAT JSON) " + query).fetchone())
        assert '"Workers Launched": 2' in plan
        assert model.execute(query).fetchall() == server.sql(query)
        assert refusing_rule(model, "SELECT id FROM orders WHERE customer_id > 0") == "row_cap"
