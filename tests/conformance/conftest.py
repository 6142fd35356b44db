"""The servers that conformance tests run against."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from tests.support.clusters import AGAINST, SERVERS, nomad


@pytest.fixture(scope="module")
def reference():
    """A real Nomad, shared by the tests of one module."""
    with nomad() as server:
        yield server


def start_server():
    stop = ExitStack()
    return stop.enter_context(SERVERS[AGAINST]()), stop


@pytest.fixture(scope="session")
def take_server():
    """Starting a server takes longer than most tests, so the next one starts while a test runs."""
    with ThreadPoolExecutor(1) as pool:
        upcoming = pool.submit(start_server)

        def take():
            nonlocal upcoming
            started, upcoming = upcoming, pool.submit(start_server)
            return started.result()

        yield take
        if not upcoming.exception():
            upcoming.result()[1].close()


@pytest.fixture
def cluster(take_server):
    """A new, empty Placewise; with AGAINST=nomad a real Nomad, which checks the test itself."""
    server, stop = take_server()
    with stop:
        yield server
