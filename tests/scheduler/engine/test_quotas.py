"""How many allocations a quota lets in, and which limits stop the next."""

import pytest

from cluster.spec.quota import DeviceLimit
from tests.support.builders import group
from tests.support.documents import holding, job, node, plan, snapshot, under_quota
from tests.support.failures import gpus, web

N = node("n", gpus=4)
THREE = web(count=3, cpu=100, memory=200)

# What the cluster holds, the limits, the job; how many are placed, and each hit as (dimension, used, needed).
CASES = {
    "exactly at the limit": ([N], {"memory_mb": 600}, THREE, 3, []),
    "one short": ([N], {"memory_mb": 599}, THREE, 2, [("memory", 400, 600)]),
    "zero is no limit": ([N], {"memory_mb": 0}, THREE, 3, []),
    "a negative limit allows nothing": ([N], {"cpu": -1}, THREE, 0, [("cpu", 0, 100)]),
    "two limits": ([N], {"cpu": 150, "memory_mb": 300}, THREE, 1, [("cpu", 100, 200), ("memory", 200, 400)]),
    "other jobs count": ([N, holding("db", "n", cpu=250)], {"cpu": 400}, THREE, 1, [("cpu", 350, 450)]),
    "other namespaces don't": ([N, holding("db", "n", cpu=250, namespace="data")], {"cpu": 400}, THREE, 3, []),
    "a limit that is passed, but not used": ([N, holding("db", "n", cores=[0, 1])], {"cores": 1}, THREE, 3, []),
    "memory counts as memory_max": ([N], {"memory_max_mb": 500}, THREE, 2, [("memory_max", 400, 600)]),
    "a core counts its MHz": (
        [N],
        {"cpu": 1500},
        web(count=2, cpu=0, resources={"Cores": 1}),
        1,
        [("cpu", 1000, 2000)],
    ),
    "devices": (
        [N],
        {"devices": [DeviceLimit("gpu", 3)]},
        web(count=2, resources=gpus(2)),
        1,
        [("device gpu", 2, 4)],
    ),
    "rejected nodes cost nothing": ([node("a", memory=10), node("b", memory=10), N], {"memory_mb": 600}, THREE, 3, []),
    "it is named even with no room": ([node("a", memory=10)], {"cpu": 50}, THREE, 0, [("cpu", 0, 100)]),
    "a system job": (
        [node("a"), node("b"), N],
        {"cpu": 250},
        job("logs", group(cpu=100), kind="system"),
        2,
        [("cpu", 200, 300)],
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_quota(case):
    contents, limits, asking, placed, hits = CASES[case]
    planned = plan(under_quota(snapshot(*contents), **limits), asking)
    found = [hit for failure in planned.failures.values() for hit in failure.quota]
    assert len(planned.placements) == placed
    assert [(hit.dimension, hit.used, hit.needed) for hit in found] == hits


def test_metrics_word_a_hit_as_nomad_does():
    metrics = plan(under_quota(snapshot(N), memory_mb=300), THREE).failures["app"].metrics
    assert metrics.quota_exhausted == ["memory exhausted (400 needed > 300 limit)"]
    assert metrics.coalesced_failures == 1
