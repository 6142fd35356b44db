"""Behind many waiting jobs, or before a long rollout, the search still finds the least that helps."""

import pytest

from cluster import operations
from cluster.spec.change import admit_change
from scheduler.explain.remedies.drafts import DryRuns
from tests.support.builders import NO_DEPLOYMENT, constraint, group, job, node


@pytest.fixture
def nodes_tried(monkeypatch):
    """The number of new nodes in each dry run that has some."""
    numbers, simulated = [], DryRuns._simulated

    def counting(runs, draft):
        numbers.extend([len(draft.nodes)] if draft.adds_nodes else [])
        return simulated(runs, draft)

    monkeypatch.setattr(DryRuns, "_simulated", counting)
    return numbers


def wait(lab, names, namespace="default", **fields):
    for name in names:
        lab.submit(job(name, group(Update=NO_DEPLOYMENT, **fields), Namespace=namespace))
    lab.settle()


def full_node(lab):
    lab.add_nodes([node("a", memory=1000, meta={"rack": "r1"}), node("b", memory=1000, meta={"rack": "r2"})])
    wait(lab, ["filler"], count=2, memory=1000)


def test_nodes_are_counted_only_for_the_jobs_that_could_use_them(lab, nodes_tried):
    full_node(lab)
    for number in range(30):
        rack = [constraint("${meta.rack}", "=", f"r{1 + number % 2}")]
        wait(lab, [f"job{number}"], memory=900, Constraints=rack)
    [fix] = lab.get("/v1/stuck")["Remedies"]
    assert (fix["Text"], len(fix["Frees"]), nodes_tried) == ("Add 10 nodes like a", 10, [1, 10, 9])


def test_a_rollout_that_frees_no_usable_room_needs_a_node_for_each_step(lab, nodes_tried):
    lab.add_nodes([node("a", memory=1000)])
    lab.run(job("web", group(count=13, memory=10)))
    remedies = lab.put("/v1/explain", {"Job": job("web", group(count=13, memory=1500))})["Groups"]["app"]["Remedies"]
    assert "Add 13 nodes like a, but with 1500 MB of memory" in [remedy["Text"] for remedy in remedies]
    assert nodes_tried == [13]


def test_a_rollout_needs_no_nodes_for_what_fits_in_the_room_that_it_frees(lab):
    lab.add_nodes([node(name, memory=1000) for name in "abc"])
    lab.run(job("web", group(count=6, memory=500)))
    remedies = lab.put("/v1/explain", {"Job": job("web", group(count=6, memory=900))})["Groups"]["app"]["Remedies"]
    assert "Add 3 nodes like a" in [remedy["Text"] for remedy in remedies]


def test_the_last_in_a_queue_needs_a_node_for_each_job_ahead(lab, nodes_tried):
    full_node(lab)
    wait(lab, [f"job{number}" for number in range(23)], memory=900)
    remedies = lab.explain("job22")["Groups"]["app"]["Remedies"]
    assert "Add 23 nodes like a" in [remedy["Text"] for remedy in remedies]
    assert nodes_tried == [1, 4, 16, 64, 23, 22]


def test_no_nodes_are_counted_for_a_fix_that_an_edit_would_outrank(lab, nodes_tried):
    lab.add_nodes([node("a", memory=1000)])
    wait(lab, ["web"], memory=1100)
    assert lab.get("/v1/stuck")["Remedies"][0]["Text"] == "For web: lower memory from 1100 to 1000 MB"
    assert nodes_tried == []


def test_a_cause_is_fixed_for_a_job_that_no_quota_stops_too(lab):
    lab.add_nodes([node("a")])
    lab.quota("team", MemoryMB=100)
    for name, namespace in (("first", "team"), ("second", "default")):
        lab.run(job(name, group(memory=200), Namespace=namespace, Datacenters=["dc11"]))
    [fix] = lab.get("/v1/stuck")["Remedies"]
    assert fix["Text"] == "For second: correct datacenter dc11 to dc1"
    operations.apply_change(admit_change(fix["Change"]))
    lab.settle()
    assert lab.placement("second")["State"] == "placed"
