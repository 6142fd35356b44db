"""A mirror in the test's own process, which moves only when it is asked to."""

import time
from contextlib import closing, contextmanager

from cluster.mirror.client import Client
from cluster.mirror.link import Link
from cluster.mirror.status import read_status
from cluster.mirror.target import read_target
from scheduler.worker.following import open_mirror
from tests.support.clusters import eventually


class Linked:
    def __init__(self, target, client):
        self._target, self._client = target, client
        self._connect()

    def _connect(self):
        self.link = Link(self._target, self._client, lambda: None)
        self.link.catch_up()

    def until(self, check, what, seconds=20):
        def reached():
            if not self.link.keep_up():
                self.link.close()
                self._connect()
            return check()

        return eventually(reached, what, seconds, 0)

    def settle(self):
        """Until it claims to have all that Nomad has now."""
        now = time.time_ns()
        self.until(lambda: read_status().settled_at >= now, "the mirror being in step")


@contextmanager
def linked(url, environment=None):
    target = read_target(url, environment or {})
    open_mirror(url)
    with closing(Client(target)) as client:
        mirror = Linked(target, client)
        try:
            yield mirror
        finally:
            mirror.link.close()
