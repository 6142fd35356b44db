"""A remedy places what it promises, and is the least that does."""

import os
import random

import pytest
from django.db import transaction

from cluster import operations
from cluster.spec.change import admit_change
from tests.conformance.probes import random_node, wide_probe, widen_node
from tests.support.builders import NO_DEPLOYMENT, constraint, group, job, node

SEEDS = range(int(os.environ.get("EXAMPLES", "12")))


def missing(lab, spec):
    groups = lab.placement(spec["ID"], spec.get("Namespace", "default"))["Groups"]
    return {name: one["Missing"] for name, one in groups.items()}


def applied(lab, change):
    operations.apply_change(admit_change(change))
    lab.settle()


def crowded_cluster(lab, rng):
    """With a quota, a system job, and other jobs that run or wait."""
    nodes = [random_node(rng, f"n{i:02}", True) for i in range(12)]
    for number, host in enumerate(nodes):
        widen_node(rng, host, number)
    lab.add_nodes([*nodes, node("lab", pool="lab")])
    lab.quota("team", MemoryMB=rng.choice([3000, 20_000]), CPU=rng.choice([0, 6000]))
    lab.run(job("agent", group(cpu=50, memory=100, driver="raw_exec"), kind="system", Priority=rng.choice([30, 60])))
    for number in range(6):
        load = group(
            count=rng.choice([1, 4]),
            cpu=rng.choice([500, 1500]),
            memory=rng.choice([900, 3000, 20_000]),
            driver="raw_exec",
        )
        lab.run(
            job(f"load-{number}", load, Priority=rng.choice([20, 50, 70]), Namespace=rng.choice(["default", "team"]))
        )


@pytest.mark.parametrize("seed", SEEDS)
def test_each_remedy_places_what_it_promises(lab, seed):
    rng = random.Random(seed)
    crowded_cluster(lab, rng)
    spec = {**wide_probe(rng, ("service", "service", "batch", "system")), "Namespace": rng.choice(["default", "team"])}
    for app in spec["TaskGroups"]:
        app["Count"] = min(app["Count"], 20)
    lab.run(spec)
    before, groups = missing(lab, spec), lab.explain("probe", spec["Namespace"])["Groups"]
    assert {name: one["Missing"] for name, one in groups.items()} == {name: n for name, n in before.items() if n}
    for name, found in groups.items():
        assert found["Remedies"] or found["Notes"]
        for remedy in found["Remedies"]:
            with transaction.atomic():
                operations.open_cluster()  # a new epoch, since the rollback reuses indexes
                applied(lab, remedy["Change"])
                placed = before[name] - missing(lab, spec)[name]
                if found["MatchesNoNode"]:
                    placed = lab.placement("probe", spec["Namespace"])["Groups"][name]["Placed"]
                transaction.set_rollback(True)
            # A rollout that shrinks the running allocations goes on to free more than its first plan could use.
            assert placed >= remedy["Places"] if "Job" in remedy["Change"] else placed == remedy["Places"], remedy[
                "Text"
            ]


def offered(lab, spec):
    lab.run(spec)
    found = lab.explain(spec["ID"], spec.get("Namespace", "default"))["Groups"]["app"]["Remedies"]
    return {one["Text"]: one["Places"] for one in found}


def test_a_resource_is_lowered_by_the_least_for_one_more_and_for_all(lab):
    lab.add_nodes([node("a", memory=1700), node("b", memory=1500)])
    found = lab.put("/v1/explain", {"Job": job("web", group(count=4, memory=900))})["Groups"]["app"]["Remedies"]
    lowered = {one["Text"]: one["Places"] for one in found if "Job" in one["Change"]}
    assert lowered == {"Lower memory from 900 to 850 MB": 1, "Lower memory from 900 to 750 MB": 2}


def test_the_largest_task_gives_way_first(lab):
    lab.add_nodes([node("a", memory=1000)])
    app = group(memory=1000)
    app["Tasks"].append({**group(memory=200)["Tasks"][0], "Name": "logs"})
    assert "Lower memory from 1200 to 1000 MB (main at 800 MB)" in offered(lab, job("web", app))


def test_a_corrected_typo_ranks_above_a_dropped_constraint(lab):
    lab.add_nodes([node("a", node_class="large"), node("b", node_class="tiny")])
    found = list(offered(lab, job("web", group(), Constraints=[constraint("${node.class}", "=", "lrage")])))
    assert found[:2] == [
        "Correct lrage to large in the constraint on ${node.class}",
        "Drop the constraint ${node.class} = lrage",
    ]


