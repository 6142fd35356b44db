"""Whom a job of higher priority evicts."""

import pytest

from tests.support.builders import group
from tests.support.documents import PREEMPTING, holding, job, node, plan, snapshot
from tests.support.failures import gpus, web

N = node("n", memory=1000, gpus=2)


def low(job_id, priority=10, node_id="n", **held):
    return holding(job_id, node_id, priority=priority, **held)


# What the cluster holds, a job of priority 50, and the jobs that it evicts: None if it is not placed.
CASES = {
    "nobody where there is room": ([N, low("a", memory=500)], web(memory=500), []),
    "ten below": ([N, low("a", 40, memory=900)], web(memory=500), ["a"]),
    "not nine below": ([N, low("a", 41, memory=900)], web(memory=500), None),
    "not its own": ([N, low("web", memory=900)], web(memory=500), None),
    "not one that is stopping": ([N, low("a", memory=900, stopping=True)], web(memory=500), None),
    "nobody in vain": ([N, low("a", memory=400), low("b", 90, memory=600)], web(memory=500), None),
    "the lowest priority": ([N, low("a", 30, memory=500), low("b", 20, memory=500)], web(memory=500), ["b"]),
    "the nearest in size": ([N, low("a", memory=700), low("b", memory=300)], web(memory=300), ["b"]),
    "several": (
        [N, low("a", memory=300), low("b", memory=300), low("c", 90, memory=400)],
        web(memory=600),
        ["a", "b"],
    ),
    "not a lower one, if one farther in size is enough alone": (
        [N, low("a", 10, memory=300), low("b", 20, memory=700)],
        web(memory=400),
        ["b"],
    ),
    "the holder of a port": ([N, low("a", 10), low("b", 30, ports=[80])], web(port=80), ["b"]),
    "nobody for a port that stays held": (
        [N, low("a", memory=900), low("b", 90, ports=[80])],
        web(port=80, memory=500),
        None,
    ),
    "the lower holder of a device": ([N, low("a", 30, gpus=[0]), low("b", gpus=[1])], web(resources=gpus(1)), ["b"]),
    "never for cores": ([N, low("a", cpu=4000, cores=range(4))], web(cpu=0, resources={"Cores": 1}), None),
    "on the node with the lesser victim": (
        [node("m", memory=1000), N, low("a", 30, "m", memory=900), low("b", 10, memory=900)],
        web(memory=500),
        ["b"],
    ),
    "once, where that makes room for two": ([N, low("a", memory=900)], web(count=2, memory=500), ["a"]),
    "a system job on every node": (
        [node("m", memory=1000), N, low("a", 10, "m", memory=900), low("b", memory=900)],
        job("logs", kind="system"),
        ["a", "b"],
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_victims(case):
    contents, asking, evicted = CASES[case]
    planned = plan(snapshot(*contents, config=PREEMPTING), asking)
    assert sorted(victim.job_id for victim in planned.victims) == (evicted or [])
    assert planned.missing == (1 if evicted is None else 0)


@pytest.mark.parametrize(
    ("kind", "evicts"), [("system", True), ("sysbatch", False), ("service", False), ("batch", False)]
)
def test_by_default_only_system_jobs_evict(kind, evicts):
    assert bool(plan(snapshot(N, low("a", memory=900)), job("web", kind=kind)).victims) == evicts


# In each, the first is to be evicted. The job asks for 500 MHz and 500 MB, which either would make room for.
TIES = {
    "alike: by job": ({"job_id": "a"}, {"job_id": "b"}),
    "alike: by namespace before job": ({"job_id": "b", "namespace": "data"}, {"job_id": "a"}),
    "alike: by group": ({"job_id": "a", "group": "api"}, {"job_id": "a", "group": "db"}),
    "unlike but as near: by job": ({"job_id": "a", "cpu": 600}, {"job_id": "b", "memory": 600}),
}


@pytest.mark.parametrize("ids", ["12", "21"])
@pytest.mark.parametrize("case", TIES)
def test_a_tie_between_victims_does_not_depend_on_their_ids(case, ids):
    held = [
        holding(node_id="n", id=id, priority=10, **{"cpu": 500, "memory": 500, **options})
        for id, options in zip(ids, TIES[case], strict=True)
    ]
    cluster = snapshot(node("n", cpu=1100, memory=1100), *held, config=PREEMPTING)
    assert plan(cluster, job("web", group(cpu=500, memory=500))).victims == held[:1]
