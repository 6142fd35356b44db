"""The servers that conformance tests run against."""

import pytest

from tests.conformance.clusters import AGAINST, SERVERS, nomad


@pytest.fixture(scope="module")
def reference():
    """A real Nomad, shared by the tests of one module."""
    with nomad() as server:
        yield server


@pytest.fixture
def cluster():
    """A new, empty Placewise; with AGAINST=nomad a real Nomad, which checks the test itself."""
    with SERVERS[AGAINST]() as server:
        yield server
