"""A cluster in the test's own process, driven through the API. Passes run when asked, on a clock that can be moved."""

import time

from django.test import Client

from cluster.operations import open_cluster
from scheduler.worker.passes import Scheduler
from tests.support.builders import SECOND
from tests.support.driver import Placewise, Reply
from tests.support.invariants import check_invariants


class Lab(Placewise):
    def __init__(self, *, wait_for_reports=False):
        self.client, self.ahead = Client(), 0
        self.scheduler = Scheduler(lambda: time.time_ns() + self.ahead)
        open_cluster(wait_for_reports=wait_for_reports)

    def _send(self, method, path, payload):
        response = self.client.generic(method, path, payload or b"")
        return Reply(response.status_code, response.headers, response.content)

    def settle(self, seconds=None):
        self.scheduler.settle()

    def wait(self, seconds):
        """Lets that much time pass, and runs what falls due."""
        self.ahead += int(seconds * SECOND)
        self.settle()
        while self.scheduler.run_pass(spare_time=True):
            pass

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
