"""The example shop with its guarded role `llm`, and checks that the guard holds on it."""

import contextlib
import json
import os
import re
from pathlib import Path
from typing import NoReturn

import psycopg
import pytest

from harness.cluster import running_cluster

PROJECT = Path(__file__).resolve().parents[2]
JDBC_DRIVER = "/usr/share/java/postgresql.jar"


def load_shop(cluster, files="*.sql"):
    for script in sorted((PROJECT / "examples/shop").glob(files)):
        cluster.sql(script.read_text())


@contextlib.contextmanager
def running_shop(bindir=None, **settings):
    with running_cluster(bindir, **settings) as cluster:
        load_shop(cluster)
        yield cluster
        assert "terminated by signal" not in cluster.log()


def refusing_rule(connection, query):
    """The rule that refuses the query, or None if it runs."""
    try:
        connection.execute(query)
    except psycopg.Error as error:
        if match := re.match(r"copilot_guard\[(\w+)\]", str(error)):
            return match[1]
        raise
    return None


def logged_refusals(cluster):
    events = map(json.loads, re.findall(r"copilot_guard: (\{.*\})$", cluster.log(), re.MULTILINE))
    return [event for event in events if event.get("action") == "refused"]


def assert_shop_is_guarded(cluster):
    with cluster.connect("llm") as model:
        assert model.execute("SELECT name FROM customers WHERE id = 7").fetchall() == [("Customer 7",)]
        assert refusing_rule(model, "SELECT email FROM customers") == "restricted_column"
        assert refusing_rule(model, "SELECT recipient FROM newsletter") == "restricted_column"
        assert refusing_rule(model, "DELETE FROM orders") == "write_statement"
        assert refusing_rule(model, "SELECT id FROM orders") == "row_cap"


def lacks_neighbours(names: set[str]) -> NoReturn:
    """Skips the test, or fails it if NEIGHBOURS says that one of these should be here."""
    give_up = pytest.fail if names & set(os.environ.get("NEIGHBOURS", "").split()) else pytest.skip
    give_up(f"this server has no {', '.join(sorted(names))}: see docs/testing.md")


def require_extensions(cluster, *names):
    available = {name for name, in cluster.sql("SELECT name FROM pg_available_extensions")}
    if missing := set(names) - available:
        lacks_neighbours(missing)
