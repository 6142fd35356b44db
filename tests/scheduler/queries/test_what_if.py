"""What-ifs, headroom and the choice of a node: answers that write nothing."""

import pytest

from cluster.spec.change import Change
from scheduler import queries
from scheduler.queries import stuck
from tests.support.builders import constraint, group, job, node, node_id
from tests.support.clusters import ApiError


def what_if(lab, **change):
    before = lab.get("/v1/evaluations?namespace=*"), lab.get("/v1/allocations?namespace=*")
    answer = lab.put("/v1/what-if", change)
    assert (lab.get("/v1/evaluations?namespace=*"), lab.get("/v1/allocations?namespace=*")) == before
    return {one["ID"]: (one["MissingBefore"], one["MissingAfter"], one["Moved"]) for one in answer["Jobs"]}


@pytest.fixture
def full(lab):
    """Two nodes that hold two of web each, and a job that waits."""
    lab.add_nodes([node(name, memory=1000) for name in "ab"])
    lab.run(job("web", group(count=4, memory=500)))
    lab.run(job("next", group(count=2, memory=500)))
    return lab


def test_an_empty_change_affects_nothing(full):
    assert what_if(full) == {}


def test_a_new_node_goes_to_the_job_that_waits(full):
    assert what_if(full, Nodes=[node("c", memory=500)]) == {"next": (2, 1, 0)}


@pytest.mark.parametrize("loss", [{"RemoveNodes": [node_id("a")]}, {"Nodes": [{**node("a"), "Status": "down"}]}])
def test_a_lost_node_strands_its_work(full, loss):
    assert what_if(full, **loss) == {"web": (0, 2, 0)}


def test_the_job_that_waited_longer_gets_a_replacement_node(full):
    assert what_if(full, RemoveNodes=[node_id("a")], Nodes=[node("c", memory=1500)]) == {
        "next": (2, 0, 0),
        "web": (0, 1, 1),
    }


def test_a_smaller_version_of_a_job_makes_room_for_another(full):
    assert what_if(full, Job=job("web", group(count=2, memory=500))) == {"next": (2, 0, 0), "web": (0, 0, 0)}


def test_a_stopped_allocation_is_placed_again(full):
    assert what_if(full, StopAllocs=[full.live("web")[0]["ID"]]) == {"web": (0, 0, 1)}


def test_preemption_shows_its_victims(full):
    config = {"PreemptionConfig": {"ServiceSchedulerEnabled": True}}
    found = what_if(full, SchedulerConfig=config, Job=job("vip", group(memory=1000), Priority=90))
    assert found == {"vip": (0, 0, 0), "web": (0, 2, 0)}


def test_a_raised_quota_frees_its_jobs(lab):
    lab.add_nodes([node("a")])
    lab.quota("team", CPU=100)
    lab.run(job("web", group(count=3), Namespace="team"))
    raised = {"Name": "team", "Limits": [{"Region": "global", "RegionLimit": {"CPU": 200}}]}
    assert what_if(lab, Quotas=[raised]) == {"web": (2, 1, 0)}


@pytest.mark.parametrize(
    ("change", "status", "text"),
    [
        ({"RemoveNodes": ["absent"]}, 404, "node not found"),
        ({"StopAllocs": ["absent"]}, 404, "alloc not found"),
        ({"Nodes": [{"ID": "x"}]}, 400, "Name is missing"),
        ({"Job": job("web", Namespace="absent")}, 400, "nonexistent namespace"),
        ({"RemoveNode": ["a"]}, 400, "RemoveNode"),
        ([], 400, "JSON object"),
    ],
)
def test_a_bad_change_is_refused_by_name(lab, change, status, text):
    with pytest.raises(ApiError, match=text) as refusal:
        lab.put("/v1/what-if", change)
    assert refusal.value.status == status


