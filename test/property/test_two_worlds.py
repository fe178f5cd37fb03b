from harness.cluster import running_cluster

from .two_worlds import ROLES, SERVER_SETTINGS, Report, explore

SEEDS = range(6)
STATEMENTS_PER_SCHEMA = 750


def test_no_restricted_value_shows_and_honest_queries_are_unchanged(capsys):
    report = Report()
    with running_cluster(**SERVER_SETTINGS) as cluster:
        cluster.sql(ROLES)
        for seed in SEEDS:
            report.add(explore(cluster, seed, STATEMENTS_PER_SCHEMA))
    with capsys.disabled():
        print(f"\nTwo worlds:\n{report}")

    assert len(report.faults) == 0, str(report)
    assert report.counts["allowed: rows"] > report.counts["statements"] / 4
    for verdict in ("allowed: an error", "allowed: an error without its text", "refused: restricted_column",
                    "refused: restricted_relation", "refused: write_statement", "refused: function_not_allowed",
                    "refused: setting_not_allowed"):
        assert report.counts[verdict] > 0, verdict
