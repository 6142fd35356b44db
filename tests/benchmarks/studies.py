"""How long studies take, what a second worker gains, what a study does to a new job, and how good its answers are.

The cluster has ten allocations for each node, in 50 racks, and is about two thirds full. A study's time is seconds from
the request to the result, with reading the cluster; beside it stands the processor time of the study's processes.

    python -m tests.benchmarks.studies [--nodes 5000] [--only survival purchase ... new-jobs workers first-fit]
"""

import argparse
import os
import random
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from tests.benchmarks import first_fit
from tests.benchmarks.versus_nomad import fleet, place, submit_all, timed
from tests.support.builders import group, job, node
from tests.support.driver import eventually
from tests.support.processes import children_of
from tests.support.services import Redis
from tests.support.team import Team, kill

TARGET_SECONDS = {"survival": 30, "purchase": 60, "consolidation": 60, "waves": 60, "rebalance": 60}
TWO_WORKERS_TARGET = 1.6
NEW_JOB_TARGET = 1.5  # times as long as on an idle server
COUNT = 100
SPREAD = [{"Attribute": "${node.datacenter}", "Weight": 100}]


def fill(cluster, nodes):
    """One job in twenty is spread, and was placed while a datacenter was away."""
    rng, hosts = random.Random(1), fleet(nodes)

    def sized(name, **fields):
        size = {"cpu": rng.choice([500, 1000, 1500]), "memory": rng.choice([1024, 1536, 2048])}
        return job(name, group(count=COUNT, **size), **fields)

    jobs = nodes * 10 // COUNT
    cluster.add_nodes([host for host in hosts if host["Datacenter"] != "dc2"])
    submit_all(cluster, [sized(f"spread-{number}", Spreads=SPREAD) for number in range(jobs // 20)])
    cluster.add_nodes([host for host in hosts if host["Datacenter"] == "dc2"])
    submit_all(cluster, [sized(f"load-{number}") for number in range(jobs - jobs // 20)])
    assert not cluster.get("/v1/stuck?remedies=false")["Causes"]


def questions(nodes):
    shapes = {"small": (8000, 16_384, 1), "even": (16_000, 32_768, 1.9), "cpu": (32_000, 32_768, 2.8)}
    shapes |= {"memory": (8000, 65_536, 2.4), "large": (48_000, 131_072, 6.5)}
    offers = [{"Node": node(name, cpu=cpu, memory=mb), "Price": price} for name, (cpu, mb, price) in shapes.items()]
    sizes = [(2000, 8192), (4000, 4096), (3000, 6144), (1000, 12_288)]
    coming = [
        job(f"coming-{number}", group(count=nodes // 20, cpu=cpu, memory=mb))
        for number, (cpu, mb) in enumerate(sizes * 10)
    ]
    return {
        "survival": {"By": "${meta.rack}"},
        "purchase": {"Offers": offers, "Change": {"Jobs": coming}},
        "consolidation": {},
        "waves": {},
        "rebalance": {},
    }


def processor_seconds(workers):
    """Of each one's child process."""
    stats = {pid: Path(f"/proc/{pid}/stat").read_text() for worker in workers for pid in children_of(worker)}
    ticks = {pid: stat.rpartition(")")[2].split()[11:13] for pid, stat in stats.items()}
    return {pid: sum(map(int, some)) / os.sysconf("SC_CLK_TCK") for pid, some in ticks.items()}


def run(server, workers, kind, question, meanwhile=lambda: time.sleep(0.2)):
    """Prints what it took, and gives the seconds."""
    before, began = processor_seconds(workers), time.perf_counter()
    route = "/v1/study/" + server.put("/v1/studies", {"Kind": kind, **question})["ID"]
    while server.get("/v1/studies")[0]["Status"] in ("pending", "running"):
        meanwhile()
    seconds, report = time.perf_counter() - began, server.get(route)
    assert report["Status"] == "complete", report["Summary"]
    used = " + ".join(f"{after - before.get(pid, 0):.1f}" for pid, after in processor_seconds(workers).items())
    print(f"{kind}: {seconds:.1f} s ({used} s of processor).", report["Summary"], *report["Result"]["Notes"][:1])
    return seconds


def beside_new_jobs(server, kind, question):
    """The study's seconds, and how many times as long a new job takes to be placed while it runs."""
    times = []

    def place_one():
        times.append(1000 * timed(lambda: place(server, job(f"new-{len(times)}", group(count=3)))))
        time.sleep(0.2)

    for _ in range(25):
        place_one()
    seconds = run(server, [server.process], kind, question, place_one)
    idle, busy = (f"{statistics.median(some):.0f} ms (at worst {max(some):.0f})" for some in (times[:25], times[25:]))
    print(f"a new job is placed in {idle} on an idle server, and {busy} beside that study")
    return seconds, statistics.median(times[25:]) / statistics.median(times[:25])


def survival_by_workers(team, question, most):
    """The seconds with one worker, and so on. Each run starts its processes anew."""
    with Redis() as broker:
        server, workers, seconds = team.server(REDIS_URL=broker.url), [], []
        for count in range(1, most + 1):
            workers.append(team.spawn("worker", REDIS_URL=broker.url))
            eventually(lambda count=count: team.log.count("The worker is running") == count, "a worker starting", 60)
            eventually(lambda: not any(map(children_of, workers)), "the last study's process ending", 60, 0.5)
            seconds.append(run(server, workers, "survival", question))
        for process in (server.process, *workers):
            kill(process)
    return seconds


def worse_than_first_fit(only):
    return [f"{kind} beside first fit" for kind in first_fit.compare(clusters=4)] if "first-fit" in only else []


def misses(nodes, only):
    asked, seconds = questions(nodes), {}
    with tempfile.TemporaryDirectory() as folder, Team(Path(folder)) as team:
        server = team.server()
        with ProcessPoolExecutor(1) as beside:  # neither is timed
            worse = beside.submit(worse_than_first_fit, only)
            fill(server, nodes)
        missed = worse.result()
        for kind in ("rebalance", "purchase", "waves"):
            if kind in only:
                seconds[kind] = run(server, [server.process], kind, asked[kind])
        if only & {"consolidation", "new-jobs"}:
            seconds["consolidation"], ratio = beside_new_jobs(server, "consolidation", asked["consolidation"])
            missed += ["new-jobs"] if ratio > NEW_JOB_TARGET else []
        kill(server.process)
        if only & {"survival", "workers"}:
            seconds["survival"], *others = survival_by_workers(team, asked["survival"], 1 + ("workers" in only))
            for gain in (seconds["survival"] / other for other in others):
                print(f"two workers are {gain:.2f} times as fast as one")
                missed += ["workers"] if gain < TWO_WORKERS_TARGET else []
    return missed + [kind for kind, taken in seconds.items() if taken > TARGET_SECONDS[kind]]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=5000)
    everything = [*TARGET_SECONDS, "new-jobs", "workers", "first-fit"]
    parser.add_argument("--only", nargs="+", choices=everything, default=everything)
    options = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    only = set(options.only)
    missed = worse_than_first_fit(only) if only == {"first-fit"} else misses(options.nodes, only)
    return f"missed: {', '.join(missed)}" if missed else 0


if __name__ == "__main__":
    sys.exit(main())
