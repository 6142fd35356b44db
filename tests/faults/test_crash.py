"""Kill Placewise again and again under load, then check that nothing it acknowledged was lost.

KILLS sets how often, and SEED the moments.
"""

import collections
import contextlib
import http.client
import os
import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor

from tests.conformance.builders import group, job, node
from tests.conformance.clusters import placewise
from tests.conformance.probes import SEED

KILLS = int(os.environ.get("KILLS", "5"))
NODES, PER_NODE, COUNT = 100, 16, 4  # 250 MHz each on 4000 MHz nodes: room for 400 jobs


def submit_until_killed(cluster, prefix, acknowledged):
    with contextlib.suppress(OSError, http.client.HTTPException):
        for number in range(40):
            name = f"{prefix}-{number}"
            acknowledged[name] = cluster.submit(job(name, group(count=COUNT, cpu=250), kind="batch"))


def test_killing_the_server_loses_nothing(tmp_path):
    data, rng, acknowledged = str(tmp_path), random.Random(SEED), {}
    for kill in range(KILLS):
        with placewise(data_dir=data) as cluster, ThreadPoolExecutor(4) as pool:
            if kill == 0:
                cluster.add_nodes([node(f"n{i}") for i in range(NODES)])
            clients = [pool.submit(submit_until_killed, cluster, f"k{kill}c{i}", acknowledged) for i in range(4)]
            time.sleep(rng.uniform(0.2, 0.9))
            os.killpg(cluster.process.pid, signal.SIGKILL)
            for client in clients:
                client.result()
    with placewise(data_dir=data) as cluster:
        cluster.settle(40)
        jobs = {entry["ID"] for entry in cluster.get("/v1/jobs")}
        evals = {e["ID"]: e for e in cluster.get("/v1/evaluations")}
        allocs = [a for a in cluster.get("/v1/allocations") if a["DesiredStatus"] == "run"]
    blocked = collections.Counter(e["JobID"] for e in evals.values() if e["Status"] == "blocked")
    placed = collections.Counter(a["JobID"] for a in allocs)
    faults = {
        "lost": sum(name not in jobs or evaluation not in evals for name, evaluation in acknowledged.items()),
        "placed twice": len(allocs) - len({a["Name"] for a in allocs}),
        "overfull nodes": sum(n > PER_NODE for n in collections.Counter(a["NodeID"] for a in allocs).values()),
        "stranded": sum(blocked[name] != (placed[name] < COUNT) for name in jobs),
        "waiting beside free room": min(len(jobs) * COUNT, NODES * PER_NODE) - len(allocs),
    }
    assert acknowledged
    assert faults == dict.fromkeys(faults, 0)
