"""The same workloads on Nomad and on Placewise, one server after the other, in one run.

Times are seconds as an HTTP client sees them. A ratio above 1 means Placewise is ahead.
Both servers keep their state on disk, and each workload checks its own result. Nomad also signs an
identity for each task it places, which Placewise doesn't: only the two plans compare scheduling alone.

    python -m tests.benchmarks.versus_nomad [--nodes 5000] [--only placewise]
"""

from __future__ import annotations

import argparse
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.support.builders import Json, constraint, group, job, node
from tests.support.clusters import SERVERS, Cluster, eventually

TARGETS = {  # at 5,000 nodes
    "burst": 5,
    "one job": 1.5,
    "wide plan": 25,
    "spread job": 200,
    "failing plan": 35,
    "system job": 25,
    "unblock": 50,
    "memory MB": 4,
}
LINUX = constraint("${attr.kernel.name}", "=", "linux")


def fleet(count: int, prefix: str = "n", **fields: str) -> list[Json]:
    filler = {f"fact.{i}": f"value-{i}" for i in range(50)}  # a real node has about 60 attributes
    return [
        node(
            f"{prefix}{i}",
            cpu=8000 * (1 + i % 3),
            memory=16384 * (1 + i % 2),
            dc=f"dc{i % 3}",
            meta={"rack": f"r{i % 50}"},
            attrs=filler,
            **fields,
        )
        for i in range(count)
    ]


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def place(cluster: Cluster, spec: Json) -> None:
    """Register a job and wait for its evaluation with blocking queries, as a client would."""
    path, index = f"/v1/evaluation/{cluster.submit(spec)}", 0
    while (evaluation := cluster.get(f"{path}?index={index}&wait=60s"))["Status"] == "pending":
        index = evaluation["ModifyIndex"]
    assert evaluation["Status"] == "complete" and not evaluation.get("FailedTGAllocs"), evaluation


def submit_all(cluster: Cluster, specs: list[Json]) -> None:
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(cluster.submit, specs))
    eventually(cluster.idle, "the queue draining", 900, 0.1)


def placed(cluster: Cluster, prefix: str) -> int:
    summaries = (entry["JobSummary"]["Summary"]["app"] for entry in cluster.get(f"/v1/jobs?prefix={prefix}"))
    return sum(summary["Starting"] + summary["Running"] for summary in summaries)


def memory_mb(cluster: Cluster) -> float:
    """Proportional set size of the server's whole process group."""
    total = 0
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if int((process / "stat").read_text().rsplit(")", 1)[1].split()[2]) == cluster.process.pid:
                total += int((process / "smaps_rollup").read_text().split("Pss:")[1].split()[0])
        except (OSError, IndexError):
            continue
    return total / 1024


def measure(cluster: Cluster, nodes: int) -> dict[str, float]:
    cluster.add_nodes(fleet(nodes))
    cluster.settle(300)
    place(cluster, job("warm-up"))
    figures: dict[str, float] = {}

    burst = [job(f"burst-{i}", group(count=10, cpu=250, memory=512), Constraints=[LINUX]) for i in range(nodes // 5)]
    figures["burst"] = timed(lambda: submit_all(cluster, burst))
    assert placed(cluster, "burst-") == 10 * len(burst)

    singles = [job(f"one-{i}", group(count=3), Constraints=[LINUX]) for i in range(21)]
    figures["one job"] = statistics.median(timed(lambda spec=spec: place(cluster, spec)) for spec in singles)

    def fitting_plan(spec: Json) -> None:
        assert not cluster.plan(spec).get("FailedTGAllocs")

    wide = [job("wide", group(count=nodes // 5, memory=128 + i), Constraints=[LINUX]) for i in range(3)]
    figures["wide plan"] = statistics.median(timed(lambda spec=spec: fitting_plan(spec)) for spec in wide)

    racks = [{"Attribute": "${meta.rack}", "Weight": 100}]
    figures["spread job"] = timed(lambda: place(cluster, job("spread", group(count=nodes // 5), Spreads=racks)))
    assert placed(cluster, "spread") == nodes // 5

    def failing_plan(memory: int) -> None:
        plan = cluster.plan(job("huge", group(memory=memory), Constraints=[LINUX]))
        assert plan["FailedTGAllocs"]["app"]["NodesExhausted"] == nodes

    figures["failing plan"] = statistics.median(timed(lambda i=i: failing_plan(40_000 + i)) for i in range(11))

    sidecar = group(cpu=1, memory=10, disk=101)
    figures["system job"] = timed(lambda: place(cluster, job("agent", sidecar, kind="system", Priority=90)))
    assert placed(cluster, "agent") == nodes

    submit_all(cluster, [job(f"wait-{i}", group(memory=40_000)) for i in range(100)])
    big = [node(f"big{i}", memory=410_000, dc="dc0") for i in range(10)]

    def unblock() -> None:
        cluster.add_nodes(big)
        eventually(lambda: placed(cluster, "wait-") == 100, "blocked jobs being placed", 900, 0.05)

    figures["unblock"] = timed(unblock)
    figures["memory MB"] = memory_mb(cluster)
    return figures


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=5000)
    parser.add_argument("--only", choices=SERVERS, help="measure one server, with no ratios")
    args = parser.parse_args()
    results = {}
    for name in [args.only] if args.only else SERVERS:
        with SERVERS[name]() as cluster:
            results[name] = measure(cluster, args.nodes)
        print(f"{name:10}", ", ".join(f"{key} {value:.3f}" for key, value in results[name].items()), flush=True)
    if args.only:
        return 0
    ratios = {key: results["nomad"][key] / results["placewise"][key] for key in TARGETS}
    print("ratio (target):", ", ".join(f"{key} {ratios[key]:.2f} ({TARGETS[key]:g})" for key in TARGETS))
    return any(ratios[key] < TARGETS[key] for key in TARGETS)


if __name__ == "__main__":
    sys.exit(main())
