import itertools

import pytest

from .site import Site, create_roles

numbers = itertools.count()


@pytest.fixture(scope="package")
def server(cluster):
    create_roles(cluster)
    return cluster


@pytest.fixture(scope="package")
def shared_site(server):
    with Site(server, "migrated") as one:
        yield one


@pytest.fixture
def site(shared_site):
    """One database serves most tests, as making a new one takes longer than they do."""
    shared_site.reset()
    return shared_site


@pytest.fixture
def new_site(server):
    with Site(server, f"migrated_{next(numbers)}") as one:
        one.reset()
        yield one
