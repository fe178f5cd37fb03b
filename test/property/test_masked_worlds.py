from harness.cluster import running_cluster

from .masked.worlds import explore
from .two_worlds import ROLES, SERVER_SETTINGS, Report

# By seed, which picks the planner. The last starts workers, which is slow.
STATEMENTS = [500, 400, 400, 60]
COVERED = ["join", "sublink", "group", "grouping sets", "window", "distinct", "limit", "set operation", "common table",
           "recursion", "whole row", "cursor", "COPY", "parameters", "another role", "another policy"]


def test_replacements_are_safe_and_right(capsys):
    report = Report()
    with running_cluster(**SERVER_SETTINGS) as cluster:
        cluster.sql(ROLES)
        for seed, statements in enumerate(STATEMENTS):
            report.add(explore(cluster, seed, statements))
    with capsys.disabled():
        print(f"\nTwo worlds, with treatments:\n{report}")

    assert len(report.faults) == 0, str(report)
    assert report.counts["right"] > report.counts["statements"] / 2
    for verdict in ("allowed: in the same order", "allowed: in parallel", "refused: restricted_column",
                    *(f"right: {feature}" for feature in COVERED)):
        assert report.counts[verdict] > 0, verdict
