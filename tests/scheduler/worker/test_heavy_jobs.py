"""No job holds the write lock for long: its work is cut into evaluations, kept small, or given up on."""

import pytest
from msgspec.structs import replace

from cluster import models, operations
from cluster.spec.admission import admit
from scheduler.engine import effort, plan
from tests.support.builders import NO_DEPLOYMENT, constraint, group, job, node
from tests.support.clusters import ApiError

TEN_WRITES = 10 * effort.WORK_OF_A_WRITE + 0.01


@pytest.fixture
def cramped(lab, monkeypatch):
    """An evaluation may place, stop or update about ten allocations."""
    monkeypatch.setitem(plan.plan_job.__kwdefaults__, "most_work", TEN_WRITES)
    lab.add_nodes([node(f"n{number}", cpu=10_000) for number in range(4)])
    return lab


def writes_of(lab, change):
    """The number of allocations that each pass stores."""
    lab.put("/v1/jobs", {"Job": change})
    sizes = []
    while lab.scheduler.run_pass():
        sizes.append(models.Allocation.objects.filter(stamp=models.Ledger.read().index).count())
    return [size for size in sizes if size]


def test_a_large_job_is_placed_updated_and_stopped_in_parts(cramped):
    assert writes_of(cramped, job("web", group(count=30))) == [11, 11, 8]
    assert sorted(one["Name"] for one in cramped.live("web")) == sorted(f"web.app[{n}]" for n in range(30))
    assert writes_of(cramped, job("web", group(count=30), Priority=60)) == [10, 10, 10]
    deployment = cramped.get("/v1/job/web/deployment")
    assert (deployment["Status"], deployment["TaskGroups"]["app"]["HealthyAllocs"]) == ("successful", 30)
    assert writes_of(cramped, job("web", group(count=5), Priority=60)) == [10, 10, 10]
    assert (len(cramped.live("web")), cramped.placement("web")["State"]) == (5, "placed")
    cramped.check()


def test_between_its_parts_a_job_is_pending_and_another_job_gets_its_turn(cramped):
    first = cramped.submit(job("web", group(count=30)))
    cramped.submit(job("other"))
    cramped.scheduler.run_pass()
    assert cramped.placement("web")["State"] == "pending" and cramped.get(f"/v1/evaluation/{first}")["NextEval"]
    cramped.scheduler.run_pass()
    assert cramped.live("other") and len(cramped.live("web")) < 30


@pytest.mark.parametrize(
    ("spec", "placed", "state"),
    [
        (job("web", group(count=60, memory=1000)), 32, "blocked"),
        (job("web", group("big", memory=10**5), group(count=30)), 30, "blocked"),
        (job("web", *(group(f"g{number}") for number in range(8)), kind="system"), 32, "placed"),
    ],
    ids=["room runs out", "an earlier group fails", "on every node"],
)
def test_the_end_is_as_previewed(cramped, spec, placed, state):
    preview = cramped.put("/v1/explain?remedies=false", {"Job": spec})
    cramped.run(spec)
    assert (preview["Jobs"][0]["Placed"], preview["State"]) == (placed, state)
    assert (len(cramped.live("web")), cramped.placement("web")["State"]) == (placed, state)
    cramped.check()


def test_a_job_past_the_budget_fails_visibly_and_can_be_purged(lab, monkeypatch):
    monkeypatch.setattr(effort, "MOST_WORK", 5)
    lab.add_nodes([node("a")])
    heavy = job("heavy", Constraints=[constraint(f"${{meta.k{number}}}", "!=", "x") for number in range(200)])
    preview = lab.put("/v1/explain", {"Job": heavy})
    assert preview["State"] != "placed" and "more work than one evaluation may take" in " ".join(preview["Warnings"])
    with pytest.raises(ApiError, match="more work than one evaluation may take"):
        lab.plan(heavy)

    evaluation = lab.submit(heavy)
    lab.run(job("light"))
    assert lab.get(f"/v1/evaluation/{evaluation}")["Status"] == "failed" and lab.live("light")
    assert "more work than one evaluation may take" in lab.explain("heavy")["Summary"]
    lab.call("DELETE", "/v1/job/heavy?purge=true")
    lab.settle()
    assert [one["ID"] for one in lab.get("/v1/jobs")] == ["light"]


def test_canaries_have_a_limit(lab):
    with pytest.raises(ApiError, match="50001 canaries; the limit is 50000"):
        lab.submit(job("web", group(Update={"Canary": 50_001})))


def test_a_job_that_was_stored_with_any_number_of_canaries_is_planned(lab):
    lab.add_nodes([node("a", memory=1000)])
    lab.run(job("web"))
    spec = admit(job("web", group(memory=400, Update={"Canary": 1}))).job
    [app] = spec.task_groups
    operations.register_job(replace(spec, task_groups=[replace(app, update=replace(app.update, canary=2**31))]))
    lab.settle()
    assert (len(lab.live("web")), lab.placement("web")["State"]) == (3, "blocked")


def test_the_row_of_an_allocation_with_many_tasks_is_small_and_the_api_gives_each(lab):
    lab.add_nodes([node("a", memory=20_000)])
    tasks = [{"Name": f"t{n}", "Driver": "docker", "Resources": {"CPU": 1, "MemoryMB": 10 + n}} for n in range(100)]
    tasks[0]["Lifecycle"], tasks[1]["Resources"] = {"Hook": "prestart"}, {"Cores": 1, "MemoryMB": 11}
    lab.run(job("web", group(Tasks=tasks, Update=NO_DEPLOYMENT)))
    [stub] = lab.get("/v1/job/web/allocations?resources=true")
    whole = lab.get(f"/v1/allocation/{stub['ID']}")
    given = whole["AllocatedResources"]["Tasks"]
    assert {name: task["Memory"]["MemoryMB"] for name, task in given.items()} == {f"t{n}": 10 + n for n in range(100)}
    assert (given["t1"]["Cpu"]["ReservedCores"], stub["AllocatedResources"]) == ([0], whole["AllocatedResources"])
    row = models.Allocation.objects.get()
    assert row.spec.holding().footprint.memory_mb == whole["Resources"]["MemoryMB"] == sum(range(11, 110))
    assert len(row.document) < 3000
