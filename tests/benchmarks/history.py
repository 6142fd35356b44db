"""What history costs: opening a past moment, the burst with history and without, and its room on disk.

Two moments are opened on a loaded cluster. Since the near one, a rack has gone down. Since the far one, every
allocation has changed as well. Each page is asked for once, so no time is a warmed one.

    python -m tests.benchmarks.history [--nodes 10000] [--bursts 25] [--data-dir DIR]
"""

import argparse
import sqlite3
import statistics
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

from cluster.spec.times import rfc3339
from tests.benchmarks.versus_nomad import LINUX, fleet, place, submit_all, timed
from tests.support.builders import group, job, node_id
from tests.support.clusters import placewise
from tests.support.team import Team

OPENING_TARGET, NEXT_TARGET, BURST_TARGET = 2000, 300, 1.1
PAGES = (
    *("/", "/jobs", "/jobs/default/stuck-0", "/jobs/default/stuck-0/evaluations", "/jobs/default/load-0/allocations"),
    *("/evaluations", "/nodes", f"/nodes/{node_id('n1')}", "/quotas", "/timeline", "/waited", "/audit"),
    *("/jobs/default/load-0/timeline", f"/nodes/{node_id('n1')}/timeline"),
    *("/v1/job/stuck-0/explain", "/v1/job/stuck-0/placement"),
)


def this_moment():
    time.sleep(0.1)
    return rfc3339(time.time_ns())


def build(cluster, nodes):
    cluster.add_nodes(fleet(nodes))
    load = [job(f"load-{number}", group(count=100, cpu=250, memory=512)) for number in range(nodes // 10)]
    submit_all(cluster, load + [job(f"stuck-{number}", group(memory=40_000 + number)) for number in range(20)])
    far = this_moment()
    for spec in load:
        cluster.report(cluster.allocs(spec["ID"]), "running", healthy=True)
    cluster.settle(600)
    near = this_moment()
    for number in range(1, nodes, 50):
        cluster.set_node_status(f"n{number}", "down")
    cluster.settle(600)
    return {"near": near, "far": far}


def open_moment(cluster, name, at):
    first, *others = (1000 * timed(lambda page=page: cluster.raw("GET", f"{page}?at={at}")) for page in PAGES)
    print(f"the {name} moment opens in {first:.0f} ms; then, in ms:")
    print(*(f"{took:6.0f} {page}" for took, page in zip(others, PAGES[1:], strict=True)), sep="\n", flush=True)
    return first <= OPENING_TARGET and max(others) <= NEXT_TARGET


def print_size(data_dir):
    """Of allocations that were placed and then changed once."""
    with closing(sqlite3.connect(Path(data_dir) / "placewise.sqlite3")) as database:
        sizes = "SELECT tbl_name, sum(pgsize) FROM dbstat JOIN sqlite_master USING (name) GROUP BY 1"
        for table, size in database.execute(sizes).fetchall():
            [(rows,)] = database.execute(f'SELECT count(*) FROM "{table}"')
            if rows > 100 and table.removeprefix("cluster_").startswith(("past", "commit", "event", "wait")):
                print(f"{table}: {rows} rows of {size / rows:.0f} bytes, indexes included")


@contextmanager
def server_keeping(days):
    with tempfile.TemporaryDirectory() as folder, Team(Path(folder), PLACEWISE_HISTORY_DAYS=days) as team:
        cluster = team.server("--wait-for-reports")
        cluster.add_nodes(fleet(5000))
        place(cluster, job("warm-up"))
        yield cluster


def burst(cluster, turn):
    jobs = [job(f"burst-{turn}-{i}", group(count=10, cpu=250, memory=512), Constraints=[LINUX]) for i in range(200)]
    return timed(lambda: submit_all(cluster, jobs))


def burst_cost(times):
    """Short bursts in turns, so that a machine which slows down burdens both alike."""
    with server_keeping("0") as without, server_keeping("7") as with_it:
        ratio = statistics.median(burst(with_it, turn) / burst(without, turn) for turn in range(times))
    print(f"history adds {ratio - 1:.0%} to a burst")
    return ratio <= BURST_TARGET


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=10_000, help="0 leaves the moments out")
    parser.add_argument("--bursts", type=int, default=25, help="of 200 jobs, with history and without")
    parser.add_argument("--data-dir", help="keeps the cluster, so that the next run need not build it")
    options, within = parser.parse_args(), []
    if options.nodes:
        with tempfile.TemporaryDirectory() as scratch, placewise(data_dir=options.data_dir or scratch) as cluster:
            noted = Path(options.data_dir or scratch) / "moments"
            if not noted.exists():
                noted.write_text("\n".join(map(" ".join, build(cluster, options.nodes).items())))
            for page in PAGES:
                cluster.raw("GET", page)  # the present, as someone has it open before asking about the past
            within += [open_moment(cluster, *line.split()) for line in noted.read_text().splitlines()]
            print_size(options.data_dir or scratch)
    within += [burst_cost(options.bursts)] if options.bursts else []
    return 0 if all(within) else 1


if __name__ == "__main__":
    sys.exit(main())
