from pathlib import Path

import pytest

from rules.treatments.bank import Bank


@pytest.fixture(scope="package")
def bank(clinic):
    clinic.sql("CREATE DATABASE bank")
    bank = Bank(clinic)
    bank.sql((Path(__file__).parent / "bank.sql").read_text())
    yield bank
    clinic.sql("DROP DATABASE bank (FORCE)")


@pytest.fixture(scope="package")
def analyst(bank):
    """A role that has each treatment for some class."""
    return bank.role()


@pytest.fixture
def masked(bank, analyst):
    with bank.connect(analyst) as connection:
        yield connection
