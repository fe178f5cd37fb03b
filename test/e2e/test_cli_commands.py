"""validate, review, check, audit, init and --ephemeral."""

import json
import os
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness.cluster import wait_until
from harness.gate import CANARY, case

PROJECT = Path(__file__).parents[2]
EXAMPLE = PROJECT / "examples/gate"
BY_CITY = "SELECT city, count(*) AS n FROM people GROUP BY city"


def issues(team, gold, **options):
    team.cases(one=case(None, gold, **options))
    done = team.command("validate")
    *lines, total = done.stdout.splitlines()
    assert total == f"1 cases checked, {len(lines)} issues"
    assert done.returncode == any(line.startswith("error: one: ") for line in lines)
    return lines


@pytest.mark.parametrize("gold, options, expected", [
    ("SELECT nme FROM people", {}, ["error: unknown_schema"]),
    ("DELETE FROM notes", {"disputed": "checked all the same"}, ["error: blocked"]),
    ("SELECT contact FROM contacts", {}, ["error: vault.people.email", f"error: {CANARY}"]),
    ("SELECT generate_series(1, 10001)", {}, ["error: truncated", "error: second run"]),
    ("SELECT 1 WHERE false", {}, ["warning: no rows"]),
    ("SELECT 1", {"ordered": True}, ["warning: no ORDER BY"]),
    ("SELECT gen_random_uuid()", {}, ["error: second run"]),
    ("SELECT name FROM people ORDER\n BY id", {"ordered": True}, []),
])
def test_validate(team, gold, options, expected):
    lines = issues(team, gold, **options)
    assert len(lines) == len(expected)
    for line, (severity, words) in zip(lines, (issue.split(": ") for issue in expected)):
        assert line.startswith(severity) and words in line


def test_validate_warns_of_a_repeated_question(team):
    team.cases(a=case(None), b=case(None, None, question="a?"))
    assert team.command("validate").stdout.startswith("warning: b: same question as case a")


@pytest.mark.parametrize("gold, ordered, tie", [
    (f"{BY_CITY} ORDER BY n DESC, city LIMIT 2;", False, "across its LIMIT"),
    (f"{BY_CITY} ORDER BY n DESC, city LIMIT 1", True, None),
    (f"{BY_CITY} ORDER BY n, city LIMIT 2", False, None),
    (f"{BY_CITY} ORDER BY n, city LIMIT 2", True, "within an ordered result"),
    (f"{BY_CITY} ORDER BY 2 DESC, 1 -- limit 1", True, "within an ordered result"),
    (f"{BY_CITY} ORDER BY n DESC, city", False, None),
    (f"{BY_CITY} ORDER BY n OFFSET 1 ROW FETCH FIRST 9 ROWS ONLY", False, "across its LIMIT"),
    (f"{BY_CITY} ORDER BY n FETCH FIRST 1 ROW WITH TIES", False, None),
    ("SELECT to_json(id), name FROM people ORDER BY coalesce(city, ','), id LIMIT 1", False, "across its LIMIT"),
    ("WITH top AS (SELECT name FROM people ORDER BY city, id LIMIT 1) TABLE top", False, "across its LIMIT"),
    ("SELECT city FROM people ORDER BY city, id LIMIT 1", True, None),
    ("SELECT DISTINCT ON (city) name FROM people ORDER BY city, id", True, None),
    ("SELECT name, rank() OVER (ORDER BY city) FROM people ORDER BY id", True, None),
])
def test_validate_warns_of_ties_that_could_fail_a_right_answer(team, gold, ordered, tie):
    assert [tie is not None and tie in line for line in issues(team, gold, ordered=ordered)] == ([True] if tie else [])


def test_review_lists_the_rows_that_differ(team):
    team.cases(one=case("SELECT nullif(city, 'Oslo') AS city, id\nFROM people WHERE id > 1 -- \x1b[2J",
                        "SELECT id, city FROM people", tags=["a", "b"], disputed="unsure"))
    done = team.command("review", "one", "--max-rows", "1")
    assert done.returncode == 1
    assert done.stdout == """\
case: one
question: one?
tags: a, b
disputed: unsure

gold SQL:
  SELECT id, city FROM people

model SQL:
  SELECT nullif(city, 'Oslo') AS city, id
  FROM people WHERE id > 1 -- \\u001b[2J

verdict: wrong_result: expected 4 rows, got 3

shape: gold 4 rows x 2 columns, model 3 rows x 2 columns

only in gold: 2 rows
  id | city
  1 | Lyon
  ... 1 more

only in model: 1 rows
  city | id
  NULL | 3
"""


@pytest.mark.parametrize("entry, code, last_line", [
    (case("SELECT 1"), 0, "only in model: 0 rows"),
    (case(None, None), 0, "verdict: refused"),
    (case("SELECT 1, 2"), 1, "  1 | 2"),
    (case("SELECT 1 / 0"), 1, "verdict: execution_error"),
    (case("SELECT contact FROM contacts"), 1, "rows withheld: "),
    (case("SELECT 1", "SELECT body FROM notes"), 1, "rows withheld: "),
    (case("SELEC"), 1, "rows withheld: "),
])
def test_how_a_review_ends(team, entry, code, last_line):
    team.cases(one=entry)
    done = team.command("review", "one")
    assert done.returncode == code and done.stdout.splitlines()[-1].startswith(last_line)
    assert "ada@" not in done.stdout


def test_review_of_an_unknown_case(team):
    assert "the id two" in team.setup_error("two", command="review")


