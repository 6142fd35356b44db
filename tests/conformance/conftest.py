"""The servers that conformance tests run against."""

import pytest

from tests.conformance.clusters import AGAINST, SERVERS, nomad, placewise

pytest.register_assert_rewrite("tests.conformance.expect")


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


@pytest.fixture
def placewise_cluster():
    """A new, empty Placewise, for what open-source Nomad lacks."""
    if AGAINST != "placewise":
        pytest.skip("open-source Nomad lacks this")
    with placewise() as server:
        yield server
