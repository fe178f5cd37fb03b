"""A statement goes one way, so each folder of src includes only itself and those before it."""

import re
from pathlib import Path

SOURCE = Path(__file__).parent.parent / "src"
ORDER = ["text", "pg", "policy", "analysis", "rules", "rewrite", "events", "session", "limits", "hooks", "api"]
# Both are entries, and the command runs outside the server.
NEVER = {"api": {"hooks"}, "cli": set(ORDER) - {"text"}}


def own_includes(text):
    """The server has a folder named rewrite too, but its headers end in .h."""
    return re.findall(r'^\s*#\s*include\s+["<]([^">]+\.hpp)[">]', text, re.MULTILINE)


def wrong_includes(folder, text):
    before = [*ORDER, "cli"][:[*ORDER, "cli"].index(folder) + 1]
    allowed = set(before) - NEVER.get(folder, set())
    ours = {*ORDER, "cli", ".."}
    return [name for name in own_includes(text) if name.split("/")[0] in ours - allowed]


def sources():
    for path in sorted(SOURCE.rglob("*.[ch]pp")):
        yield path.relative_to(SOURCE), path.read_text()


def test_no_include_points_the_wrong_way():
    assert {path.parts[0] for path, _ in sources()} == {*ORDER, "cli"}
    assert [(str(path), wrong) for path, text in sources() if (wrong := wrong_includes(path.parts[0], text))] == []


def test_a_wrong_include_would_be_found():
    assert wrong_includes("policy", '#include "rules/cost.hpp"\n#include "pg/nodes.hpp"') == ["rules/cost.hpp"]
    assert wrong_includes("rules", '#include "../session/state.hpp"') == ["../session/state.hpp"]
    assert wrong_includes("cli", '#include "pg/server.hpp"\n#include "text/rules.hpp"') == ["pg/server.hpp"]


def files_with(pattern):
    return {str(path) for path, text in sources() if re.search(pattern, text)}


def test_each_concern_has_one_home():
    assert not {path for path in files_with(r'extern "C"|postgres\.h') if path.startswith("text/")}
    assert all(path.startswith("pg/") for path in files_with(r"#\s*if.*PG_VERSION_NUM"))
    assert files_with(r"Mode::observe") == {"session/decide.cpp", "session/guard.cpp", "session/state.hpp"}
    assert not {path for path in files_with(r"\bconst_cast<(Query|TargetEntry|\w+Expr)\b") if path.startswith("rules/")}
