import pytest

from harness.cluster import running_cluster
from harness.policy_file import Site


@pytest.fixture(scope="package")
def own_cluster():
    with running_cluster() as cluster:
        cluster.sql("CREATE ROLE llm LOGIN IN ROLE pg_read_all_data; CREATE ROLE ci LOGIN IN ROLE pg_monitor")
        cluster.sql("CREATE EXTENSION copilot_guard")
        yield cluster
        assert "terminated by signal" not in cluster.log()


@pytest.fixture
def site(own_cluster, tmp_path):
    made = Site(own_cluster, tmp_path)
    yield made
    made.unguard_all()


@pytest.fixture(scope="module")
def shared_site(own_cluster, tmp_path_factory):
    """For tests that begin by applying a whole file, or that change nothing."""
    made = Site(own_cluster, tmp_path_factory.mktemp("site"))
    yield made
    made.unguard_all()
