"""How long a mirror takes to copy a real Nomad, and then to show a change. Both run on this machine.

The copy is timed from the start of the process, and compared with only fetching the same documents.
A change is a job that can't be placed. It is timed from its registration until the mirror says why it is blocked.

    python -m tests.benchmarks.mirror [--nodes 5000] [--changes 75]
"""

import argparse
import statistics
import sys
import time
from contextlib import closing, suppress

from cluster.mirror.client import Client, Read
from cluster.mirror.target import read_target
from tests.benchmarks.versus_nomad import fleet, memory_mb, placed, submit_all, timed
from tests.support.builders import group, job
from tests.support.clusters import ApiError, Cluster, eventually, nomad, placewise

SYNC_TARGET_SECONDS, SYNC_TARGET_RATIO = 15, 1.3  # either will do
CHANGE_TARGET_SECONDS = 2
CHANGES = 75  # a second apart, so that some fall into the periodic listings


def explained(mirror: Cluster, name: str) -> bool:
    with suppress(ApiError):
        return "memory" in mirror.get(f"/v1/job/{name}/placement")["Summary"]
    return False


def change(source: Cluster, mirror: Cluster, name: str) -> None:
    source.submit(job(name, group(memory=99_000)))
    eventually(lambda: explained(mirror, name), "the change showing", 60, 0.02)


def fetch(source: Cluster) -> None:
    with closing(Client(read_target(source.url, {}))) as client:
        for kind in ("node", "job"):
            for page in client.pages(f"{kind}s"):
                assert all(client.get_each(Read(f"{kind}/{stub['ID']}", "default") for stub in page.items))
        for path, parameters in (("deployments", {}), ("allocations", {"resources": "true"}), ("evaluations", {})):
            assert sum(len(page.items) for page in client.pages(path, **parameters))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=5000)
    parser.add_argument("--changes", type=int, default=CHANGES)
    options = parser.parse_args()
    nodes = options.nodes
    with nomad() as source:
        source.add_nodes(fleet(nodes))
        submit_all(source, [job(f"app-{i}", group(count=10, cpu=250, memory=512)) for i in range(nodes // 5)])
        source.run(job("stuck", group(memory=99_000)))
        fetching = timed(lambda: fetch(source))
        began = time.perf_counter()
        with placewise("--follow", source.url) as mirror:
            eventually(lambda: explained(mirror, "stuck"), "the first sync", 600, 0.2)
            sync = time.perf_counter() - began
            assert len(mirror.get("/v1/nodes")) == nodes
            assert placed(mirror, "app-") == placed(source, "app-") == 10 * (nodes // 5)
            changes = []
            for number in range(options.changes):
                changes.append(timed(lambda number=number: change(source, mirror, f"change-{number}")))
                time.sleep(max(1 - changes[-1], 0))
            memory = memory_mb(mirror)
    print(f"{nodes} nodes, {10 * (nodes // 5)} allocations: synced {sync:.1f} s after the start, in {memory:.0f} MB")
    print(f"that is {sync / fetching:.2f} times the {fetching:.1f} s of only fetching them")
    print(f"a change showed in {statistics.median(changes):.2f} s at the median, and {max(changes):.2f} s at worst")
    return sync > max(SYNC_TARGET_SECONDS, SYNC_TARGET_RATIO * fetching) or max(changes) > CHANGE_TARGET_SECONDS


if __name__ == "__main__":
    sys.exit(main())
