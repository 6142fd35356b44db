"""How costs grow with the cluster, and what a crowd of blocked jobs does to a new one.

Times are milliseconds as an HTTP client sees them. With --postgres it starts PostgreSQL, Redis and a worker beside
the server, and leaves memory out.

    python -m tests.benchmarks.growth [--nodes 1000 10000 50000] [--postgres]
"""

import argparse
import math
import statistics
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from tests.benchmarks.versus_nomad import LINUX, fleet, memory_mb, place, submit_all, timed
from tests.support.builders import NO_DEPLOYMENT, constraint, group, job, on_node
from tests.support.clusters import placewise
from tests.support.services import Postgres, Redis
from tests.support.team import Team

ALLOCATIONS_A_NODE = 10
BLOCKED = 2000
TARGETS = {  # by how a figure's name begins: up to 10,000 nodes, and beyond
    "explanation": (300, 1000),
    "what-if": (1000, math.inf),
    "slowest among blocked": (500, 500),
    "memory": (1000, 1000),
}


def stuck_jobs(nodes):
    twice_a_rack = group(count=nodes // 25, memory=20_000)
    return {
        "too large": job("stuck", group(count=3, memory=40_000), Constraints=[LINUX]),
        "two typos": job(
            "stuck", group(), Datacenters=["dc-1"], Constraints=[constraint("${attr.kernal.name}", "=", "linux")]
        ),
        "partly placed": job("stuck", twice_a_rack, Constraints=[constraint("${meta.rack}", "=", "r1")]),
        "rollout of 10 steps": job("load-0", group(count=100, cpu=250, memory=40_000, Update={"MaxParallel": 10})),
        "rollout of 100 steps": job("load-0", group(count=100, cpu=250, memory=40_000, Update={"MaxParallel": 1})),
    }


def load(cluster, allocations):
    """Jobs of 100, whose rollouts are over."""
    app = group(count=100, cpu=250, memory=512, Update=NO_DEPLOYMENT)
    submit_all(cluster, [job(f"load-{number}", app) for number in range(allocations // 100)])


def median_ms(work, times):
    return 1000 * statistics.median(timed(lambda number=number: work(number)) for number in range(times))


def small_job(cluster, prefix):
    return median_ms(lambda number: place(cluster, job(f"{prefix}-{number}", group(count=3), Constraints=[LINUX])), 21)


def explanation(cluster, spec):
    def explain(_):
        found = cluster.put("/v1/explain", {"Job": spec})["Groups"]["app"]
        assert any(remedy["Places"] == found["Missing"] for remedy in found["Remedies"]), found["Notes"]

    return median_ms(explain, 5)


def lost_rack(cluster):
    """A fiftieth of the nodes."""

    def lose(number):
        found = cluster.put("/v1/what-if", {"Lose": [constraint("${meta.rack}", "=", f"r{number}")]})
        assert not found["CutShort"] and any(impact["Moved"] for impact in found["Jobs"]), found["Summary"]

    return median_ms(lose, 3)


def blocked_job(number):
    """In turn: too large for any node, too large for its one node, and needing a driver that none has."""
    asks = [
        group(memory=40_000 + number),
        group(memory=20_000, Constraints=[on_node(f"n{2 * (number // 6)}")]),
        group(cpu=1 + number, driver="qemu", Constraints=[constraint("${meta.rack}", "=", f"r{number % 50}")]),
    ]
    return job(f"blocked-{number}", asks[number % 3])


def among_blocked(cluster):
    """The slowest of 21 new jobs, while 2,000 with different asks wait and allocations end all the time."""
    submit_all(cluster, [blocked_job(number) for number in range(BLOCKED)])
    place(cluster, job("short-lived", group(count=2000, cpu=1, memory=10), kind="batch"))
    ending, done = cluster.live("short-lived"), threading.Event()

    def end_allocations():
        while ending and not done.wait(0.02):
            cluster.report([ending.pop()], "complete")

    reporter = threading.Thread(target=end_allocations)
    reporter.start()
    try:
        time.sleep(1)
        slowest = max(timed(lambda number=number: place(cluster, job(f"new-{number}"))) for number in range(21))
        assert ending, "allocations should have been ending throughout"
        return 1000 * slowest
    finally:
        done.set()
        reporter.join()


def measure(server, nodes, *, with_memory):
    """Loaded with no wait for reports, so that all is running. Then it waits, which gives dry runs more steps."""
    with server(wait_for_reports=False) as cluster:
        cluster.add_nodes(fleet(nodes))
        place(cluster, job("warm-up"))
        figures = {"small job, empty": small_job(cluster, "early")}
        load(cluster, nodes * ALLOCATIONS_A_NODE)
        figures["small job, loaded"] = small_job(cluster, "late")
        when_loaded = memory_mb(cluster)
    with server(wait_for_reports=True) as cluster:
        place(cluster, job("warm-up-again"))
        figures |= {f"explanation, {name}": explanation(cluster, spec) for name, spec in stuck_jobs(nodes).items()}
        if nodes <= 10_000:
            figures["what-if of a lost rack"] = lost_rack(cluster)
        figures["slowest among blocked"] = among_blocked(cluster)
        return figures | ({"memory MB": max(when_loaded, memory_mb(cluster))} if with_memory else {})


@contextmanager
def on_sqlite():
    with tempfile.TemporaryDirectory() as folder:
        yield partial(placewise, data_dir=folder)


@contextmanager
def on_postgres():
    with tempfile.TemporaryDirectory() as folder, Postgres() as database, Redis() as broker:
        settings = {"DATABASE_URL": database.new_database(), "REDIS_URL": broker.url}

        @contextmanager
        def server(*, wait_for_reports):
            with Team(Path(folder), **settings) as team:
                cluster = team.server(*["--wait-for-reports"] * wait_for_reports)
                team.worker()
                yield cluster

        yield server


def target_of(name, nodes):
    return next((limits[nodes > 10_000] for start, limits in TARGETS.items() if name.startswith(start)), math.inf)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, nargs="+", default=[1000, 10_000, 50_000])
    parser.add_argument("--postgres", action="store_true")
    options, missed = parser.parse_args(), False
    for nodes in options.nodes:
        with on_postgres() if options.postgres else on_sqlite() as server:
            figures = measure(server, nodes, with_memory=not options.postgres)
        print(f"{nodes} nodes:", "; ".join(f"{name} {value:.0f}" for name, value in figures.items()), flush=True)
        for name, value in figures.items():
            if value > (target := target_of(name, nodes)):
                print(f"  over its target of {target}: {name}", flush=True)
                missed = True
    return missed


if __name__ == "__main__":
    sys.exit(main())
