"""Runs the examples of docs/masking.md on the shop."""

import re
import subprocess
from pathlib import Path

import pytest

from harness.shop import running_shop

GUIDE = (Path(__file__).parents[2] / "docs/masking.md").read_text()
STEP = re.compile(r"```sql\n-- as (a superuser|llm)\n(.*?)```\n(?:```text\n(.*?)```)?", re.DOTALL)
TOKEN = re.compile(r"p_[a-z0-9]{20}")


@pytest.fixture(scope="module")
def shop():
    with running_shop() as cluster:
        yield cluster


def test_every_command_prints_what_the_guide_shows(shop):
    steps = STEP.findall(GUIDE)
    assert len(steps) == GUIDE.count("```sql")
    ours = {}  # this server's token for each of the guide's

    def localized(text):
        return TOKEN.sub(lambda token: ours[token[0]], text)

    for who, commands, shown in steps:
        url = shop.url("llm" if who == "llm" else "postgres")
        done = subprocess.run([shop.bindir / "psql", "-Xq", "-v", "VERBOSITY=terse", "-P", "footer=off", url],
                              input=localized(commands), capture_output=True, text=True)
        printed = done.stderr + done.stdout
        ours = dict(zip(TOKEN.findall(shown), TOKEN.findall(printed))) | ours
        if shown:
            assert printed.split() == localized(shown).split(), printed
        else:
            assert done.stderr == "", commands


def test_each_mask_function_gives_what_the_guide_shows(shop):
    examples = re.findall(r"\| `(\w+\(.*\))` \| `(.*)` \|$", GUIDE, re.MULTILINE)
    assert len(examples) == 5
    for call, shown in examples:
        assert shop.sql(f"SELECT copilot_guard.{call}::text") == [(shown,)]
