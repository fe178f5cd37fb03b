"""The shipped queries under the real exporter, and the alert rules under promtool."""

import contextlib
import os
import re
import shutil
import subprocess
import urllib.request
from pathlib import Path

import pytest
import yaml

from harness.cluster import free_port, wait_until
from harness.event_store import paused_worker, running_store
from harness.shop import lacks_neighbours, refusing_rule


@pytest.fixture(scope="module")
def installed():
    if not (shutil.which("prometheus-postgres-exporter") and shutil.which("promtool")):
        lacks_neighbours({"prometheus"})
    shared = subprocess.check_output([os.environ.get("PG_CONFIG", "pg_config"), "--sharedir"], text=True)
    return Path(shared.strip()) / "copilot_guard"


@contextlib.contextmanager
def running_exporter(cluster, queries):
    """Gives a function that scrapes it, and returns the values by series."""
    address = f"127.0.0.1:{free_port()}"
    command = ["prometheus-postgres-exporter", f"--web.listen-address={address}", f"--extend.query-path={queries}"]
    client = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def scrape():
        with contextlib.suppress(OSError), client.open(f"http://{address}/metrics") as reply:
            text = re.sub(r',?server="[^"]*"', "", reply.read().decode())
            return {name: float(value) for name, value in re.findall(r"^(\w.*) (\S+)$", text, re.MULTILINE)}

    with subprocess.Popen(command, env={"DATA_SOURCE_NAME": cluster.url("prometheus") + "?sslmode=disable",
                                        "PATH": os.environ["PATH"]}) as exporter:
        try:
            yield lambda: wait_until(scrape)
        finally:
            exporter.terminate()


def test_the_exporter_serves_the_metrics_with_one_grant(installed):
    queries = installed / "queries.yaml"
    with running_store(queue_size="64kB") as store, running_exporter(store.cluster, queries) as scrape:
        cluster = store.cluster
        cluster.sql("""
            CREATE ROLE prometheus LOGIN; GRANT SELECT ON copilot_guard.activity TO prometheus;
            CREATE ROLE "new ""é" LOGIN IN ROLE pg_read_all_data;
            SELECT copilot_guard.guard_role('"new ""é"', '{"mode": "observe", "record_reads": true}');
            CREATE TABLE copies AS SELECT 'planted-4711-value' AS text; GRANT SELECT ON copies TO model;
            SELECT copilot_guard.add_canary('planted-4711-value')
        """)
        before = scrape()
        assert before["pg_exporter_last_scrape_error"] == 0
        assert before['copilot_guard_canaries_total{role="model"}'] == 0
        assert before['copilot_guard_lost_events_total{role=""}'] == 0

        with cluster.connect("model") as model, cluster.connect('new "é') as newcomer:
            model.execute("TABLE notes")
            assert refusing_rule(model, "TABLE copies") == "canary"
            newcomer.execute("TABLE copies")
        with paused_worker(store):
            store.refuse(400)
        after = scrape()
        assert after["pg_exporter_last_scrape_error"] == 0
        assert 0 < after['copilot_guard_seconds_total{role="model"}'] < 60
        expected = {
            'queries_total{role="model"}': 2, 'rows_total{role="model"}': 2, 'bytes_total{role="model"}': 12,
            'canaries_total{role="model"}': 1, r'canaries_total{role="new \"é"}': 1,
            'observing{role="model"}': 0, r'observing{role="new \"é"}': 1, r'recording_reads{role="new \"é"}': 1,
            'refusals_total{action="refused",role="model",rule="write_statement"}': 400,
            r'refusals_total{action="observed",role="new \"é",rule="canary"}': 1,
            'lost_events_total{role="model"}': store.refused_and_lost()[1],
        }
        assert {name: after[f"copilot_guard_{name}"] for name in expected} == expected
        assert expected['lost_events_total{role="model"}'] > 0

        used = set(re.findall(r"\bcopilot_guard_\w+", (installed / "alerts.yaml").read_text()))
        assert used <= {series.split("{")[0] for series in after}


QUIET = {"queries_total": "0+9x60", "canaries_total": "3x60", "observing": "0x60", "lost_events_total": "5x60",
         "lost_reads_total": "5x60", "start_time_seconds": "-9000x60"}
# Values minute by minute that differ from QUIET, and what fires in minute 30. By minute 60 all is quiet again.
HISTORIES = [
    ({}, None),
    ({"canaries_total": "3x24 4x35"}, "CanaryFired"),
    ({"canaries_total": "_x25 1x35"}, "CanaryFired"),
    ({"start_time_seconds": "-9000x24 1500x35"}, "CanaryFired"),
    ({"start_time_seconds": "-9000x24 1500x35", "canaries_total": "3x24 0x35"}, None),
    ({"observing": "1x35 0x24"}, "ObserveMode"),
    ({"observing": "0x27 1x3 0x28"}, None),
    ({"lost_events_total": "5x24 6x35"}, "EventsLost"),
    ({"lost_reads_total": "5x24 6x35"}, "ReadsLost"),
    ({"queries_total": "1x10 _x30 1x19"}, "MetricsMissing"),
]


def test_each_alert_fires_for_its_cause_and_for_nothing_else(installed, tmp_path):
    def firing(minute, alert):
        samples = [{"labels": f'{{alertname="CopilotGuard{alert}"}}', "value": 1}] if alert else []
        return {"expr": 'count by (alertname) (ALERTS{alertstate="firing"})', "eval_time": f"{minute}m",
                "exp_samples": samples}

    tests = [{
        "interval": "1m",
        "input_series": [{"series": f'copilot_guard_{name}{{role="llm"}}', "values": values}
                         for name, values in (QUIET | history).items()],
        "promql_expr_test": [firing(30, alert), firing(60, None)],
    } for history, alert in HISTORIES]
    rules = installed / "alerts.yaml"
    (tmp_path / "tests.yaml").write_text(yaml.safe_dump({"rule_files": [str(rules)], "tests": tests}))
    for arguments in [["check", "rules", rules], ["test", "rules", tmp_path / "tests.yaml"]]:
        done = subprocess.run(["promtool", *arguments], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
