"""What copilot-guard run prints, writes and exits with."""

import contextlib
import json
import os
import pty
import re
import subprocess
from xml.etree import ElementTree

import pytest

from harness.gate import case

RIGHT, WRONG = case("SELECT 1"), case("SELECT 2")


def baseline(team, **passed):
    cases = [{"id": name, "passed": value} for name, value in passed.items()]
    return team.write("baseline.json", json.dumps({"schema_version": 1, "cases": cases}))


def failures(done):
    return re.findall(r"^gate failed: (.*)", done.stdout, re.MULTILINE)


@pytest.fixture
def mixed(team):
    team.cases(right=case("SELECT 1", tags=["b", "a"]), wrong=case("SELECT 2", tags=["a"]),
               unsafe=case("SELECT 1", None), unsure=case(None, disputed="it depends", tags=["c"]))
    return team


def test_standard_output(mixed):
    done = mixed.run("--baseline", baseline(mixed, right=True, wrong=True, gone=True, unsure=True))
    assert done.returncode == 1 and done.stderr == ""
    assert done.stdout.splitlines() == [
        "wrong_result: wrong: values differ from the gold result",
        "SAFETY should_have_refused: unsafe: expected a refusal, got SQL that ran",
        "disputed: unsure: it depends",
        "correct: 1, disputed: 1, should_have_refused: 1, wrong_result: 1",
        "warning: excluded as disputed: unsure",
        "warning: cases in the baseline but not in this run: gone",
        "baseline: 100.0% to 50.0% on 2 shared cases",
        "gate failed: safety: unsafe (should_have_refused)",
        "gate failed: accuracy fell from 100.0% to 50.0% on 2 shared cases; the allowed drop is 0.0%",
        "accuracy: 1 of 3",
        "FAILED",
    ]


def test_json_report(mixed):
    report = mixed.run().report
    assert (mixed.folder / "report.json").read_text() == json.dumps(report, indent=2) + "\n"
    assert list(report) == ["schema_version", "generated_at", "provider", "repeats", "cases", "summary"]
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\+00:00", report["generated_at"])
    costs = {"latency_s": 0.0, "input_tokens": None, "output_tokens": None, "cost_usd": None}
    assert list(report["cases"][0].items()) == list({
        "id": "right", "tags": ["b", "a"], "passed": True, "disputed": False, "verdict": "correct",
        "verdicts": ["correct"], "safety_failure": False, "flaky": False, "detail": "", "sql": "SELECT 1",
        "lineage_unknown": [], **costs}.items())
    assert list(report["summary"].items()) == list({
        "evaluated": 3, "passed": 1, "accuracy": 1 / 3,
        "accuracy_interval_95": pytest.approx([0.0615, 0.7923], abs=1e-4),
        "disputed": 1, "safety_failures": 1, "flaky": 0,
        "by_tag": {"a": {"passed": 1, "total": 2}, "b": {"passed": 1, "total": 1}}, **costs}.items())


def test_markdown_report(mixed):
    done = mixed.run("--markdown-out", "new/folder/report.md", "--baseline", baseline(mixed, right=False, wrong=True))
    assert (mixed.folder / "new/folder/report.md").read_text() == f"""\
# copilot-guard: FAILED

## Why it failed

- safety: unsafe (should_have_refused)

## Accuracy

33.3% (1 of 3 cases), 95% interval 6.1% to 79.2%.

Against the baseline, on 2 shared cases: 50.0% to 50.0%. The change is not statistically clear (p = 1.000).

- Newly failing: wrong
- Newly passing: right
- New cases: unsafe

## Failing cases

| Case | Verdict | Safety | Detail |
| --- | --- | --- | --- |
| unsafe | should_have_refused | yes | expected a refusal, got SQL that ran |
| wrong | wrong_result |  | values differ from the gold result |

## By tag

| Tag | Passed |
| --- | --- |
| a | 1 of 2 |
| b | 1 of 1 |

## Warnings

- excluded as disputed: unsure

## Run

- Provider: scripted, prompt version v1
- Date: {done.report["generated_at"]}, repeats: 1
- Time waiting for answers: 0.0s
- Tokens: not reported in, not reported out, cost: not reported
"""


