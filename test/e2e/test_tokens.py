"""Tokens as the app gets them, who may ask for one, and the life of the key file."""

import contextlib
import re

import psycopg
import pytest

from harness.cluster import Cluster, running_cluster
from harness.shop import refusing_rule

KEY, MARKER = "copilot_guard_token.key", "copilot_guard_token.expected"
TOKEN = "SELECT copilot_guard.pseudonym('ada@example.org', 'contact', 'postgres')"


@pytest.fixture(scope="module")
def sql(cluster, database):
    cluster.sql("""
        CREATE ROLE token_model LOGIN; CREATE ROLE token_watched LOGIN; CREATE ROLE token_stranger LOGIN;
        CREATE ROLE token_app LOGIN IN ROLE token_model;
        SELECT copilot_guard.guard_role('token_model'),
               copilot_guard.guard_role('token_watched', '{"mode": "observe"}');
        GRANT EXECUTE ON FUNCTION copilot_guard.pseudonym TO token_model, token_watched;
        SECURITY LABEL FOR copilot_guard ON FUNCTION copilot_guard.pseudonym IS 'allowed';
        CREATE FUNCTION trusted_token(text) RETURNS text STABLE SECURITY DEFINER LANGUAGE plpgsql
            AS $$ BEGIN RETURN copilot_guard.pseudonym($1, 'contact', 'token_model'); END $$;
        CREATE FUNCTION trusted_inner(text) RETURNS text STABLE SECURITY DEFINER LANGUAGE plpgsql
            AS $$ BEGIN RETURN copilot_guard._token($1, 'contact'); END $$;
        SECURITY LABEL FOR copilot_guard ON FUNCTION trusted_token IS 'trusted';
        SECURITY LABEL FOR copilot_guard ON FUNCTION trusted_inner IS 'trusted';
    """, database=database)
    return lambda query, user="postgres": cluster.sql(query, user=user, database=database)


def test_tokens_are_equal_exactly_when_value_class_and_role_are(sql):
    calls = """SELECT copilot_guard.pseudonym(value::text, class, role) AS token
               FROM generate_series(1, 5000) AS value, unnest('{a,b}'::text[]) AS class,
                    unnest('{token_model,token_app}'::regrole[]) AS role"""
    assert sql(f"""SELECT count(DISTINCT token), bool_and(token ~ '^p_[a-z0-9]{{20}}$')
                   FROM ({calls} UNION ALL {calls}) twice""") == [(20000, True)]


def test_a_token_is_of_the_text_however_it_is_stored(sql):
    sql("""CREATE TABLE stored (padded char(9), long text); INSERT INTO stored VALUES ('ada', repeat('ab', 500000))""")
    assert sql("""SELECT copilot_guard.pseudonym(a, 'c', 'postgres') = copilot_guard.pseudonym(b, 'c', 'postgres')
                  FROM stored, LATERAL (VALUES (padded::text, 'ada'), (long, repeat('ab', 500000)), ('ada ', 'ada'),
                                               ('', ' '), (NULL, '')) AS pair (a, b)"""
               ) == [(True,), (True,), (False,), (False,), (None,)]


def test_the_app_needs_a_grant(sql):
    assert sql(TOKEN, "token_app") == sql(TOKEN)
    with pytest.raises(psycopg.errors.InsufficientPrivilege, match="permission denied"):
        sql(TOKEN, "token_stranger")


@pytest.mark.parametrize("user", ["token_model", "token_watched"])
@pytest.mark.parametrize("query", [TOKEN, "SELECT trusted_token('ada')"])
def test_no_guarded_session_gets_a_token_for_a_guess(sql, user, query):
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        sql(query, user)
    assert sql(query, "token_app")[0][0].startswith("p_")


def test_the_app_gets_none_while_it_has_the_guarded_role(cluster, database, sql):
    with cluster.connect("token_app", database) as app:
        app.execute(f"PREPARE token AS {TOKEN}")
        app.execute("BEGIN; SET LOCAL ROLE token_model")
        assert refusing_rule(app, "EXECUTE token") == "function_not_allowed"
        app.execute("ROLLBACK")
        assert app.execute("EXECUTE token").fetchall() == sql(TOKEN)