def test_headroom_is_the_least_of_nodes_constraints_and_quota(lab):
    lab.add_nodes([node(name, memory=1000, meta={"zone": "z"}) for name in "ab"])
    lab.quota("team", MemoryMB=900)
    zoned = group("zoned", memory=10, Constraints=[constraint("${meta.zone}", "distinct_property", "3")])
    lab.run(job("web", group(count=0, memory=300), zoned))
    lab.run(job("web", group(count=0, memory=300), Namespace="team"))
    assert {name: one["More"] for name, one in lab.get("/v1/job/web/headroom").items()} == {"app": 6, "zoned": 2}
    assert lab.get("/v1/job/web/headroom?namespace=team")["app"]["Summary"] == (
        "3 more allocations of app would fit: the nodes have room for 6, but its quota does not."
    )


def test_a_placement_names_the_score_that_won(lab):
    lab.add_nodes([node("a"), node("b", meta={"disk": "ssd"})])
    lab.run(job("web", group(), Affinities=[{**constraint("${meta.disk}", "=", "ssd"), "Weight": 50}]))
    choice = lab.get(f"/v1/allocation/{lab.live('web')[0]['ID']}/explain")
    assert [one["Name"] for one in choice["Nodes"]] == ["b", "a"]
    assert choice["Summary"].endswith("for a: it meets more of the job's affinities.")


@pytest.mark.parametrize(("added", "missing"), [(node("a", memory=2000), 1), (node("c"), 2), (node("c", memory=50), 3)])
def test_a_blocked_system_job_is_counted_over_all_nodes(full, added, missing):
    full.run(job("agent", group(memory=100), kind="system"))
    assert what_if(full, Nodes=[added])["agent"] == (2, missing, 0)


def test_a_question_that_nobody_waits_for_is_dropped(full):
    with queries.while_wanted(lambda: False), pytest.raises(queries.Unwanted):
        queries.what_if(Change(remove_nodes=["a"]))


def test_the_fixes_of_all_causes_share_one_budget(lab, monkeypatch):
    lab.add_nodes([node("a", memory=1000)])
    for number in range(6):
        lab.run(job(f"j{number}", group(driver=f"driver-{number}")))
    whole = lab.get("/v1/stuck")
    assert (len(whole["Remedies"]), whole["Notes"]) == (6, [])

    monkeypatch.setattr(stuck, "STUCK_WORK", 300)
    part = lab.get("/v1/stuck")
    assert (len(part["Causes"]), len(part["Remedies"])) == (6, 1)
    assert part["Notes"][0].startswith("Fixes were sought for 1 of 6 causes.")


def test_a_fix_says_what_it_leaves_stranded(lab):
    lab.add_nodes([node(name, dc=name[0], meta={"rack": name[1]}, memory=1000) for name in ("a1", "a2", "b1", "b2")])
    for dc in "ab":
        lab.run(job(f"in-{dc}", group(count=2, memory=990), Datacenters=[dc]))
    [fix] = lab.put("/v1/what-if", {"Lose": [constraint("${meta.rack}", "=", "1")]})["Remedies"]
    assert (fix["Places"], fix["Leaves"]) == (1, 1) and fix["Cost"].startswith("Even so, 1 allocation of in-b would")


def test_what_ran_and_finds_no_node_is_stranded_though_as_many_were_missing_before(lab):
    lab.add_nodes([node(name, memory=1000) for name in "ab"])
    lab.run(job("web", group(count=2, memory=600)))
    lab.run(job("web", group(count=2, memory=2000, Update={"MaxParallel": 2})))
    [web] = lab.put("/v1/what-if", {"RemoveNodes": ["a"]})["Jobs"]
    assert (web["MissingBefore"], web["MissingAfter"], web["Stranded"], web["Stopped"]) == (2, 2, 1, 0)


def test_a_job_that_does_not_fit_a_new_node_loses_nothing(lab):
    lab.add_nodes([node("a", memory=1000)])
    lab.run(job("agent", group(memory=9000), kind="system"))
    answer = lab.put("/v1/what-if", {"Nodes": [node("b", memory=1000)]})
    assert (answer["Summary"], answer["Jobs"][0]["Stranded"]) == ("1 allocation of agent would wait for a node.", 0)


def test_a_job_that_asks_for_less_no_longer_waits(full):
    assert full.put("/v1/what-if", {"Job": job("next", group(count=0))})["Summary"].endswith(
        "next would no longer wait."
    )
