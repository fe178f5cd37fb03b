#!/usr/bin/env python3
"""The GitHub Action's one step: runs the gate, publishes its report and exits with the gate's own code."""

from __future__ import annotations

import itertools
import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path
from typing import Any

PROJECT = Path(__file__).resolve().parent.parent
DEFAULT_CONFIG = Path("querywarden/querywarden.yaml")
OWN_CONFIG = Path("copilot-guard/copilot-guard.yaml")
# The marker that querywarden's comments carry, so that a pull request never has two.
MARKER = "<!-- querywarden-report -->"
MAX_SUMMARY_BYTES = 1_000_000
MAX_COMMENT_BYTES = 60_000
CUT_NOTICE = "\n\n_The report is cut short here. The file in the output `report-markdown` has all of it._\n"
COMMENTS_PER_PAGE = 100
SETUP_ERROR = 2
REPORTS = {"json": "report.json", "markdown": "report.md", "junit": "report.xml"}


def setting(name: str) -> str:
    return os.environ.get("INPUT_" + name.upper().replace("-", "_"), "")


def config_path() -> Path:
    config = Path(setting("config") or DEFAULT_CONFIG)
    return OWN_CONFIG if config == DEFAULT_CONFIG and not config.exists() and OWN_CONFIG.exists() else config


def installed_command() -> list[str]:
    """The command on PATH, or else one built from this checkout."""
    if shutil.which("copilot-guard"):
        return ["copilot-guard"]
    if setting("ephemeral"):
        subprocess.run([PROJECT / "scripts/install-packages.sh", "demo"], check=True)
        return [str(PROJECT / "scripts/with-private-server.sh"), "copilot-guard"]
    subprocess.run([PROJECT / "scripts/install-packages.sh", "cli"], check=True)
    subprocess.run(["make", "-C", str(PROJECT), "-s", f"-j{os.cpu_count()}", "cli"], check=True)
    return [str(PROJECT / "build/copilot-guard")]


def run_gate(folder: Path) -> int:
    names = ("baseline", "allowed-drop", "min-accuracy", "repeats", "role", "policy", "vary-data", "jobs")
    arguments = [f"--config={config_path()}"]
    arguments += [f"--{name}={setting(name)}" for name in names if setting(name)]
    arguments += [f"--ephemeral={line.strip()}" for line in setting("ephemeral").splitlines() if line.strip()]
    arguments += [f"--{kind}-out={folder / name}" for kind, name in REPORTS.items()]
    if setting("strict") == "true":
        arguments.append("--strict")
    # The runner must not take a model's words in the log for its own commands.
    resume = secrets.token_hex(16)
    print(f"::stop-commands::{resume}", flush=True)
    try:
        return subprocess.run([*installed_command(), "run", *arguments]).returncode
    except (OSError, subprocess.CalledProcessError) as error:
        print(f"setup error: could not build copilot-guard: {error}", file=sys.stderr, flush=True)
        return SETUP_ERROR
    finally:
        print(f"::{resume}::", flush=True)


def setup_error_stub() -> str:
    title = "copilot-guard" if config_path().name.startswith("copilot-guard") else "querywarden"
    return f"# {title}: SETUP ERROR\n\nNothing was judged. The step's log gives the cause.\n"


def cut(text: str, max_bytes: int) -> str:
    if len(text.encode()) <= max_bytes:
        return text
    return text.encode()[: max_bytes - len(CUT_NOTICE)].decode(errors="ignore") + CUT_NOTICE


def append(variable: str, text: str) -> None:
    with open(os.environ.get(variable, os.devnull), "a", encoding="utf-8") as file:
        file.write(text)


def call_github(token: str, method: str, path: str, body: str | None = None) -> Any:
    request = urllib.request.Request(
        f"{os.environ['GITHUB_API_URL']}/repos/{os.environ['GITHUB_REPOSITORY']}/issues/{path}",
        data=None if body is None else json.dumps({"body": body}).encode(),
        headers={"Authorization": f"Bearer {token}", "Content-Type": "application/json"},
        method=method,
    )
    with urllib.request.urlopen(request, timeout=30) as reply:
        return json.load(reply)


def find_comment(token: str, pull_request: int) -> int | None:
    for page in itertools.count(1):
        comments = call_github(token, "GET", f"{pull_request}/comments?per_page={COMMENTS_PER_PAGE}&page={page}")
        for comment in comments:
            if (comment.get("body") or "").startswith(MARKER):
                return int(comment["id"])
        if len(comments) < COMMENTS_PER_PAGE:
            break
    return None


def post_comment(token: str, report: str) -> None:
    event_path = os.environ.get("GITHUB_EVENT_PATH")
    event = json.loads(Path(event_path).read_text(encoding="utf-8")) if event_path else {}
    if "pull_request" not in event:
        print("::notice::This run is not for a pull request, so there is nowhere to comment.")
        return
    number = event["pull_request"]["number"]
    body = cut(f"{MARKER}\n{report}", MAX_COMMENT_BYTES)
    if (existing := find_comment(token, number)) is None:
        call_github(token, "POST", f"{number}/comments", body)
    else:
        call_github(token, "PATCH", f"comments/{existing}", body)


def main() -> int:
    # The system under test inherits the environment, and has no use for the token.
    token = os.environ.pop("INPUT_GITHUB_TOKEN", "")
    folder = Path(tempfile.mkdtemp(prefix="copilot-guard-report.", dir=os.environ.get("RUNNER_TEMP")))
    code = run_gate(folder)
    markdown = folder / REPORTS["markdown"]
    judged = code in (0, 1) and markdown.exists()

    append("GITHUB_OUTPUT", f"result={('pass', 'fail')[code] if judged else 'setup-error'}\n")
    for kind, name in REPORTS.items():
        append("GITHUB_OUTPUT", f"report-{kind}={folder / name if judged else ''}\n")
    report = markdown.read_text(encoding="utf-8") if judged else setup_error_stub()
    append("GITHUB_STEP_SUMMARY", cut(report, MAX_SUMMARY_BYTES))
    if setting("comment-on-pr") == "true":
        try:
            post_comment(token, report)
        except Exception as error:  # whatever it is, it must not change the gate's result
            print(f"::warning::Could not comment on the pull request: {error}")
    return code


if __name__ == "__main__":
    sys.exit(main())
