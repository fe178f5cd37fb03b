import itertools

import pytest

from harness.cluster import running_cluster

database_numbers = itertools.count()


@pytest.fixture(scope="session")
def cluster():
    """One server for the whole run. Roles are shared by all tests, so give each its own name."""
    with running_cluster() as shared:
        shared.sql("CREATE EXTENSION copilot_guard", database="template1")
        yield shared
        assert "terminated by signal" not in shared.log()


@pytest.fixture(scope="module")
def database(cluster):
    """The name of a new database that has the extension."""
    name = f"test_{next(database_numbers)}"
    cluster.sql(f"CREATE DATABASE {name}")
    return name
