"""A cluster in the test's own process, driven through the API. Passes run when asked, on a clock that can be moved."""

from django.test import Client

from cluster.operations import open_cluster
from dashboard.server.paths import RAW_PATH
from scheduler.worker.passes import Scheduler
from scheduler.worker.refreshing import Refresher
from tests.support import clock
from tests.support.builders import SECOND
from tests.support.driver import Placewise, Reply
from tests.support.invariants import check_invariants

_STEP_SECONDS = 0.25  # under the shortest period and deadline that scenarios set, so that none is jumped over


class Lab(Placewise):
    def __init__(self, *, wait_for_reports=False):
        self.client, self.ahead = Client(), 0
        self.scheduler, self.refresher = Scheduler(clock.now_ns), Refresher()
        open_cluster(wait_for_reports=wait_for_reports)

    @property
    def ahead(self):
        """By how many nanoseconds the clock is ahead, for passes and requests alike."""
        return clock.ahead_ns

    @ahead.setter
    def ahead(self, ns):
        clock.ahead_ns = ns

    def _send(self, method, path, payload):
        response = self.client.generic(method, path, payload or b"", **{RAW_PATH: path.partition("?")[0]})
        return Reply(response.status_code, response.headers, response.content)

    def settle(self, seconds=None):
        self.scheduler.settle()

    def wait(self, seconds):
        """Lets that much time pass, and runs what falls due."""
        self.ahead += int(seconds * SECOND)
        self.settle()
        while self.scheduler.run_pass(spare_time=True):
            pass
        while self.refresher.run_round():
            pass

    def eventually(self, check, what, seconds=10):
        """Moves the clock where a server's driver would sleep."""
        self.settle()
        deadline = self.ahead + seconds * SECOND
        while not (result := check()):
            assert self.ahead < deadline, f"not within {seconds} s: {what}"
            self.wait(_STEP_SECONDS)
        return result

    def placement(self, job, namespace="default"):
        return self.get(f"/v1/job/{job}/placement?namespace={namespace}")

    def explain(self, job, namespace="default"):
        return self.get(f"/v1/job/{job}/explain?namespace={namespace}")

    def quota(self, name, **limits):
        """A quota, and a namespace of the same name under it. `limits` are Nomad's keys, such as MemoryMB."""
        self.put("/v1/quota", {"Name": name, "Limits": [{"Region": "global", "RegionLimit": limits}]})
        self.put("/v1/namespace", {"Name": name, "Quota": name})

    def check(self):
        check_invariants()


class EagerLab(Lab):
    """Runs passes after every write, as a server does, so "nothing happened" means that the scheduler had its turn."""

    def _send(self, method, path, payload):
        reply = super()._send(method, path, payload)
        if method != "GET":
            self.settle()
        return reply
