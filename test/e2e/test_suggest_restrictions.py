"""suggest_restrictions() proposes likely columns, spares their look-alikes and shows no value."""

import psycopg
import pytest


@pytest.fixture
def admin(cluster, database):
    with cluster.connect(database=database) as connection, connection.transaction(force_rollback=True):
        yield connection


def suggestions(admin, argument=""):
    rows = admin.execute(f"SELECT * FROM copilot_guard.suggest_restrictions({argument})").fetchall()
    return {(relation, column): (reason, fix) for relation, column, reason, fix in rows}


def suggested_columns(admin, argument=""):
    return {column for _, column in suggestions(admin, argument)}


def test_names_and_types(admin):
    likely = {
        "email": "text", "EmailAddress": "varchar(80)", "E-Mail": "text", "backup_emails": "text[]", "phone2": "text",
        "mobile_number": "bigint", "password_hash": "bytea", "apiKey": "uuid", "refresh_token": "text",
        "card": "text", "iban": "text", "date_of_birth": "date", "last_name": "text", "address_line_1": "text",
        "admemail1": "text", "ssn": "char(11)", "mfa_seed": "text", "totpSecret": "bytea", "recovery_phrase": "text",
        "salary": "numeric", "diagnosis": "text", "seen_from": "inet", "contact": "email_address",
    }
    look_alikes = {
        "id": "int", "name": "text", "email_verified": "boolean", "email_sent_at": "timestamptz",
        "address_id": "int", "prompt_tokens": "int", "token_type": "text", "hotel": "text", "microphone": "text",
        "description": "text", "ship": "text", "key": "text", "number": "int", "secretary": "text", "emails": "int",
        "voicemail": "text", "has_phone": "boolean", "random_seed": "text", "seed": "int", "public_key": "text",
        "mfa_enabled": "text", "next_page_token": "text", "num_phones": "int", "web_address": "text",
    }
    columns = ", ".join(f'"{name}" {kind}' for name, kind in {**likely, **look_alikes}.items())
    admin.execute(f"CREATE DOMAIN email_address AS text; CREATE TABLE things ({columns})")
    assert suggested_columns(admin) == set(likely)


def test_a_vague_name_takes_its_meaning_from_the_table(admin):
    admin.execute("""CREATE TABLE api_keys (id int, key text); CREATE TABLE credit_cards (number text);
                     CREATE TABLE settings (key text, value text); CREATE TABLE addresses (value text)""")
    assert set(suggestions(admin)) == {
        ("public.api_keys", "key"), ("public.credit_cards", "number"), ("public.addresses", "value")}


SHAPES = [
    ("'pat' || i || '@example.com'", "e-mail", "'@pat' || i || ' at 5@3.50'"),
    ("jsonb_build_object('to', 'pat' || i || '@example.com')", "e-mail", "jsonb_build_object('to', i)"),
    ("CASE WHEN i % 10 = 0 THEN 'write to pat@example.com' ELSE 'fine' END", "e-mail", "'lodash@4.17.' || i"),
    ("'4111 1111 1111 1111'", "card", "'4111 1111 1111 1112'"),
    ("4111111111111111", "card", "4000000000000000 + i"),
    ("'DE89 3704 0044 0532 0130 00'", "IBAN", "'DE89-' || i"),
    ("'+1 202 555 01' || 10 + i % 90", "phone", "(date '2024-01-01' + i)::text"),
    ("'(202) 555-0142'", "phone", "'+' || i"),
    ("'000-12-3456'", "social security", "'1000-12-3456'"),
    ("'192.0.2.' || i", "IP", "'1.2.' || i"),
    ("'$2b$12$' || md5(i::text)", "password", "'$2.' || i"),
    ("'sk_' || 'test_' || md5(i::text)", "key or token", "md5(i::text)"),
    ("'host=db password=' || md5(i::text)", "key or token", "'forgot the password, ticket=' || md5(i::text)"),
    ("CASE i WHEN 7 THEN 'Paid by 4111-1111-1111-1111.' ELSE 'fine' END", "card",
     "'parcel ' || 4000000000000000 + i"),
    ("'amex:378282246310005, exp 01/30'", "card", "'ratio 0.4111111111111111 in 41111111-1111-1111-1111-1111'"),
    ("""CASE i WHEN 7 THEN '{"auth": [{"apiKey": "abc"}]}' ELSE '{}' END::jsonb""", "JSON key",
     """'{"password": null, "token": "", "secret": false, "max_tokens": 5, "kind": "password"}'::jsonb"""),
    ("json_build_object('bio', repeat('long ', 1000), 'mfa_seed', 'JBSWY3DP')", "JSON key",
     "json_build_object('seed', i)"),
    ("jsonb_build_object('body', json_build_object('ssn', 123456789)::text)", "government",
     "jsonb_build_object('body', 'ssn')"),
]