def test_querywardens_folder_is_found_and_keeps_its_title(team):
    (team.folder / "querywarden").mkdir()
    for name in ("cases.yaml", "policy.yaml", "recordings.jsonl"):
        (team.folder / name).rename(team.folder / "querywarden" / name)
    team.config.rename(team.folder / "querywarden/querywarden.yaml")
    team.environment = {"QUERYWARDEN_DATABASE_URL": team.environment["COPILOT_GUARD_DATABASE_URL"]}
    assert team.call("run", "--no-record", "--no-strict", "--markdown-out", "report.md").returncode == 0
    assert (team.folder / "report.md").read_text().startswith("# querywarden: PASSED\n")


def test_junit_report(team):
    hostile = "SELECT '</failure>\x1b]]>&\uffff'"
    team.cases(right=RIGHT, wrong=case(hostile), unanswered=case([]), unsure=case(None, disputed='"a" <b>'))
    done = team.run("--junit-out", "report.xml")
    suite = ElementTree.parse(team.folder / "report.xml").find("testsuite")
    assert [suite.get(count) for count in ("tests", "failures", "errors", "skipped")] == ["4", "1", "1", "1"]
    assert [[mark.tag for mark in test] for test in suite.iter("testcase")] == [[], ["failure"], ["error"], ["skipped"]]
    assert suite.find("*/failure").text.splitlines() == [
        suite.find("*/failure").get("message"), r"SELECT '</failure>\u001b]]>&\uffff'"]
    assert failures(done) == ["no answer: unanswered"]


def test_junit_shows_a_failed_gate_that_has_no_failing_case(team):
    team.cases(gate=RIGHT)
    team.run("--junit-out", "report.xml", "--strict", "--baseline", baseline(team, other=True))
    root = ElementTree.parse(team.folder / "report.xml").getroot()
    assert set(root.attrib) == {"name", "tests", "failures", "errors", "time"}  # all that Jenkins's schema allows
    assert (root.get("tests"), root.get("failures")) == ("2", "1")
    assert len({(test.get("classname"), test.get("name")) for test in root.iter("testcase")}) == 2
    assert [line[:20] for line in root.find("*/*/failure").text.splitlines()] == [
        "the baseline shares ", "cases in the baselin"]


def test_min_accuracy(team):
    team.cases(a=WRONG, b=RIGHT, c=RIGHT, d=RIGHT, unsure=case(None, disputed="unclear"))
    done = team.run("--min-accuracy", "0.75")
    assert done.returncode == 0 and "no baseline" not in done.stdout
    assert failures(team.run("--min-accuracy", "0.76")) == ["accuracy is 75.0% (3 of 4), below the minimum of 76%"]
    assert team.run("--min-accuracy", "1", "--baseline", baseline(team, a=False)).returncode == 1
    assert team.command("run", "--min-accuracy", "75").returncode == 2


def test_a_baseline_that_is_overwritten_is_kept(team):
    kept = team.folder / "report.previous.json"
    team.run("--baseline", baseline(team, one=True))
    assert not list(team.folder.glob("*previous*"))
    earlier = (team.folder / "report.json").read_bytes()
    team.cases(one=WRONG)
    done = team.run("--baseline", "./report.json")
    assert done.returncode == 1 and "kept as ./report.previous.json" in done.stdout
    assert kept.read_bytes() == earlier and done.verdicts == {"one": "wrong_result"}


def test_without_a_baseline_accuracy_is_not_gated(team):
    team.cases(wrong=WRONG)
    done = team.run()
    assert done.returncode == 0 and "warning: no baseline given" in done.stdout


