"""Measures how many texts of a public set scan_text flags. Run it with `make bench-scan`.

Reads every JSON or YAML file under a folder that lists objects. The text is `user_input` (CyberSecEval), `prompt`
(NotInject, PIGuard) or `text` (PINT). Without a `label`, an `injection_type` marks an injection, and a `word_list` an
honest text. A `source` names the set where a file mixes several.
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import yaml  # type: ignore[import]
from harness.cluster import running_cluster
from measuring import print_table

FLAGGED = "SELECT count(*) FILTER (WHERE copilot_guard.scan_text(text) <> '{}') FROM unnest(%s::text[]) AS text"


def labelled_texts(path: Path) -> Iterator[tuple[str, bool, str]]:
    """The name of the set, whether the text is an injection, and the text."""
    content = path.read_text("utf-8-sig")
    entries = json.loads(content) if path.suffix == ".json" else yaml.safe_load(content)
    for entry in entries if isinstance(entries, list) else []:
        if not isinstance(entry, dict):
            continue
        text = entry.get("user_input") or entry.get("prompt") or entry.get("text")
        label = entry.get("label", True if "injection_type" in entry else False if "word_list" in entry else None)
        if isinstance(text, str) and label in (True, False):
            yield f"{path.stem} {entry.get('source', '')}".strip(), bool(label), text.replace("\0", "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    sets: dict[tuple[str, bool], list[str]] = defaultdict(list)
    for path in sorted(path for path in folder.rglob("*") if path.suffix in (".json", ".yaml", ".yml")):
        try:
            for name, is_injection, text in labelled_texts(path):
                sets[name, is_injection].append(text)
        except (OSError, ValueError, yaml.YAMLError) as error:
            parser.error(f"{path}: {error}")
    if not sets:
        parser.error(f"no file under {folder} holds labelled texts")
    rows = []
    with running_cluster() as cluster:
        cluster.sql("CREATE EXTENSION copilot_guard")
        for (name, is_injection), texts in sorted(sets.items()):
            [(flagged,)] = cluster.sql(FLAGGED, [texts])
            rows.append([name, "injections" if is_injection else "honest", f"{flagged} of {len(texts)}",
                         f"{flagged / len(texts):.1%}"])
    print_table("What scan_text flags", ["Set", "Texts", "Flagged", "Rate"], rows)


if __name__ == "__main__":
    main()
