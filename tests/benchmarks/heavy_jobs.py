"""How long the heaviest jobs that are accepted hold up another client's writes. It fails if one does for over 2 s.

Each case has a new server on SQLite, with 300 large nodes. Its jobs are submitted in turn, and the last one is purged.

    python -m tests.benchmarks.heavy_jobs [CASE ...]
"""

import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from tests.support.builders import NO_DEPLOYMENT, constraint, group, job, node
from tests.support.clusters import placewise

MOST_SECONDS = 2
NODES = [node(f"n{n}", cpu=10**6, memory=10**6, disk=10**6, meta={"rack": f"r{n % 30}"}) for n in range(300)]


def heavy(*, count=2000, **fields):
    return job("heavy", group(count=count, **{"Update": NO_DEPLOYMENT, **fields}))


def tasks(number):
    return [{"Name": f"t{n}", "Driver": "docker", "Resources": {"CPU": 1, "MemoryMB": 10}} for n in range(number)]


def rules(number):
    return [constraint(f"${{meta.k{n}}}", "!=", "x") for n in range(number)]


def groups(number, **fields):
    return [group(f"g{n}", **fields) for n in range(number)]


def cases():
    spreads = [{"Attribute": f"${{meta.k{n}}}" if n % 2 else "${meta.rack}", "Weight": 1} for n in range(1000)]
    distinct = [constraint("${meta.rack}", "distinct_property", str(5000 + n)) for n in range(2000)]
    ports = [{"DynamicPorts": [{"Label": f"p{n}"} for n in range(500)]}]
    return {
        "spreads": [heavy(Spreads=spreads)],
        "distinct": [heavy(Constraints=distinct)],
        "tasks": [heavy(Tasks=tasks(1000))],
        "affinities": [heavy(Affinities=[{**rule, "Weight": 1} for rule in rules(9000)])],
        "constraints": [heavy(count=50, Constraints=rules(9000), memory=memory) for memory in (10, 20, 10**7)],
        "ports": [heavy(count=500, Networks=ports)],
        "replacements": [heavy(), heavy(memory=256)],
        "canaries": [heavy(count=1, Update={}), heavy(count=1, memory=10**5, Update={"Canary": 50_000})],
        "count": [heavy(count=50_000)],
        "groups": [job("heavy", *groups(1000, count=2), Constraints=rules(45))],
        "failing groups": [job("heavy", *groups(1000, memory=10**7), Constraints=rules(45))],
        "system groups": [job("heavy", *groups(100, cpu=1, memory=10), kind="system")],
    }


def longest_wait(cluster, done):
    longest = 0
    while not done.wait(0.05):
        start = time.perf_counter()
        cluster.put("/v1/namespace", {"Name": "other", "Description": str(start)})
        longest = max(longest, time.perf_counter() - start)
    return longest


def measure(cluster, work):
    """The longest that another write waited, and the seconds until all was done."""
    done, start = threading.Event(), time.perf_counter()
    with ThreadPoolExecutor(1) as pool:
        waited = pool.submit(longest_wait, cluster, done)
        try:
            work()
            cluster.settle(600)
        finally:
            done.set()
    return waited.result(), time.perf_counter() - start


def run_all(cluster, jobs):
    for spec in jobs:
        cluster.submit(spec)
        cluster.settle(600)


def main():
    missed = False
    for name, jobs in cases().items():
        if name in (sys.argv[1:] or [name]):
            with placewise() as cluster:
                cluster.add_nodes(NODES)
                wait, seconds = measure(cluster, lambda jobs=jobs: run_all(cluster, jobs))
                placed = len(cluster.get("/v1/job/heavy/allocations"))
                purge_wait, _ = measure(cluster, lambda: cluster.call("DELETE", "/v1/job/heavy?purge=true"))
            waits = f"a write waited {wait:.1f} s, and {purge_wait:.1f} s in the purge"
            print(f"{name}: {placed} allocations in {seconds:.1f} s; {waits}", flush=True)
            missed |= max(wait, purge_wait) > MOST_SECONDS
    return missed


if __name__ == "__main__":
    sys.exit(main())