def test_added_nodes_are_counted_by_packing_and_not_by_summing(lab):
    lab.add_nodes([node("a", memory=1000)])
    assert offered(lab, job("web", group(count=4, memory=600)))["Add 3 nodes like a"] == 3


def test_added_nodes_allow_for_system_jobs_and_for_jobs_ahead_in_the_queue(lab):
    lab.add_nodes([node("a", memory=1000)])
    lab.run(job("agent", group(memory=200), kind="system"))
    lab.run(job("ahead", group(count=3, memory=800)))
    assert offered(lab, job("web", group(count=2, memory=500)))["Add 4 nodes like a"] == 2


def test_the_roomiest_kind_of_node_is_copied(lab):
    lab.add_nodes([node("small", memory=1000), node("large", memory=4000)])
    assert offered(lab, job("web", group(count=13, memory=1000)))["Add 2 nodes like large"] == 8


def test_one_remedy_places_every_group(lab):
    lab.add_nodes([node("a", memory=1000)])
    wrong = group("db", Constraints=[constraint("${attr.kernel.name}", "=", "Linux")])
    lab.run(job("web", group(memory=1200, Update=NO_DEPLOYMENT), wrong))
    groups = lab.explain("web")["Groups"]
    [change] = [
        one["Change"]
        for one in groups["app"]["Remedies"]
        if one["Text"] in [other["Text"] for other in groups["db"]["Remedies"]] and "correct" in one["Text"]
    ]
    applied(lab, change)
    assert lab.placement("web")["State"] == "placed"


def test_it_says_so_where_nothing_was_found(lab):
    lab.add_nodes([node("a")])
    lab.run(job("web", group(resources={"Devices": [{"Name": "fpga"}]})))
    found = lab.explain("web")["Groups"]["app"]
    assert found["Remedies"] == [] and found["Notes"][0].startswith("No remedy was found")


def test_stuck_jobs_are_grouped_by_cause_with_the_change_that_frees_the_most(lab):
    lab.add_nodes([node("a", memory=1000)])
    lab.run(job("hog", group(memory=1000)))
    for name in "xyz":
        lab.run(job(name, group(memory=500)))
    lab.run(job("lost", group(), Datacenters=["mars"]))
    found = lab.get("/v1/stuck")
    assert [(one["Cause"], [each["ID"] for each in one["Jobs"]]) for one in found["Causes"]] == [
        ("Not enough memory", ["x", "y", "z"]),
        ("No node in datacenter mars", ["lost"]),
    ]
    best = found["Remedies"][0]
    assert (best["Text"], [one["ID"] for one in best["Frees"]]) == ("Add 2 nodes like a", ["x", "y", "z"])
    applied(lab, best["Change"])
    assert [one["JobID"] for one in lab.get("/v1/evaluations?status=blocked")] == ["lost"]


def test_a_job_pinned_to_an_absent_host_is_offered_a_node_of_that_name(lab):
    lab.add_nodes([node("a")])
    pinned = job("web", group(), Constraints=[constraint("${attr.unique.hostname}", "=", "blade1")])
    assert offered(lab, pinned)["Add 1 node like a, but with the name blade1"] == 1


def test_a_system_job_is_offered_a_larger_node_and_not_more_nodes(lab):
    lab.add_nodes([node("a", memory=1000)])
    lab.run(job("hog", group(memory=1000)))
    assert offered(lab, job("agent", group(memory=200), kind="system")) == {"Enlarge a to 1200 MB of memory": 1}


def test_an_enlarged_node_leaves_room_for_the_system_jobs(lab):
    lab.add_nodes([node("a", memory=1000)])
    lab.run(job("agent", group(memory=100), kind="system"))
    assert offered(lab, job("web", group(memory=3000)))["Add 1 node like a, but with 3100 MB of memory"] == 1


def test_a_launch_is_offered_edits_to_make_in_its_parent(lab):
    lab.add_nodes([node("a", memory=1000)])
    lab.submit(job("call", group(memory=1200), kind="batch", Periodic={"Spec": "0 3 1 1 *"}))
    child = lab.get(f"/v1/evaluation/{lab.put('/v1/job/call/periodic/force')['EvalID']}")["JobID"]
    lab.settle()
    remedy = lab.explain(child)["Groups"]["app"]["Remedies"][0]
    assert remedy["Text"] == "Lower memory from 1200 to 1000 MB" and "a launch of call" in remedy["Cost"]
