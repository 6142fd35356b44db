"""Fixtures for the tests that run in pytest's own process."""

import pytest

from tests.support import clock
from tests.support.lab import EagerLab, Lab


@pytest.fixture(autouse=True)
def _clock_put_back():
    yield
    clock.ahead_ns = 0


@pytest.fixture
def lab(db):
    """An empty cluster. Whatever the test leaves in it must keep the invariants."""
    cluster = Lab()
    yield cluster
    cluster.check()


@pytest.fixture
def reporting(db):
    """As `lab`, but it waits for nodes' reports, and runs passes after every write."""
    cluster = EagerLab(wait_for_reports=True)
    yield cluster
    cluster.check()
