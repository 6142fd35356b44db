"""The scores, worked out from Nomad's documented formulas, and the nodes that they choose."""

import math

import pytest

from cluster.spec.scopes import SchedulerConfig
from tests.support.builders import constraint, group
from tests.support.documents import PREEMPTING, holding, job, node, plan, snapshot
from tests.support.failures import gpus, web

SPREADING = SchedulerConfig(scheduler_algorithm="spread")
N = node("n", cpu=1000, memory=1000, meta={"rack": "r1"}, gpus=1)
HALF = {"cpu": 500, "memory": 500}
HALF_FULL = (20 - 2 * 10**0.5) / 18


def affinity(left, right, weight):
    return {**constraint(left, "=", right), "Weight": weight}


def spread(**percents):
    targets = [{"Value": value, "Percent": percent} for value, percent in percents.items()]
    return [{"Attribute": "${node.datacenter}", "Weight": 100, "SpreadTarget": targets}]


# The cluster, the job, and the scores that count for its last allocation.
SCORED = {
    "half full": (snapshot(N), web(**HALF), {"binpack": HALF_FULL}),
    "full": (snapshot(N, holding("db", "n", **HALF)), web(**HALF), {"binpack": 1}),
    "uneven": (snapshot(N), web(cpu=100, memory=800), {"binpack": (20 - 10**0.9 - 10**0.2) / 18}),
    "the spread algorithm": (snapshot(N, config=SPREADING), web(**HALF), {"binpack": 1 - HALF_FULL}),
    "beside one of its own": (snapshot(N), web(count=2, **HALF), {"binpack": 1, "job-anti-affinity": -2 / 2}),
    "affinities": (
        snapshot(N),
        web(Affinities=[affinity("${meta.rack}", "r1", 30), affinity("${meta.rack}", "r2", -70)], **HALF),
        {"binpack": HALF_FULL, "node-affinity": 30 / 100},
    ),
    "a device's affinity": (
        snapshot(N),
        web(resources=gpus(1, Affinities=[affinity("${device.model}", "T4", -50)]), **HALF),
        {"binpack": HALF_FULL, "devices": -1},
    ),
    "a spread target": (
        snapshot(N),
        web(count=2, Spreads=spread(dc1=75), **HALF),
        {"binpack": 1, "job-anti-affinity": -1, "allocation-spread": (1.5 - 2) / 1.5},
    ),
    "an eviction": (
        snapshot(N, holding("db", "n", cpu=1000, memory=1000, priority=20), config=PREEMPTING),
        web(**HALF),
        {"binpack": 1, "preemption": 1 / (1 + math.exp(0.0048 * (20 + 20 / 20 - 2048)))},
    ),
}


@pytest.mark.parametrize("case", SCORED)
def test_scores_and_their_mean(case):
    cluster, asking, expected = SCORED[case]
    [scored] = plan(cluster, asking, detailed=True).placements[-1].metrics.score_meta_data
    assert {name: score for name, score in scored.scores.items() if score} == pytest.approx(expected)
    assert scored.norm_score == pytest.approx(sum(expected.values()) / len(expected))


A, B, EAST = node("a"), node("b"), node("e", dc="east")
BUSY = holding("db", "b", cpu=2000, memory=4000)
CHOSEN = {
    "a tie goes to the lowest ID": (snapshot(B, A), web(), "a"),
    "binpack takes the fuller": (snapshot(A, B, BUSY), web(), "b"),
    "spread takes the emptier": (snapshot(A, B, holding("db", "a", memory=4000), config=SPREADING), web(), "b"),
    "a group keeps apart": (snapshot(A, B), web(count=4), "aabb"),
    "an affinity outweighs packing": (
        snapshot(A, B, BUSY),
        web(Affinities=[affinity("${node.unique.name}", "a", 50)]),
        "a",
    ),
    "an even spread": (snapshot(A, B, EAST), web(count=2, Spreads=spread()), "ae"),
    "a spread by targets": (snapshot(A, EAST), web(count=4, Spreads=spread(dc1=25, east=75)), "aeee"),
    "the best of more nodes than are ranked": (snapshot(*map(node, "acdefghij"), B, BUSY), web(), "b"),
    "a property's limit holds within one run": (
        snapshot(A, B, EAST),
        web(constraint("${node.datacenter}", "distinct_property"), count=3),
        "ae",
    ),
    "a system job takes each node once": (snapshot(A, B), job("logs", group(), kind="system"), "ab"),
}


@pytest.mark.parametrize("case", CHOSEN)
def test_the_nodes_chosen(case):
    cluster, asking, names = CHOSEN[case]
    assert "".join(sorted(new.node.name for new in plan(cluster, asking).placements)) == names