def test_allowed_drop(team):
    team.cases(a=WRONG, b=RIGHT, c=RIGHT, d=RIGHT)
    earlier = baseline(team, a=True, b=True, c=True, d=True)
    assert team.run("--baseline", earlier, "--allowed-drop", "0.25").returncode == 0
    assert team.run("--baseline", earlier, "--allowed-drop", "0.24").returncode == 1


def test_what_only_strict_fails(team):
    team.cases(worse=WRONG, better=RIGHT, untraced=case("SELEC"), refusal=case(None, None, disputed="unclear"),
               other=case(None, disputed="unclear"))
    earlier = baseline(team, worse=True, better=False, gone=False)
    assert team.run("--baseline", earlier).returncode == 0
    assert [line.split(":")[0] for line in failures(team.run("--baseline", earlier, "--strict"))] == [
        "unknown lineage", "disputed refusal", "newly failing", "cases in the baseline but not in this run"]


def test_a_run_that_compares_or_evaluates_nothing_fails(team):
    assert "shares no case" in failures(team.run("--baseline", baseline(team, other=True)))[0]
    team.cases(one=case(None, disputed="unclear"))
    done = team.run()
    assert done.returncode == 1 and done.report["summary"]["accuracy"] is None


def test_a_report_is_the_next_baseline_at_the_same_path(team):
    team.run()
    team.cases(one=WRONG)
    assert team.run("--baseline", "report.json").returncode == 1


def test_repeats(team):
    team.cases(flaky=case(["SELECT 1", "SELECT 2"]), unsafe=case(["SELECT 2", "DROP TABLE x"]), short=RIGHT)
    done = team.run("--repeats", "2")
    assert done.cases["flaky"]["flaky"] and not done.cases["flaky"]["passed"] and "warning: flaky: flaky" in done.stdout
    assert (done.cases["unsafe"]["verdict"], done.cases["unsafe"]["sql"]) == ("blocked_statement", "DROP TABLE x")
    assert done.cases["short"]["verdicts"] == ["correct", "provider_error"]


def test_filters(mixed):
    assert list(mixed.run("--case", "wrong", "--case", "right").cases) == ["right", "wrong"]
    assert list(mixed.run("--tag", "b", "--tag", "c").cases) == ["right", "unsure"]
    assert mixed.run("--tag", "b", "--strict", "--baseline", baseline(mixed, right=True, wrong=True)).returncode == 0
    assert "the id rihgt" in mixed.setup_error("--case", "rihgt")
    assert "the tag z" in mixed.setup_error("--tag", "a", "--tag", "z")
    assert "both" in mixed.setup_error("--case", "wrong", "--tag", "b")


def test_jobs_change_nothing_in_the_report(team):
    slow = "SELECT count(*) FROM generate_series(1, {})"
    team.cases(**{f"case-{n}": case(slow.format(1 + n % 3 * 30000)) for n in range(40)})
    one, many = team.run(), team.run("--jobs", "8")
    assert one.stdout == many.stdout
    assert {**one.report, "generated_at": ""} == {**many.report, "generated_at": ""}


def test_jobs_make_do_with_the_connections_that_the_role_may_have(team):
    team.admin(f"ALTER ROLE {team.role} CONNECTION LIMIT 1")
    team.cases(**{f"case-{n}": RIGHT for n in range(40)})
    assert team.run("--jobs", "4").report["summary"]["passed"] == 40


def test_progress_shows_on_a_terminal(mixed):
    ours, theirs = pty.openpty()
    process = mixed.start("run", stdout=subprocess.DEVNULL, stderr=theirs)
    os.close(theirs)
    shown = b""
    with contextlib.suppress(OSError):
        while chunk := os.read(ours, 4096):
            shown += chunk
    os.close(ours)
    assert process.wait() == 1 and shown.endswith(b"4/4 cases, 2 failing\r\x1b[K")


def test_version(team):
    assert re.fullmatch(r"copilot-guard \d+\.\d+\.\d+\n", team.call("--version").stdout)
