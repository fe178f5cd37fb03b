"""One of each kind of policy, and the check that it has survived a move to another cluster."""

from harness.shop import assert_shop_is_guarded, refusing_rule

EVERY_KIND_OF_POLICY = """
    SELECT copilot_guard.guard_role('llm', '{"max_rows": 500, "deny_functions": ["md5"]}');
    SELECT copilot_guard.add_canary('Roasted Oolong');
    SELECT copilot_guard.guard_role('llm', '{"classes": {"known": "open", "partial": "mask"}}');
    SELECT copilot_guard.add_canary('Zebulon', 'known'), copilot_guard.add_canary('Quillfeather', 'partial');
    CREATE TABLE leads AS SELECT 'Quillfeather@example.org' AS email;
    SELECT copilot_guard.restrict_column('leads', 'email', class => 'partial', mask => 'email_domain(VALUE)');

    CREATE VIEW domains AS SELECT DISTINCT split_part(email, '@', 2) AS domain FROM customers;
    CREATE MATERIALIZED VIEW phone_book AS SELECT name, phone AS number FROM customers;
    CREATE TABLE wages (dropped int, amount int);
    ALTER TABLE wages DROP dropped;
    CREATE TABLE "Staff Notes" (dropped int, id int, "Private Remark" text);
    ALTER TABLE "Staff Notes" DROP dropped;
    CREATE SCHEMA legal;
    CREATE TABLE legal.cases (id int);
    CREATE FUNCTION addresses() RETURNS bigint STABLE LANGUAGE sql AS 'SELECT count(email) FROM customers';
    CREATE FUNCTION margin() RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT 40';
    GRANT USAGE ON SCHEMA legal TO llm;
    GRANT SELECT ON ALL TABLES IN SCHEMA public, legal TO llm;

    SECURITY LABEL FOR copilot_guard ON COLUMN domains.domain IS 'allowed';
    SECURITY LABEL FOR copilot_guard ON COLUMN "Staff Notes"."Private Remark" IS 'restricted';
    SECURITY LABEL FOR copilot_guard ON TABLE wages IS 'restricted';
    SECURITY LABEL FOR copilot_guard ON SCHEMA legal IS 'restricted';
    SECURITY LABEL FOR copilot_guard ON FUNCTION addresses() IS 'trusted';
    SECURITY LABEL FOR copilot_guard ON FUNCTION margin() IS 'denied';

    CREATE TABLE gone (secret text);
    SELECT copilot_guard.restrict_column('gone', 'secret');
    DROP TABLE gone
"""
VERDICTS = {
    "SELECT id FROM orders LIMIT 500": None,
    "SELECT id FROM orders LIMIT 501": "row_cap",
    "SELECT md5('')": "function_not_allowed",
    "SELECT name FROM products": "canary",
    "SELECT 'Zebulon'": None,
    "SELECT 'Quillfeather'": "canary",
    "SELECT email FROM leads GROUP BY 1": None,
    "TABLE domains": None,
    "SELECT name FROM phone_book": None,
    "SELECT number FROM phone_book": "restricted_column",
    'SELECT id FROM "Staff Notes"': None,
    'TABLE "Staff Notes"': "restricted_column",
    "TABLE wages": "restricted_relation",
    "TABLE legal.cases": "restricted_relation",
    "SELECT addresses()": None,
    "SELECT margin()": "function_not_allowed",
}


def assert_policy_is_in_force(cluster):
    assert_shop_is_guarded(cluster)
    with cluster.connect("llm") as model:
        assert {query: refusing_rule(model, query) for query in VERDICTS} == VERDICTS
    assert cluster.sql("SELECT name FROM copilot_guard.remembered_names") == [("public.gone.secret",)]
    settings = cluster.sql("SELECT rolconfig::text FROM pg_roles WHERE rolname = 'llm'")[0][0]
    assert "session_preload_libraries" in settings and "copilot_guard" in settings
