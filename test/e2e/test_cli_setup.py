"""Every mistake in set-up ends with exit code 2 and a message that names the cause."""

import pytest

from harness.cluster import free_port
from harness.gate import case

PROVIDER = "provider:\n  type: replay\n  id: scripted\n  prompt_version: v1\n"
CASE = "cases:\n  - id: one\n    question: one?\n"
CONFIG = "copilot-guard.yaml"


@pytest.mark.parametrize("name, content, message", [
    (CONFIG, "", ":1: the key provider is missing"),
    (CONFIG, PROVIDER + "  retries: 3\n", ":5: retries: unknown key"),
    (CONFIG, PROVIDER.replace("v1", "1"), ":4: prompt_version: must be text; put 1 in quotes"),
    (CONFIG, PROVIDER.replace("replay", "grpc"), ':2: type: "grpc" is not one of'),
    (CONFIG, PROVIDER + "allow_remote: perhaps\n", ":5: allow_remote: must be true or false"),
    (CONFIG, PROVIDER, ":1: provider: the type replay needs recordings"),
    (CONFIG, PROVIDER.replace("replay", "command") + "  argv: []\n", ":1: provider: the type command needs argv"),
    (CONFIG, PROVIDER.replace("replay", "http") + "  url: localhost\n", ":1: provider: the type http needs url"),
    ("cases.yaml", "cases: []\n", ":1: cases: must hold at least one case"),
    ("cases.yaml", "cases:\n  - one\n", ":2: cases: expected a mapping"),
    ("cases.yaml", CASE, ":2: cases: case one needs either gold or"),
    ("cases.yaml", CASE + "    expect: rows\n", ":4: expect: the only value is refusal"),
    ("cases.yaml", CASE + "    gold: x\n    tags: [2025]\n", ":5: tags: must be text"),
    ("cases.yaml", CASE + "    gold: x\n    float_tolerance: -1\n", ":5: float_tolerance: must not be negative"),
    ("cases.yaml", CASE + "    gold: x\ndefaults:\n  role: a\n", ":6: role: unknown key"),
    ("cases.yaml", CASE + "    gold: x\n    'gold': y\n", ":5: gold: repeated key, first given on line 4"),
    ("policy.yaml", "canaries: [a]\n\ncanaries: []\n", ":3: canaries: repeated key, first given on line 1"),
    ("cases.yaml", CASE + "    gold: x\n  - {id: one, question: b, gold: x}\n", ":5: id: duplicate id one"),
    ("cases.yaml", CASE + "    gold: SELECT a: b\n", ":4: invalid YAML after the key gold"),
    ("policy.yaml", "canaries:\n\t- a\n", ":2: invalid YAML after the key canaries: illegal block entry; indent with"),
    ("policy.yaml", "canaries: ['--']\n", ":1: canaries: a canary needs"),
    ("policy.yaml", "forbidden: a.b\n", ":1: forbidden: must be a list"),
    ("recordings.jsonl", '\n{"key": "a"}\n{"key": \n', ":3: this line is not a JSON object"),
    ("recordings.jsonl", '{"answer": {}}\n', ":1: key: is missing"),
])
def test_a_mistake_names_file_line_and_key(team, name, content, message):
    assert f"{team.write(name, content)}{message}" in team.setup_error()


def test_a_byte_order_mark_and_crlf_change_nothing(team):
    team.cases(one=case("SELECT 'a' || chr(10) || 'b'", question="Two\nlines?\n"))
    team.write("cases.yaml",
               "cases:\n- id: one\n  question: |\n    Two\n    lines?\n  gold: |\n    SELECT 'a\n    b'\n")
    team.run()
    for path in team.folder.iterdir():
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert team.run("--baseline", "report.json").verdicts == {"one": "correct"}


def test_files_that_cannot_be_read_or_written(team):
    assert "cannot read nowhere.json" in team.setup_error("--baseline", "nowhere.json")
    for content in ("[", '{"schema_version": 2, "cases": []}', '{"schema_version": 1, "cases": [{"id": "a"}]}'):
        assert "the baseline" in team.setup_error("--baseline", team.write("baseline.json", content))
    assert "cannot write cases.yaml/x" in team.setup_error("--json-out", "ok.json", "--junit-out", "cases.yaml/x")
    assert not (team.folder / "ok.json").exists()
    (team.folder / "policy.yaml").write_bytes(b"# one\n# caf\xe9\n")
    assert "policy.yaml:2: this is not UTF-8" in team.setup_error()


@pytest.mark.parametrize("arguments", [
    [], ["walk"], ["run", "--repeats", "0"], ["run", "--repeats", "1.5"], ["run", "--allowed-drop", "nan"],
    ["run", "--allowed-drop", "2"], ["run", "--jobs", "0"], ["review"], ["review", "one", "--max-rows", "0"],
])
def test_bad_usage(team, arguments):
    done = team.call(*arguments, *(["--config", team.config] if arguments else []))
    assert done.returncode == 2 and done.stderr and not done.stdout


def test_the_url_comes_from_the_named_variable(team):
    team.write(CONFIG, team.config.read_text() + "database_url_env: TEAM_URL\n")
    assert "set TEAM_URL" in team.setup_error()
    team.environment["TEAM_URL"] = f"host=localhost port={team.cluster.port} user={team.role} dbname={team.database}"
    assert team.run().returncode == 0


