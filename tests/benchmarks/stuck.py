"""How long /v1/stuck takes with many blocked jobs, and what waits meanwhile.

It fails if one alone takes two seconds, or the health one.

    python -m tests.benchmarks.stuck [--nodes 1000] [--jobs 500]
"""

import argparse
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from tests.benchmarks.questions import milliseconds
from tests.support.builders import NO_DEPLOYMENT, constraint, group, job, node
from tests.support.clusters import placewise

MOST_MS_ALONE, MOST_MS_FOR_HEALTH = 2000, 1000


def build(cluster, nodes, jobs):
    """Nearly full nodes, and jobs that are blocked for several kinds of cause."""
    cluster.add_nodes([node(f"n{n}", dc=f"dc{n % 3}", meta={"rack": f"r{n % 40}"}) for n in range(nodes)])
    for number in range(nodes // 10):
        cluster.submit(job(f"filler{number}", group(count=10, memory=6000, Update=NO_DEPLOYMENT)))
    cluster.settle(600)
    for number in range(jobs):
        rack = [constraint("${meta.rack}", "=", f"r{number % 50}")]
        needs = [{"memory": 3000 + number}, {"cpu": 5000 + number}, {"memory": 4000, "Constraints": rack}][number % 3]
        cluster.submit(job(f"blocked{number}", group(count=2, Update=NO_DEPLOYMENT, **needs)))
    cluster.settle(600)


def measure(cluster, urls, *, writing):
    """The slowest of the questions, and of each other request while they run."""
    others = {
        "health": lambda: cluster.get("/v1/agent/health?type=server"),
        "a job's page": lambda: cluster.raw("GET", "/jobs/default/blocked0"),
    }
    if writing:
        others["a write"] = lambda: cluster.put("/v1/namespace/busy", {"Description": str(time.time())})

    def repeat(call):
        times = []
        while not times or not all(question.done() for question in questions):
            times.append(milliseconds(call))
            time.sleep(0.2)
        return max(times)

    with ThreadPoolExecutor(len(urls) + len(others)) as pool:
        questions = [pool.submit(milliseconds, cluster.get, url) for url in urls]
        worst = {name: pool.submit(repeat, call) for name, call in others.items()}
    return {"stuck": max(question.result() for question in questions)} | {
        name: ms.result() for name, ms in worst.items()
    }


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--nodes", type=int, default=1000)
    parser.add_argument("--jobs", type=int, default=500)
    options, found = parser.parse_args(), {}
    with placewise() as cluster:
        build(cluster, options.nodes, options.jobs)
        for name, urls, writing in [
            ("one", ["/v1/stuck"], False),
            ("four alike", ["/v1/stuck"] * 4, False),
            ("four alike, amid writes", ["/v1/stuck"] * 4, True),
            ("four that differ, amid writes", [f"/v1/stuck?asker={n}" for n in range(4)], True),
        ]:
            worst = found[name] = measure(cluster, urls, writing=writing)
            print(f"{name}, worst in ms: {', '.join(f'{what} {ms:.0f}' for what, ms in worst.items())}", flush=True)
    return found["one"]["stuck"] > MOST_MS_ALONE or max(ms["health"] for ms in found.values()) > MOST_MS_FOR_HEALTH


if __name__ == "__main__":
    sys.exit(main())
