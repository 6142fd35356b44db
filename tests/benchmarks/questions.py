"""How long a registration and a plain read take while slow what-ifs run. It fails if a median is past 300 ms.

Each asking client sends its next what-if as soon as it has an answer. The server is real, on SQLite.

    python -m tests.benchmarks.questions [--nodes 1000] [--seconds 10]
"""

import argparse
import statistics
import sys
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

from tests.support.builders import NO_DEPLOYMENT, group, job, node, node_id
from tests.support.clusters import placewise

MOST_MS = 300


def build(cluster, nodes):
    """Gives a what-if that moves every job."""
    cluster.add_nodes([node(f"old{n}") for n in range(nodes // 2)])
    for number in range(nodes // 2):
        cluster.submit(job(f"job{number}", group(count=10, Update=NO_DEPLOYMENT)))
    cluster.settle(600)
    cluster.add_nodes([node(f"new{n}") for n in range(nodes // 2)])
    return {"RemoveNodes": [node_id(f"old{n}") for n in range(nodes // 2)]}


def milliseconds(call, *arguments):
    start = time.perf_counter()
    call(*arguments)
    return 1000 * (time.perf_counter() - start)


def measure(cluster, change, askers, seconds):
    done, times = threading.Event(), {"registration": [], "read": [], "what-if": []}

    def ask(url):
        while not done.is_set():
            times["what-if"].append(milliseconds(cluster.put, url, change))

    with ThreadPoolExecutor(askers or 1) as pool:
        asking = [pool.submit(ask, f"/v1/what-if?asker={n}") for n in range(askers)]  # identical ones would share a run
        end = time.monotonic() + seconds
        try:
            while time.monotonic() < end:
                time.sleep(0.2)
                times["registration"].append(milliseconds(cluster.submit, job(str(uuid.uuid4()))))
                times["read"].append(milliseconds(cluster.get, "/v1/job/job0"))
        finally:
            done.set()
        for asker in asking:
            asker.result()
    return {name: taken for name, taken in times.items() if taken}


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--nodes", type=int, default=1000)
    parser.add_argument("--seconds", type=float, default=10)
    options, medians = parser.parse_args(), []
    with placewise() as cluster:
        change = build(cluster, options.nodes)
        for askers in (0, 1, 4, 8):
            times = measure(cluster, change, askers, options.seconds)
            figures = (f"{name} {statistics.median(ms):.0f} (worst {max(ms):.0f})" for name, ms in times.items())
            print(f"{askers} what-ifs at once, in ms: {', '.join(figures)}", flush=True)
            medians += [statistics.median(times[name]) for name in ("registration", "read")]
    return int(max(medians) > MOST_MS)


if __name__ == "__main__":
    sys.exit(main())
