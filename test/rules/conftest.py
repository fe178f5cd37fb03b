from pathlib import Path

import pytest

from harness.cluster import running_cluster
from rules.clinic import SECRET, Clinic


@pytest.fixture(scope="package")
def clinic():
    with running_cluster(max_prepared_transactions=2, autovacuum="off") as cluster:
        cluster.sql("CREATE EXTENSION copilot_guard")
        cluster.sql((Path(__file__).parent / "clinic.sql").read_text())
        yield Clinic(cluster)
        assert "terminated by signal" not in cluster.log()
        assert SECRET not in cluster.log().lower()


@pytest.fixture(scope="package")
def model(clinic):
    """A role with the default policy, but for the rate limit, as many tests share it."""
    return clinic.role(queries_per_minute=None)


@pytest.fixture
def guarded(clinic, model):
    with clinic.connect(model) as connection:
        yield connection


@pytest.fixture
def app(clinic):
    with clinic.connect("app") as connection:
        yield connection


@pytest.fixture(scope="module")
def annex(clinic, request):
    """A schema, first in everybody's search path, that holds the module's ANNEX for as long as its tests run."""
    name = request.module.__name__.rpartition(".test_")[2]
    clinic.sql(f"CREATE SCHEMA {name}; ALTER DATABASE postgres SET search_path = {name}, public")
    try:
        clinic.sql(request.module.ANNEX)
        yield name
    finally:
        clinic.sql(f"DROP SCHEMA {name} CASCADE; ALTER DATABASE postgres RESET search_path")
        clinic.forget_names()
