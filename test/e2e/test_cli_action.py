"""The GitHub Action's step, run as the runner runs it, against a stand-in for GitHub's API."""

import json
import subprocess
from pathlib import Path

import pytest
import yaml

from harness.gate import case, http_server

PROJECT = Path(__file__).parents[2]
ACTION = yaml.safe_load((PROJECT / "action.yml").read_text())
MARKER = "<!-- querywarden-report -->\n"


def run_action(team, api="", event=None, **given):
    [step] = ACTION["runs"]["steps"]
    inputs = {name: given.get(name.replace("-", "_"), spec["default"]) for name, spec in ACTION["inputs"].items()}
    inputs |= {"config": str(team.config), "github-token": "job-token"}
    team.environment |= {name: inputs[value.split()[1].removeprefix("inputs.")] for name, value in step["env"].items()}
    team.environment |= {
        "GITHUB_ACTION_PATH": str(PROJECT), "RUNNER_TEMP": str(team.folder), "GITHUB_API_URL": api,
        "GITHUB_REPOSITORY": "owner/name", "GITHUB_EVENT_PATH": str(team.write("event", json.dumps(event or {}))),
        "GITHUB_OUTPUT": str(team.write("outputs", "")), "GITHUB_STEP_SUMMARY": str(team.write("summary", "")),
    }
    done = subprocess.run(["bash", "-c", step["run"]], capture_output=True, **team.process_options())
    done.outputs = dict(line.split("=", 1) for line in (team.folder / "outputs").read_text().splitlines())
    done.summary = (team.folder / "summary").read_text()
    assert set(done.outputs) == set(ACTION["outputs"])
    return done


def test_a_pass_and_a_failure(team):
    team.cases(one=case(["SELECT 1", "SELEC"]))
    done = run_action(team, repeats="2")
    assert (done.returncode, done.outputs["result"]) == (0, "pass")
    assert done.summary == Path(done.outputs["report-markdown"]).read_text()
    assert json.loads(Path(done.outputs["report-json"]).read_text())["repeats"] == 2
    done = run_action(team, repeats="2", strict="true", comment_on_pr="true")
    assert (done.returncode, done.outputs["result"]) == (1, "fail") and "::notice::" in done.stdout


def test_several_sources_a_role_and_a_minimum(team):
    team.write("db/1_a.up.sql", "REVOKE CREATE ON SCHEMA public FROM PUBLIC; CREATE USER app;")
    team.write("more roles.sql", "CREATE USER model;")
    team.write("policy.yaml", "")
    team.cases(one=case("SELECT current_user", "SELECT 'model'"), two=case("SELECT 2"))
    done = run_action(team, ephemeral="db\nmore roles.sql\n", role="model", min_accuracy="0.6")
    assert done.outputs["result"] == "fail" and "(1 of 2), below the minimum" in done.stdout, done.stderr


def test_a_setup_error_and_an_input_that_looks_like_shell(team):
    done = run_action(team, baseline="$(touch ran)")
    assert (done.returncode, done.outputs["result"], done.outputs["report-json"]) == (2, "setup-error", "")
    assert done.summary.startswith("# copilot-guard: SETUP ERROR") and not (team.folder / "ran").exists()


@pytest.mark.parametrize("name", ["policy", "vary-data"])
def test_an_input_for_the_throwaway_server_needs_one(team, name):
    team.write("1", "")
    assert f"--{name} requires --ephemeral" in run_action(team, **{name.replace("-", "_"): "1"}).stderr


def test_the_provider_does_not_see_the_token(team):
    team.provider(type="command", argv=["sh", "-c", "env > seen"])
    run_action(team)
    assert "job-token" not in (team.folder / "seen").read_text()


@pytest.mark.parametrize("second_page, method, path", [
    ([], "POST", "7/comments"), ([{"id": 12, "body": MARKER + "old"}], "PATCH", "comments/12"),
])
def test_one_comment_is_kept_and_cut_to_size(team, second_page, method, path):
    team.cases(**{f"{'é' * 200}{number}": case("SELECT 2") for number in range(200)})
    first_page = [{"id": 1, "body": "quoting " + MARKER}] * 100
    with http_server(lambda call: (200, first_page if call.path.endswith("page=1") else second_page)) as (api, seen):
        assert run_action(team, api, {"pull_request": {"number": 7}}, comment_on_pr="true").returncode == 0
    assert (seen[-1].command, seen[-1].path) == (method, f"/repos/owner/name/issues/{path}")
    assert seen[-1].headers["Authorization"] == "Bearer job-token"
    body = json.loads(seen[-1].body)["body"]
    assert body.startswith(MARKER + "# copilot-guard: PASSED") and "cut short" in body
    assert 59_990 < len(body.encode()) <= 60_000


def test_a_comment_that_cannot_be_posted_only_warns(team):
    with http_server(lambda _: (403, "{}")) as (api, _):
        done = run_action(team, api, {"pull_request": {"number": 7}}, comment_on_pr="true")
    assert done.returncode == 0 and "::warning::" in done.stdout
