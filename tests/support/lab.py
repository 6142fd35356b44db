"""A cluster in the test's own process, driven through the API. Passes run when asked, on a clock that can be moved."""

import json
import time

from django.test import Client

from cluster.operations import open_cluster
from scheduler.worker.passes import Scheduler
from tests.support.builders import SECOND
from tests.support.driver import ApiError, Placewise
from tests.support.invariants import check_invariants


class Lab(Placewise):
    def __init__(self, *, wait_for_reports=False):
        self.client, self.ahead = Client(), 0
        self.scheduler = Scheduler(lambda: time.time_ns() + self.ahead)
        open_cluster(wait_for_reports=wait_for_reports)

    def raw(self, method, path, body=None):
        data = body if isinstance(body, bytes) else b"" if body is None else json.dumps(body).encode()
        response = self.client.generic(method, path, data)
        if response.status_code != 200:
            raise ApiError(method, path, response.status_code, response.content.decode())
        return response.content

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
