"""How long it takes to find all stalls in a large cluster, first with none and then with very many.

python -m tests.benchmarks.stalls [--nodes 1000] [--jobs 5000] [--count 20]
"""

import argparse
from statistics import median

from tests.benchmarks.questions import milliseconds
from tests.support.builders import NO_DEPLOYMENT, group, job, node, node_id
from tests.support.clusters import placewise

URLS = ("/", "/jobs", "/jobs?stall=any", "/metrics", "/v1/stuck?remedies=false")


def measure(cluster, title):
    """Each request follows a write, as in a busy cluster."""
    first = milliseconds(cluster.raw, "GET", "/metrics")
    print(f"{title}: {len(cluster.get('/v1/stuck?remedies=false')['Stalls'])} stalls listed, first look {first:.0f} ms")
    for url in URLS:
        times = []
        for _ in range(5):
            cluster.put("/v1/job/job0/evaluate")
            cluster.settle()
            times.append(milliseconds(cluster.raw, "GET", url))
        print(f"  {url}: {median(times):.0f} ms")


def main():
    parser = argparse.ArgumentParser()
    for name, default in (("nodes", 1000), ("jobs", 5000), ("count", 20)):
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    with placewise() as cluster:
        cluster.add_nodes([node(f"n{number}") for number in range(options.nodes)])
        small = {"count": options.count, "cpu": 20, "memory": 20, "disk": 150}
        for number in range(options.jobs):
            sort = {"Update": NO_DEPLOYMENT} if number % 2 else {"kind": "batch"}
            cluster.submit(job(f"job{number}", group(**small), **sort))
        cluster.settle(900)
        measure(cluster, "at rest")
        for number in range(1, options.jobs // 5, 2):
            cluster.submit(job(f"job{number}", group(**small | {"cpu": 21}), Update={"Canary": 1}))
        cluster.settle(900)
        for number in range(1, options.jobs // 5, 2):
            cluster.report([one for one in cluster.live(f"job{number}") if one["JobVersion"]], "running", healthy=True)
        for number in range(options.nodes // 50):
            cluster.put(f"/v1/node/{node_id(f'n{number}')}/drain", {"DrainSpec": {"Deadline": 0}})
        cluster.settle(900)
        measure(cluster, "with canaries and drains")


if __name__ == "__main__":
    main()