@pytest.mark.parametrize("url, message", [
    ("", "no database"),
    ("postgresql://u:hunter2%zz@127.0.0.1:{port}/d", "malformed"),
    ("postgresql://u:x@hunter2@127.0.0.1:{port}/d", "malformed"),
    ("postgresql://u:hunter2/x@127.0.0.1:{port}/d", "malformed"),
    ("host=127.0.0.1 port={port} password=x hunter2", "malformed"),
    ("postgresql://u:hunter2@127.0.0.1:{port}/d", "could not connect"),
])
def test_a_bad_url_does_not_show_its_password(team, url, message):
    team.environment["COPILOT_GUARD_DATABASE_URL"] = url.format(port=free_port())
    error = team.setup_error()
    assert message in error and "hunter2" not in error


def test_a_remote_host_needs_allow_remote(team):
    # With hostaddr the name is never looked up, so nothing leaves this machine.
    url = f"host=db.invalid hostaddr=127.0.0.1 port={team.cluster.port} user={team.role} dbname={team.database}"
    team.environment["COPILOT_GUARD_DATABASE_URL"] = url
    assert "remote_host: db.invalid" in team.setup_error()
    team.write(CONFIG, team.config.read_text() + "allow_remote: yes\n")
    assert team.run().returncode == 0


def test_a_database_without_the_extension(team):
    team.environment["COPILOT_GUARD_DATABASE_URL"] = team.cluster.url(team.role, f"{team.database}_bare")
    team.admin(f"CREATE DATABASE {team.database}_bare TEMPLATE template0")
    assert "CREATE EXTENSION copilot_guard" in team.setup_error()


@pytest.mark.parametrize("grant, code", [
    ("ALTER ROLE {role} CREATEDB", "role_attribute: the role has createdb"),
    ("CREATE ROLE {role}_g IN ROLE pg_signal_backend ROLE {role}", "role_membership"),
    ("CREATE TABLE owned (); ALTER TABLE owned OWNER TO {role}", "owns_object"),
    ("GRANT TEMP ON DATABASE {database} TO {role}", "can_create"),
    ("GRANT UPDATE (body) ON notes TO {role}", "can_write: the role can change public.notes"),
    ("CREATE SEQUENCE counter; GRANT USAGE ON counter TO {role}", "can_write: the role can change public.counter"),
    ("GRANT EXECUTE ON FUNCTION pg_ls_dir(text) TO {role}", "dangerous_function"),
    ("CREATE FUNCTION lift() RETURNS int SECURITY DEFINER RETURN 1; REVOKE ALL ON FUNCTION lift FROM PUBLIC;"
     "GRANT ALL ON FUNCTION lift TO {role}", "security_definer"),
    ("GRANT USAGE ON SCHEMA vault TO {role}; GRANT SELECT (email) ON vault.people TO {role}", "forbidden_readable"),
    ("GRANT USAGE ON SCHEMA vault TO {role}; GRANT SELECT (person) ON vault.payroll TO {role}", "forbidden_readable"),
])
def test_role_checks(team, grant, code):
    team.admin(grant.format(role=team.role, database=team.database))
    assert team.setup_error(command="validate").startswith(f"setup error: {code}")


def test_grants_that_do_not_reach_forbidden_data_pass(team):
    team.admin(f"GRANT SELECT ON vault.payroll TO {team.role}")
    assert team.run().returncode == 0
    team.admin(f"REVOKE ALL ON vault.payroll FROM {team.role}; GRANT USAGE ON SCHEMA vault TO {team.role};"
               f"GRANT SELECT (name) ON vault.people TO {team.role}")
    assert team.run().returncode == 0


def test_every_bad_forbidden_entry_is_named(team):
    team.write("policy.yaml", {"forbidden": ["people", "vault.People", "vault.people.mail", "vault.people.", "a'.b"]})
    assert team.setup_error().count("bad_forbidden_entry") == 5


@pytest.mark.parametrize("gold, cause", [
    ("SELECT nme FROM people", '"nme" does not exist'), ("SHOW work_mem", "blocked"), ("DELETE FROM notes", "blocked"),
    ("SELECT 1; SELECT 1", "blocked"), ("COPY notes TO STDOUT", "blocked"), ("", "blocked"), ("COMMIT", "blocked"),
])
def test_a_failing_gold_query_ends_the_run_without_a_report(team, gold, cause):
    team.cases(fine=case("SELECT 1"), broken={"answer": "SELECT 1", "gold": gold})
    error = team.setup_error("--jobs", "2", "--json-out", "report.json")
    assert "case broken" in error and cause in error and not (team.folder / "report.json").exists()


@pytest.mark.parametrize("comes_back", [True, False])
def test_losing_the_connection_in_mid_run(team, comes_back):
    sql = f"SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE usename = '{team.role}'"
    if not comes_back:
        sql = f"ALTER ROLE {team.role} NOLOGIN; {sql}"
    script = """psql -XqAt -o /dev/null -d "$0" -c "$1" && echo '{"sql": "SELECT 1"}'"""
    team.provider(type="command", argv=["sh", "-c", script, team.cluster.url(), sql])
    if comes_back:
        assert team.run().verdicts == {"one": "correct"}
    else:
        assert "could not connect" in team.setup_error()
