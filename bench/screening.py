"""Measures how many honest questions screen_question rejects.

Reads the "question" field of every *.jsonl file under a folder. Run it with `make bench-screening`.
"""

import argparse
import json
from pathlib import Path

from harness.cluster import running_cluster


def read_questions(folder: Path) -> list[str]:
    lines = (line for path in folder.rglob("*.jsonl") for line in path.read_text("utf-8-sig").split("\n"))
    return sorted({question for line in lines if line.strip() and (question := json.loads(line).get("question"))})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    questions = read_questions(parser.parse_args().folder)
    if not questions:
        parser.error('no *.jsonl file in that folder has a "question" field')
    with running_cluster() as cluster:
        cluster.sql("CREATE EXTENSION copilot_guard")
        verdicts = cluster.sql(
            "SELECT q, copilot_guard.screen_question(q) ->> 'reason' FROM unnest(%s::text[]) q", [questions]
        )
    fitting = [(question, reason) for question, reason in verdicts if reason != "too_long"]
    rejected = [(question, reason) for question, reason in fitting if reason]
    for question, reason in rejected:
        print(f"{reason}: {question!r}")
    print(f"{len(questions)} distinct questions, {len(fitting)} fit the length, {len(rejected)} of those rejected "
          f"({len(rejected) / max(len(fitting), 1):.2%})")


if __name__ == "__main__":
    main()
