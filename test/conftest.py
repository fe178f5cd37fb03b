import itertools

import pytest

from harness.cluster import running_cluster
from harness.gate import SCHEMA, Team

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


@pytest.fixture(scope="module")
def people_database(cluster, database):
    cluster.sql(f"{SCHEMA} REVOKE TEMP ON DATABASE {database} FROM PUBLIC", database=database)
    return database


@pytest.fixture
def team(tmp_path, cluster, people_database):
    """The files and the role of a team that uses the copilot-guard command."""
    return Team(tmp_path, cluster, people_database)
