"""What conformance tests run against. AGAINST chooses: `lab` (in this process), `placewise` (real servers), `nomad`."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from tests.support.clusters import AGAINST, SERVERS, nomad, placewise
from tests.support.lab import EagerLab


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


if AGAINST == "lab":

    @pytest.fixture
    def cluster(db):
        """A new, empty cluster. Whatever the scenario leaves in it must keep the invariants."""
        lab = EagerLab(wait_for_reports=True)
        yield lab
        lab.check()

    @pytest.fixture
    def server():
        """A new, empty cluster behind a real port: for other programs, blocking queries and concurrent requests."""
        with placewise() as started:
            yield started

else:

    @pytest.fixture
    def cluster(server):
        return server

    @pytest.fixture
    def server(take_server):
        started, stop = take_server()
        with stop:
            yield started
