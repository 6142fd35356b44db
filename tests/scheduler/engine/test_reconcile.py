"""What must change for a job's allocations to match the job, and how a predecessor bears on its successor's node."""

import pytest
from msgspec.structs import replace

from cluster.spec.allocation import (
    AllocatedResources,
    Allocation,
    RescheduleEvent,
    RescheduleTracker,
    TaskCpu,
    TaskMemory,
    TaskResources,
    Transition,
)
from cluster.spec.evaluation import GroupUpdates
from cluster.spec.job import ReschedulePolicy
from scheduler.engine.plan import plan_job
from scheduler.engine.reconcile.changes import JobState
from scheduler.engine.reconcile.rescheduling import next_delay
from tests.support.builders import NO_DEPLOYMENT, SECOND, group, on_node
from tests.support.documents import NOW, job, moment, node, snapshot
from tests.support.failures import web

NODES = [node("a", memory=1000), node("b", memory=1000), node("down", Status="down")]
MIGRATE = Transition(migrate=True)
LONG_FAILED = {"client_status": "failed", "finish_time": NOW - 60 * SECOND}  # a service's first delay is 30 s
SYSTEM = job("web", kind="system")


def alloc(index, node_id="a", memory=128, **fields):
    resources = AllocatedResources({"main": TaskResources(TaskCpu(100), TaskMemory(memory))})
    return Allocation(
        id=f"{index} on {node_id}",
        name=f"web.app[{index}]",
        job_id="web",
        task_group="app",
        node_id=node_id,
        allocated_resources=resources,
        **{"client_status": "running", **fields},
    )


def planned(versions, allocations):
    """The allocations are of the first version, and the job is the last."""
    current = replace(versions[-1], version=len(versions) - 1)
    cluster = snapshot(*NODES, *filter(None, (allocation.holding() for allocation in allocations)))
    return plan_job(cluster, JobState(current.key, current, allocations, {0: versions[0]}), moment())


THREE = [alloc(0), alloc(1), alloc(2)]

# The job's versions, its allocations; the plan's counts, and the indexes in the names of what it places.
CASES = {
    "a new job": ([web(count=2)], [], {"place": 2}, [0, 1]),
    "nothing to do": ([web(count=3)], THREE, {"ignore": 3}, []),
    "gaps are filled first": ([web(count=4)], [alloc(0), alloc(2)], {"place": 2, "ignore": 2}, [1, 3]),
    "scaled down": ([web(count=3), web(count=1)], THREE, {"stop": 2, "in_place_update": 1}, []),
    "stopped": ([replace(web(count=3), stop=True)], THREE, {"stop": 3}, []),
    "a node is down": ([web()], [alloc(0, "down")], {"stop": 1, "place": 1}, [0]),
    "a node is gone": ([web()], [alloc(0, "purged")], {"stop": 1, "place": 1}, [0]),
    "a migration": ([web()], [alloc(0, desired_transition=MIGRATE)], {"migrate": 1}, [0]),
    "a constraint that its node meets": ([web(), web(on_node("a"))], [alloc(0)], {"in_place_update": 1}, []),
    "a constraint that its node fails": ([web(), web(on_node("b"))], [alloc(0)], {"destructive_update": 1}, [0]),
    "a rollout's first step": (
        [web(count=3), web(count=3, memory=200, Update={"MaxParallel": 2})],
        THREE,
        {"destructive_update": 2, "ignore": 1},
        [0, 1],
    ),
    "no rollout: all at once": (
        [web(count=3), web(count=3, memory=200, Update=NO_DEPLOYMENT)],
        THREE,
        {"destructive_update": 3},
        [0, 1, 2],
    ),
    "a canary comes first": (
        [web(count=3), web(count=3, memory=200, Update={"Canary": 1})],
        THREE,
        {"canary": 1, "ignore": 3},
        [0],
    ),
    "a failure that is due": ([web()], [alloc(0, **LONG_FAILED)], {"place": 1, "stop": 1, "reschedule_now": 1}, [0]),
    "a failure that waits": (
        [web()],
        [alloc(0, client_status="failed", finish_time=NOW)],
        {"ignore": 1, "reschedule_later": 1},
        [],
    ),
    "batch work that is done": ([job("web", kind="batch")], [alloc(0, client_status="complete")], {"ignore": 1}, []),
    "a service that ended": ([web()], [alloc(0, client_status="complete")], {"place": 1}, [0]),
    "a system job's other node": ([SYSTEM], [alloc(0)], {"place": 1, "ignore": 1}, [0]),
    "a system job leaves a datacenter": (
        [SYSTEM, job("web", kind="system", Datacenters=["dc2"])],
        [alloc(0)],
        {"stop": 1},
        [],
    ),
    "a system job stays through an update": (
        [SYSTEM, job("web", kind="system", Constraints=[on_node("a")])],
        [alloc(0)],
        {"in_place_update": 1},
        [],
    ),
    "sysbatch work runs once on a node": (
        [job("web", kind="sysbatch")],
        [alloc(0, client_status="complete")],
        {"place": 1},
        [0],
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_changes(case):
    versions, allocations, counts, indexes = CASES[case]
    plan = planned(versions, allocations)
    assert plan.updates() == {"app": GroupUpdates(**counts)}
    assert [new.slot.number for new in plan.placements] == indexes


def test_the_highest_indexes_stop_first():
    assert [stop.allocation.index for stop in planned([web(count=1)], THREE).changes["app"].stops] == [1, 2]


def test_a_removed_group_stops():
    plan = planned([web(), job("web", group("api"))], [alloc(0)])
    assert plan.updates() == {"api": GroupUpdates(place=1), "app": GroupUpdates(stop=1)}


def test_a_replacement_may_use_the_room_of_the_old_allocation():
    plan = planned([web(memory=900), web(on_node("a"), memory=1000)], [alloc(0, memory=900)])
    assert [new.node.id for new in plan.placements] == ["a"]


def test_the_old_allocation_keeps_its_room_if_its_replacement_finds_none():
    old = alloc(0, memory=900)
    plan = planned([web(memory=900), web(memory=1001)], [old])
    assert plan.missing == 1
    assert plan.placer.snapshot.usage.on_node["a"] == (old.holding(),)


def test_the_failure_names_the_first_slot_that_is_left():
    plan = planned([web(count=5, memory=600)], [alloc(0, "down")])
    assert (plan.missing, plan.failures["app"].slot.number) == (3, 2)


@pytest.mark.parametrize(("sticky", "node_id"), [(True, "b"), (False, "a")])
def test_a_sticky_disk_keeps_its_node(sticky, node_id):
    plan = planned([web(), web(memory=200, EphemeralDisk={"Sticky": sticky})], [alloc(0, "b")])
    assert [new.node.id for new in plan.placements] == [node_id]


def test_a_rescheduled_allocation_avoids_the_node_where_it_failed():
    assert [new.node.id for new in planned([web()], [alloc(0, **LONG_FAILED)]).placements] == ["b"]


@pytest.mark.parametrize(
    ("function", "earlier", "delay"),
    [
        ("constant", [5, 5], 5),
        ("exponential", [], 5),
        ("exponential", [5, 10], 20),
        ("exponential", [20, 40], 60),
        ("fibonacci", [5], 5),
        ("fibonacci", [5, 5, 10], 15),
    ],
)
def test_the_delay_before_rescheduling(function, earlier, delay):
    failed = alloc(0, reschedule_tracker=RescheduleTracker([RescheduleEvent(delay=past) for past in earlier]))
    assert next_delay(failed, ReschedulePolicy(delay=5, max_delay=60, delay_function=function)) == delay