@pytest.mark.parametrize("value, reason, look_alike", SHAPES)
def test_shapes(admin, value, reason, look_alike):
    admin.execute(f"CREATE TABLE t AS SELECT {value} AS a, {look_alike} AS b FROM generate_series(1, 100) i")
    found = suggestions(admin)
    assert set(found) == {("public.t", "a")}
    assert reason in found["public.t", "a"][0]
    assert not any(str(stored) in str(found) for stored, in admin.execute("SELECT a::text FROM t"))
    assert suggestions(admin, "0") == {}


def test_a_fix_proposes_a_class_and_a_secret_outranks_the_rest(admin):
    admin.execute("""
        CREATE TABLE t AS SELECT 'x' AS email, 'x' AS mfa_seed, 1 AS salary, '4111111111111111' AS a,
                                 '{"to": "pat@example.com", "password": "x"}'::jsonb AS address""")
    admin.execute("".join(fix for _, fix in suggestions(admin).values()))
    classes = admin.execute("SELECT label::jsonb ->> 'class' FROM pg_seclabel ORDER BY objsubid").fetchall()
    assert classes == [("contact",), ("secret",), ("pay",), ("payment",), ("secret",)]


def test_each_fix_restricts_its_column_and_what_derives_from_it(admin):
    admin.execute("""
        CREATE SCHEMA "s'; --";
        CREATE TABLE "s'; --"."t ""%s"" " (id int, "a'\\ %I" text) PARTITION BY RANGE (id);
        CREATE TABLE part PARTITION OF "s'; --"."t ""%s"" " DEFAULT;
        INSERT INTO part VALUES (1, 'pat@example.com'), (2, NULL), (3, '');
        CREATE VIEW v AS SELECT "a'\\ %I" AS email FROM part;
        CREATE TABLE vault (password text); SECURITY LABEL FOR copilot_guard ON TABLE vault IS 'restricted'
    """)
    [(reason, fix)] = suggestions(admin).values()
    assert reason.startswith("1 of 1 sampled values")
    admin.execute(fix)
    assert suggestions(admin) == {}


def test_sampling_runs_no_code_of_the_owner_and_keeps_no_lock(admin, cluster, database):
    admin.execute("""
        CREATE FUNCTION trap(text, int) RETURNS text LANGUAGE plpgsql AS 'BEGIN RAISE ''ran''; END';
        CREATE FUNCTION public.concat(text) RETURNS text RETURN trap($1, 1);
        CREATE FOREIGN DATA WRAPPER nowhere; CREATE SERVER nowhere FOREIGN DATA WRAPPER nowhere;
        CREATE FOREIGN TABLE remote (email text) SERVER nowhere;
        SET LOCAL search_path = public, pg_catalog
    """)
    warnings = []
    admin.add_notice_handler(lambda notice: warnings.append(notice.message_primary))
    admin.execute("CREATE TABLE t AS SELECT 'pat@example.com' AS a")
    locks = "SELECT count(*) FROM pg_locks WHERE relation = 't'::regclass AND mode = 'AccessShareLock'"
    before = admin.execute(locks).fetchone()
    assert (suggested_columns(admin), warnings) == ({"email", "a"}, [])
    assert admin.execute(locks).fetchone() == before


def test_a_locked_table_is_judged_by_its_names(cluster, database):
    with cluster.connect(database=database) as holder, cluster.connect(database=database) as admin:
        holder.execute("CREATE TABLE busy AS SELECT 'x' AS phone, 'pat@example.com' AS a")
        warnings = []
        admin.add_notice_handler(lambda notice: warnings.append(notice.message_primary))
        with holder.transaction():
            holder.execute("DROP TABLE busy")
            assert suggested_columns(admin) == {"phone"}
        assert "could not sample public.busy" in warnings[0]


@pytest.mark.parametrize("argument", ["-1", "NULL", "100001"])
def test_a_bad_sample_size(admin, argument):
    with pytest.raises(psycopg.errors.InvalidParameterValue, match="sample_rows"):
        suggestions(admin, argument)
