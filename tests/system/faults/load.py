"""A stream of jobs that outgrows a cluster and a quota, and the audit of what became of them."""

import contextlib
import http.client
import itertools
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from tests.support.builders import group, job, node
from tests.support.driver import ApiError, Placewise, Unavailable, eventually

NODES, PER_NODE, COUNT, CPU = 100, 16, 4, 250  # on 4000 MHz nodes: room for 400 jobs
IN_QUOTA = 42  # allocations, so that one job is placed in part


def prepare(server):
    server.add_nodes([node(f"n{i}") for i in range(NODES)])
    server.put("/v1/quota", {"Name": "team", "Limits": [{"Region": "global", "RegionLimit": {"CPU": IN_QUOTA * CPU}}]})
    server.put("/v1/namespace", {"Name": "team", "Quota": "team"})


class Load:
    def __init__(self):
        self.acknowledged, self.refusals, self._numbers = {}, [], itertools.count()

    def submit(self, server):
        number = next(self._numbers)
        name, namespace = f"job-{number}", "default" if number % 3 else "team"
        self.acknowledged[name] = server.submit(
            job(name, group(count=COUNT, cpu=CPU), kind="batch", Namespace=namespace)
        )

    @contextlib.contextmanager
    def on(self, *servers):
        """Two clients a server submit until the block ends, whatever happens to it."""
        done = threading.Event()

        def keep_submitting(server):
            while not done.wait(0.01):
                with contextlib.closing(Placewise(server.port, None)) as client:
                    try:
                        self.submit(client)
                    except (ApiError, Unavailable) as error:
                        self.refusals.append(error)
                    except (OSError, http.client.HTTPException):
                        pass

        with ThreadPoolExecutor(2 * len(servers)) as pool:
            clients = [pool.submit(keep_submitting, server) for server in servers * 2]
            try:
                yield
            finally:
                done.set()
            for client in clients:
                client.result()

    def goes_on(self, jobs=10):
        target = len(self.acknowledged) + jobs
        eventually(lambda: len(self.acknowledged) >= target, "more jobs being accepted", 60)

    def audit(self, server):
        server.settle(90)
        jobs = {entry["ID"]: entry["Namespace"] for entry in server.get("/v1/jobs?namespace=*")}
        evals = {one["ID"]: one for one in server.get("/v1/evaluations?namespace=*")}
        allocs = [one for one in server.get("/v1/allocations?namespace=*") if one["DesiredStatus"] == "run"]
        blocked = Counter(one["JobID"] for one in evals.values() if one["Status"] == "blocked")
        placed, asked = Counter(one["JobID"] for one in allocs), Counter(jobs.values())
        wanted = asked["default"] * COUNT + min(asked["team"] * COUNT, IN_QUOTA)
        faults = {
            "lost": sum(name not in jobs or id not in evals for name, id in self.acknowledged.items()),
            "placed twice": len(allocs) - len({one["Name"] for one in allocs}),
            "overfull nodes": sum(n > PER_NODE for n in Counter(one["NodeID"] for one in allocs).values()),
            "over quota": max(sum(one["Namespace"] == "team" for one in allocs) - IN_QUOTA, 0),
            "stranded": sum(blocked[name] != (placed[name] < COUNT) for name in jobs),
            "waiting beside free room": min(wanted, NODES * PER_NODE) - len(allocs),
            "refused without a cause": sum(one.status != 503 or "database" not in one.text for one in self.refusals),
        }
        assert self.acknowledged
        assert faults == dict.fromkeys(faults, 0)
