"""Runs docs/rollout.md from top to bottom, and the opening examples of other pages."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from harness.cluster import running_cluster
from harness.event_store import Store
from harness.shop import running_shop

DOCS = Path(__file__).parents[2] / "docs"
GUIDE = (DOCS / "rollout.md").read_text()
STEP = re.compile(r"```(sql|sh|yaml)\n(.*?)```\n(?:```text\n(.*?)```)?", re.DOTALL)


def run_step(cluster, folder, language, text):
    if language == "sh":
        command = ["bash", "-e", "-o", "pipefail"]
    else:
        who = {"-- as a superuser": "postgres", "-- as llm": "llm"}[text.splitlines()[0]]
        command = [cluster.bindir / "psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-P", "footer=off", cluster.url(who)]
    return subprocess.run(command, input=text, cwd=folder, capture_output=True, text=True,
                          env={**os.environ, "COPILOT_GUARD_DATABASE_URL": cluster.url()})


def test_every_command_runs_and_prints_what_the_guide_shows(tmp_path):
    steps = STEP.findall(GUIDE)
    assert 2 * sum(2 if shown else 1 for *_, shown in steps) == GUIDE.count("```")
    with running_cluster() as cluster:
        for language, text, shown in steps:
            if language == "yaml":
                (tmp_path / "guard.yaml").write_text(text)
                continue
            if re.search(r"copilot_guard\.(events|stats)|--from-reads", text):
                Store(cluster).settle()
                Store(cluster, "read").settle()
            done = run_step(cluster, tmp_path, language, text)
            if shown:
                printed = re.sub(r" +$", "", done.stdout + done.stderr, flags=re.MULTILINE)
                assert printed.rstrip() == shown.rstrip(), text
            else:
                assert (done.returncode, done.stderr) == (0, ""), text


@pytest.fixture(scope="module")
def shop():
    with running_shop() as cluster:
        Store(cluster).settle()
        yield cluster


@pytest.mark.parametrize("page", ["audit", "events", "prompt-side"])
def test_a_page_opens_with_an_example_that_runs_on_the_shop(shop, page):
    example = re.match(r"# [^\n]*\n\n```sql\n(.*?)```", (DOCS / f"{page}.md").read_text(), re.DOTALL)[1]
    for line in example.splitlines():
        rows = shop.sql(line)
        assert rows or "suggest_restrictions" in line, line  # the shop has restricted all that it should
        if shown := re.search(r"-- (true|false)$", line):
            assert str(rows[0][0]).lower() == shown[1]