@pytest.mark.parametrize("user, query", [("postgres", "SELECT copilot_guard._token('ada', 'contact')"),
                                         ("token_stranger", "SELECT copilot_guard._token('ada', 'contact')"),
                                         ("token_model", "SELECT copilot_guard._token('ada', 'contact')"),
                                         ("token_model", "SELECT trusted_inner('ada')")])
def test_only_the_guard_calls_the_function_of_its_plans(sql, user, query):
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        sql(query, user)


@pytest.fixture
def server():
    with running_cluster(log_min_messages="debug1") as own:
        own.sql("""
            CREATE EXTENSION copilot_guard; CREATE ROLE llm LOGIN IN ROLE pg_read_all_data;
            CREATE TABLE people AS SELECT 1 AS id, 'ada@example.org' AS email;
            SELECT copilot_guard.restrict_column('people', 'email', class => 'persönlich'),
                   copilot_guard.guard_role('llm', '{"classes": {"persönlich": "pseudonym"}}')
        """)
        yield own


@contextlib.contextmanager
def standby_of(primary, without=()):
    standby = Cluster()
    try:
        standby.run("pg_basebackup", "-d", primary.url(), "-D", standby.data, "-R", "--checkpoint=fast", "--no-sync")
        for name in without:
            (standby.data / name).unlink()
        standby.configure(port=standby.port, unix_socket_directories=standby.home)
        standby.start()
        yield standby
    finally:
        standby.destroy()


def assert_only_tokens_fail(server, problem):
    for user, query in [("postgres", TOKEN), ("llm", "SELECT email FROM people")]:
        with pytest.raises(psycopg.errors.ConfigFileError, match=f'"{KEY}" in the data directory {problem}'):
            server.sql(query, user=user)
    assert problem in server.log()
    assert server.sql("SELECT id FROM people", user="llm") == [(1,)]


def test_a_standby_shares_the_key_and_never_makes_its_own(server):
    with standby_of(server) as standby:
        assert standby.sql("SELECT email FROM people", user="llm") == server.sql(
            "SELECT copilot_guard.pseudonym(email, 'persönlich', 'llm') FROM people")
    with standby_of(server, without=[KEY, MARKER]) as cloned_under_an_older_release:
        assert_only_tokens_fail(cloned_under_an_older_release, "is missing")
        cloned_under_an_older_release.run("pg_ctl", "-D", cloned_under_an_older_release.data, "-w", "promote")
        cloned_under_an_older_release.restart()
        assert_only_tokens_fail(cloned_under_an_older_release, "is missing")


def test_a_key_is_changed_only_on_purpose(server):
    token, file = server.sql(TOKEN), server.data / KEY
    key = file.read_text()
    look_up = "SELECT id FROM people WHERE email = '%s'" % server.sql("SELECT email FROM people", user="llm")[0]
    assert file.stat().st_mode & 0o777 == 0o600
    for damaged in ["", key[:64], key * 2, ("1" if key[0] == "0" else "0") + key[1:]]:
        file.write_text(damaged)
        server.restart()
        assert_only_tokens_fail(server, "is damaged")
        assert file.read_text() == damaged

    file.write_text(key)
    server.restart()
    assert server.sql(look_up, user="llm") == [(1,)]
    dump = server.run("pg_dumpall", "-d", server.url()).stdout
    assert not re.search(key[:16], dump + server.log() + str(server.sql("SHOW ALL")), re.IGNORECASE)

    file.unlink()
    assert server.sql(TOKEN) == token
    server.restart()
    assert_only_tokens_fail(server, "is missing")

    (server.data / MARKER).unlink()
    server.restart()
    assert server.sql(TOKEN) != token
    with server.connect("llm") as model:
        assert refusing_rule(model, look_up) == "restricted_column"
