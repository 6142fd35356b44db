"""How long each page takes on a large cluster, and how large it is. It fails past 300 ms or 300 KB.

The front page's fixes arrive after it, and each may take 500 ms. The cluster has ten allocations a node.
A time is the median of five requests to a real server on SQLite, after one that warms its snapshot.
Nodes and jobs go through the API and the scheduler; old evaluations are copies, written straight to the database.

    python -m tests.benchmarks.pages [--nodes 10000] [--jobs 5000] [--evaluations 100000] [--data-dir DIR]
"""

import argparse
import html
import math
import os
import re
import statistics
import sys
import tempfile
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import cycle, islice
from pathlib import Path

import django
from msgspec.structs import replace

from tests.benchmarks.growth import ALLOCATIONS_A_NODE, load
from tests.support.builders import NO_DEPLOYMENT, constraint, group, job, node, node_id
from tests.support.clusters import placewise

MOST_MS, MOST_KB, MOST_MS_FOR_A_FIX = 300, 300, 500
LONG_CHAIN = 500


def build(cluster, nodes, jobs):
    """One job in ten is blocked, by one of four causes."""
    cluster.add_nodes([node(f"n{n}", dc=f"dc{n % 4}", meta={"rack": f"r{n % 50}"}) for n in range(nodes)])
    cluster.put("/v1/quota", {"Name": "team", "Limits": [{"Region": "global", "RegionLimit": {"CPU": 100 * jobs}}]})
    cluster.put("/v1/namespace", {"Name": "team", "Quota": "team"})
    faults = [
        {"TaskGroups": [group(memory=20_000)]},
        {"Constraints": [constraint("${meta.rakc}", "=", "r1")]},
        {"Datacenters": ["dc9"]},
        {"TaskGroups": [group(driver="java")]},
    ]

    def numbered(number):
        plain = job(f"job{number}", group(count=2, Update=NO_DEPLOYMENT), Namespace="team" if number % 3 else "default")
        return plain if number % 10 else plain | faults[number // 10 % len(faults)]

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(cluster.submit, map(numbered, range(jobs))))
    cluster.submit(job("wide", group(count=nodes // 10, Update=NO_DEPLOYMENT)))
    cluster.settle(600)
    groups = (entry["JobSummary"]["Summary"]["app"] for entry in cluster.get("/v1/jobs?namespace=*"))
    load(cluster, nodes * ALLOCATIONS_A_NODE - sum(counts["Running"] for counts in groups))


def add_history(data_dir, evaluations):
    os.environ |= {"DJANGO_SETTINGS_MODULE": "dashboard.settings", "PLACEWISE_DATA_DIR": data_dir}
    django.setup()
    from cluster import models, operations

    done = models.Evaluation.where(status="complete")
    chain = [one for one in done if one.job_id == "job0"] * LONG_CHAIN
    copies = islice(cycle(done), max(evaluations - models.Evaluation.objects.count() - len(chain), 0))
    with operations.writing() as write:
        write.copy(models.Evaluation, [replace(one, id=str(uuid.uuid4())) for one in (*chain, *copies)])


def addresses(cluster):
    blocked, allocation = cluster.get("/v1/job/job0/placement")["BlockedEval"], cluster.allocs("job3")[0]
    tabs = ("", "/evaluations", "/allocations", "/deployments", "/versions", "/definition")
    return [
        *("/", "/jobs", "/jobs?q=job12&state=placed", "/jobs?page=90"),
        *(f"/jobs/default/{id}{tab}" for id in ("job0", "wide") for tab in tabs),
        *("/jobs/default/job0?reason=memory&page=200", "/jobs/default/job0/evaluations?unfold=1", "/jobs/team/job10"),
        *(
            "/evaluations",
            "/evaluations?page=1500",
            "/evaluations?result=fell+short",
            "/evaluations?q=job12",
            "/evaluations?q=j",
            "/evaluations?triggered_by=node-drain",
        ),
        *(f"/evaluations/{blocked}", f"/evaluations/{blocked}?view=now", f"/allocations/{allocation['ID']}"),
        *("/nodes", "/nodes?q=n12&sort=memory", f"/nodes/{node_id('n1')}", f"/nodes/{allocation['NodeID']}/drain"),
        *("/quotas", "/quotas/team", "/what-if", "/what-if?like=n1&copies=5", "/submit"),
    ]


def measure(cluster, address, most_ms=MOST_MS):
    size, times = len(cluster.raw("GET", address)), []
    for _ in range(5):
        start = time.perf_counter()
        cluster.raw("GET", address)
        times.append(1000 * (time.perf_counter() - start))
    milliseconds, kilobytes = statistics.median(times), size / 1000
    within = milliseconds <= most_ms and kilobytes <= MOST_KB
    print(f"{milliseconds:6.0f} ms {kilobytes:5.0f} KB  {address}{'' if within else '  OVER THE TARGET'}", flush=True)
    return within


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (("nodes", 10_000), ("jobs", 5_000), ("evaluations", 100_000)):
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--data-dir", help="keeps the cluster, so that the next run need not build it")
    options = parser.parse_args()
    with ExitStack() as stack:
        data_dir = options.data_dir or stack.enter_context(tempfile.TemporaryDirectory())
        if not any(Path(data_dir).glob("*")):
            with placewise(data_dir=data_dir, wait_for_reports=False) as cluster:  # so that all is running
                build(cluster, options.nodes, options.jobs)
            add_history(data_dir, options.evaluations)
        cluster = stack.enter_context(placewise(data_dir=data_dir))
        within = [measure(cluster, address) for address in addresses(cluster)]
        print("The front page's fixes:")
        fixes = re.findall(r'data-source="(.*?)"', cluster.raw("GET", "/").decode())
        assert fixes, "the front page should ask for its fixes"
        within += [measure(cluster, html.unescape(address), MOST_MS_FOR_A_FIX) for address in fixes]
        print("Other dry runs, which follow their page and have no limit here:")
        drain = f"/nodes/{cluster.allocs('job3')[0]['NodeID']}/drain/outcome"
        for address in ("/jobs/default/job0/remedies", drain):
            measure(cluster, address, math.inf)
    return 0 if all(within) else 1


if __name__ == "__main__":
    sys.exit(main())
