"""Evicting work of lower priority."""

import math

import pytest

from tests.conformance.moves import alloc, configure, scores, stopped
from tests.support.builders import group, job, node
from tests.support.expect import failure, has, only, same

GPU = {"Devices": [{"Name": "gpu", "Count": 1}]}


def victims(cluster, spec):
    plan = cluster.plan(spec)
    names = sorted(a["JobID"] for a in plan["Annotations"].get("PreemptedAllocs") or [])
    has(plan["Annotations"]["DesiredTGUpdates"]["app"], "the plan", Preemptions=len(names))
    return None if plan.get("FailedTGAllocs") else names


def test_preemption_evicts_and_requeues_victim(cluster):
    """Once enabled, a service evicts work 10 or more priority points lower, whose job is then evaluated again."""
    cluster.add_nodes([node("n1", cpu=1000)])
    cluster.run(job("low", group(cpu=800), Priority=50))
    victim = only(cluster.live("low"), "allocations")
    failure(cluster.plan(job("high", group(cpu=800), Priority=100)))  # services don't preempt by default
    configure(cluster, PreemptionConfig={"SystemSchedulerEnabled": True, "ServiceSchedulerEnabled": True})
    failure(cluster.plan(job("high", group(cpu=800), Priority=59)))
    cluster.run(job("high", group(cpu=800), Priority=60))
    winner = alloc(cluster, only(cluster.live("high"), "allocations of the higher job"))
    has(winner, "the winner", PreemptedAllocations=[victim["ID"]])
    has(alloc(cluster, victim), "the victim", DesiredStatus="evict", PreemptedByAllocation=winner["ID"])
    blocked = cluster.eventually(lambda: cluster.evals("low", "blocked"), "the victim's job waiting")[0]
    has(cluster.get(f"/v1/evaluation/{blocked['PreviousEval']}"), "the victim's evaluation", TriggeredBy="preemption")
    cluster.add_nodes([node("n2")])
    cluster.eventually(lambda: cluster.where("low") == ["n2"], "the victim's job being placed again")


def test_choice_of_victims(cluster):
    """Lowest priority first, then the closest in size. If the job still can't fit, nobody is evicted."""
    cluster.add_nodes([node("n1", cpu=1000, gpus=1)])
    configure(cluster, PreemptionConfig={"SystemSchedulerEnabled": True, "ServiceSchedulerEnabled": True})
    cluster.run(job("lowest", group(cpu=100), Priority=10))
    cluster.run(job("small", group(cpu=200), Priority=20))
    cluster.run(job("big", group(cpu=400), Priority=20))
    cluster.run(job("port", group(cpu=100, port=80), Priority=30))
    cluster.run(job("gpu", group(cpu=100, resources=GPU), Priority=31))
    by_cpu = {
        100: [],
        200: ["lowest"],
        300: ["lowest", "small"],
        500: ["big", "lowest"],
        800: ["big", "lowest", "small"],
        900: ["big", "lowest", "port", "small"],
        1001: None,
    }
    for cpu, wanted in by_cpu.items():
        same(victims(cluster, job("high", group(cpu=cpu))), wanted, f"victims for {cpu} MHz")
    same(
        victims(cluster, job("high", group(count=2, cpu=300))), ["big", "lowest", "small"], "victims of two allocations"
    )
    same(victims(cluster, job("high", group(port=80))), ["port"], "victims for a port")
    same(victims(cluster, job("high", group(port=80), Priority=39)), None, "victims for a port held 9 points lower")
    same(victims(cluster, job("high", group(resources=GPU))), ["gpu"], "victims for a device")
    for kind, wanted in (("system", ["big", "lowest"]), ("sysbatch", None), ("batch", None)):
        same(victims(cluster, job("high", group(cpu=500), kind=kind)), wanted, f"victims of a {kind} job")


def test_free_room_is_preferred_and_cores_are_never_taken(cluster):
    cluster.add_nodes([node("full", cpu=1000, cores=1)])
    configure(cluster, PreemptionConfig={"ServiceSchedulerEnabled": True})
    cluster.run(job("low", group(cpu=0, resources={"Cores": 1}), Priority=10))
    same(victims(cluster, job("high", group(cpu=0, resources={"Cores": 1}))), None, "victims for a core")
    cluster.add_nodes([node("free", cpu=100_000, memory=100_000)])
    same(victims(cluster, job("high", group(cpu=1000))), [], "victims while another node has room")


def test_system_job_preempts_by_default_and_batch_victim_reruns(cluster):
    cluster.add_nodes([node("n1", cpu=1000)])
    cluster.run(job("work", group(cpu=800), kind="batch", Priority=20))
    cluster.run(job("agent", group(cpu=800), kind="system"))
    winner = only(cluster.live("agent"), "allocations")
    same(stopped(cluster, "work"), [f"Preempted by alloc ID {winner['ID']}"], "the victim")
    cluster.eventually(lambda: cluster.evals("work", "blocked"), "the victim's job waiting")
    cluster.report(cluster.allocs("work"), "complete")
    cluster.add_nodes([node("n2", cpu=2000)])
    cluster.eventually(lambda: cluster.where("work") == ["n2"], "the evicted work being rerun")


def test_closest_victims_go_together_and_are_scored(cluster):
    """Migrate.MaxParallel does not protect a group's second allocation. Victims still count for bin-packing."""
    cluster.add_nodes([node("n1", cpu=900, memory=900)])
    configure(cluster, PreemptionConfig={"ServiceSchedulerEnabled": True})
    cluster.run(job("close", group(count=2, cpu=300, memory=300, Migrate={"MaxParallel": 1}), Priority=20))
    cluster.run(job("far", group(cpu=300, memory=300, disk=5000), Priority=20))
    large = job("high", group(cpu=600, memory=600, disk=600))
    for spec in (job("high", group(count=2, cpu=300, memory=300)), large):
        same(victims(cluster, spec), ["close", "close"], "victims")
    cluster.run(large)
    got = scores(cluster, only(cluster.live("high"), "allocations"))
    assert got["binpack"] == 1
    assert got["preemption"] == pytest.approx(1 / (1 + math.exp(0.0048 * (20 + 40 / 20 - 2048))))


def test_the_nearest_in_size_are_evicted_whatever_their_max_parallel(cluster):
    cluster.add_nodes([node("n1", cpu=1000)])
    configure(cluster, PreemptionConfig={"ServiceSchedulerEnabled": True})
    cluster.run(job("alike", group(count=2, cpu=300), Priority=10))
    cluster.run(job("larger", group(cpu=400), Priority=10))
    same(victims(cluster, job("high", group(count=2, cpu=300))), ["alike", "alike"], "victims")
