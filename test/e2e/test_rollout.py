"""Runs docs/rollout.md from top to bottom, and the opening examples of other pages."""

import re
import subprocess
from pathlib import Path

import pytest

from harness.cluster import running_cluster
from harness.event_store import Store
from harness.shop import running_shop

DOCS = Path(__file__).parents[2] / "docs"
GUIDE = (DOCS / "rollout.md").read_text()
STEP = re.compile(r"```sql\n-- as (a superuser|llm)\n(.*?)```\n(?:```text\n(.*?)```)?", re.DOTALL)


def test_every_command_runs_and_prints_what_the_guide_shows():
    steps = STEP.findall(GUIDE)
    assert len(steps) == GUIDE.count("```sql")
    with running_cluster() as cluster:
        for who, commands, shown in steps:
            if "copilot_guard.events" in commands or "copilot_guard.stats" in commands:
                Store(cluster).settle()
            url = cluster.url("llm" if who == "llm" else "postgres")
            done = subprocess.run([cluster.bindir / "psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-P", "footer=off", url],
                                  input=commands, capture_output=True, text=True)
            if shown:
                printed = re.sub(r" +$", "", done.stdout + done.stderr, flags=re.MULTILINE)
                assert printed.rstrip() == shown.rstrip(), commands
            else:
                assert (done.returncode, done.stderr) == (0, ""), commands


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