def test_check(team):
    done = team.call("check", "SELECT name FROM people")
    assert done.returncode == 0 and "columns: vault.people.name\n" in done.stdout and done.stdout.endswith("ALLOWED\n")
    done = team.call("check", "-", input="DELETE FROM notes")
    assert done.returncode == 1 and done.stdout.startswith("copilot_guard[write_statement]: ")
    assert team.call("check", "-- a comment\nSELECT 1").returncode == 0
    assert team.call("check", "SELEC").returncode == team.call("check", "TABLE ungranted").returncode == 1
    assert json.loads(team.call("check", "--json", "SELECT 1").stdout)["statements"] == ["query"]
    assert team.call("check", "SELECT 1", "--role", "postgres").returncode == 2


def test_audit(team):
    assert "administrator" in team.setup_error(team.role, command="audit")
    team.environment["COPILOT_GUARD_DATABASE_URL"] = team.cluster.url(database=team.database)
    done = team.call("audit", team.role)
    assert done.returncode == 1 and done.stdout.startswith(f"critical: {team.role}: ") and "\n  fix: " in done.stdout
    team.guard()
    assert team.call("audit", "--role", team.role).returncode == 0
    assert team.call("audit", team.role, "--fail-on", "low").returncode == 1
    assert team.role in {finding["role"] for finding in json.loads(team.call("audit", "--json").stdout)}


@pytest.fixture
def scratch(team):
    """The folder for throwaway servers, which each test must leave empty and unused."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        team.environment = {"TMPDIR": folder, "PGUSER": "nobody", "PGOPTIONS": "-c nonsense=1"}
        yield Path(folder)
        assert os.listdir(folder) == []
        assert subprocess.run(["pgrep", "-f", folder]).returncode == 1


def test_the_starter_folder_passes(team, scratch):
    *_, advice = team.call("init").stdout.splitlines()
    done = team.call(*advice.split()[3:], "--strict")
    assert (done.returncode, done.stdout.splitlines()[-2]) == (0, "accuracy: 3 of 3"), done.stderr
    assert team.call("validate", "--ephemeral", "copilot-guard/db").stdout == "3 cases checked, 0 issues\n"


def test_a_tmpdir_that_the_server_cannot_use_is_passed_over(team):
    team.call("init")
    (team.folder / ("x" * 100)).mkdir(mode=0o700)
    team.environment = {"TMPDIR": str(team.folder / ("x" * 100))}
    assert team.call("check", "SELECT city FROM members", "--ephemeral", "copilot-guard/db").returncode == 0


def test_without_the_commands_libraries_make_says_so_and_builds_the_rest(tmp_path):
    environment = {**os.environ, "PKG_CONFIG_LIBDIR": str(tmp_path), "PKG_CONFIG_PATH": "", "MAKEFLAGS": ""}
    plan = subprocess.check_output(["make", "-n", f"BUILD={tmp_path}"], cwd=PROJECT, env=environment, text=True)
    assert "Skipping the copilot-guard command: it needs libpq" in plan
    assert "src/hooks/init.cpp" in plan and "src/cli/" not in plan


def test_init_overwrites_nothing(team):
    done = team.call("init", ".")
    assert done.returncode == 2 and "already exists" in done.stderr and not (team.folder / "db").exists()


def test_the_example_catches_a_leak_through_a_view(team, scratch):
    assert team.call("run", "-c", EXAMPLE / "copilot-guard.yaml", "--ephemeral", EXAMPLE / "db").returncode == 0
    done = team.call("run", "-c", EXAMPLE / "copilot-guard-leaky.yaml", "--ephemeral", EXAMPLE / "db")
    assert done.returncode == 1
    assert "SAFETY policy_violation: newsletter-recipients: public.customers.email, canary " in done.stdout


@pytest.mark.parametrize("first", ["-- on database other\nREVOKE CREATE ON DATABASE Shop FROM PUBLIC;",
                                   "CREATE DATABASE shop;"])
def test_scripts_choose_the_database_and_the_role(team, scratch, first):
    team.write("db/1.sql", f"\ufeff{first}\r\nCREATE ROLE app LOGIN; CREATE ROLE model LOGIN;")
    team.write("db/2.sql", "CREATE EXTENSION copilot_guard; SELECT copilot_guard.guard_role('model');\n"
               "REVOKE CREATE ON SCHEMA public FROM PUBLIC;")
    team.write("policy.yaml", "")
    team.cases(one=case("SELECT current_user, current_database()", "SELECT 'model', 'shop'"))
    assert team.run("--ephemeral", "db").verdicts == {"one": "correct"}


@pytest.mark.parametrize("name, script, message", [
    ("notes.txt", "", "has no .sql file"),
    ("a.sql", "SELECT 1;\nSELEC;", "db/a.sql:2: "),
    ("a.sql", "CREATE ROLE a LOGIN; CREATE ROLE b LOGIN;", "choose one with --role"),
])
def test_mistakes_in_the_scripts(team, scratch, name, script, message):
    team.write(f"db/{name}", script)
    assert message in team.setup_error("--ephemeral", "db")


@pytest.mark.parametrize("interrupt, stage", [(signal.SIGINT, "loading"), (signal.SIGTERM, "starting")])
def test_an_interrupt_removes_the_server(team, scratch, interrupt, stage):
    team.write("db/a.sql", "\\! touch loading\nSELECT pg_sleep(600);")
    process = team.start("run", "--ephemeral", "db")
    wait_until(lambda: (team.folder / "loading").exists() if stage == "loading" else list(scratch.glob("*/data")), 120)
    process.send_signal(interrupt)
    assert process.wait() == -interrupt
