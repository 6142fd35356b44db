"""Placement status, explanations and what-if. Nomad lacks them, so expected values are derived here."""

import pytest

from tests.support.builders import constraint, group, job, node, node_id, on_node
from tests.support.clusters import AGAINST

pytestmark = pytest.mark.skipif(AGAINST == "nomad", reason="open-source Nomad lacks this")


def reasons(explanation):
    """Node name -> reason -> its details, for the group `app`."""
    return {n["Name"]: {r["Reason"]: r for r in n["Reasons"]} for n in explanation["Groups"]["app"]["Nodes"]}


def test_placement_status_answers_in_one_call(cluster):
    """An evaluation is `complete` even when it failed to place; the placement status says so plainly."""
    cluster.add_nodes([node("a", memory=1024)])
    evaluation = cluster.run(job("web", group(count=2, memory=1000)))
    status = cluster.get("/v1/job/web/placement")
    assert (evaluation["Status"], status["State"]) == ("complete", "blocked")
    assert status["BlockedEval"] == evaluation["BlockedEval"] and "memory" in status["Summary"]
    assert [status["Groups"]["app"][key] for key in ("Desired", "Placed", "Missing")] == [2, 1, 1]
    cluster.add_nodes([node("b")])
    cluster.eventually(lambda: cluster.get("/v1/job/web/placement")["State"] == "placed", "the job being placed")


def test_every_reason_of_every_node_is_recorded(cluster):
    """A wrong datacenter doesn't hide the constraint behind it, and the record outlives later changes."""
    cluster.add_nodes([node("a", meta={"size": "2"}), node("b", meta={"size": "10"}, memory=100)])
    spec = job("docs", group(Constraints=[constraint("${meta.size}", ">", "3")]), Datacenters=["hz1"])
    evaluation = cluster.run(spec)
    cluster.add_nodes([node("b", meta={"size": "10"}, memory=8192)])
    cluster.settle()
    explanation = cluster.get(f"/v1/evaluation/{evaluation['ID']}/explain")
    found = reasons(explanation)
    assert set(found["a"]) == {"datacenter", "${meta.size} > 3"} and set(found["b"]) == {"datacenter", "memory"}, found
    assert (found["b"]["memory"]["Needed"], found["b"]["memory"]["Have"]) == (128, 100)
    assert sum(step["Removed"] for step in explanation["Groups"]["app"]["Funnel"]) == 2
    assert "hz1" in explanation["Summary"]


def test_canceled_evaluation_leads_to_the_cause(cluster):
    """A canceled duplicate names the live blocked evaluation and still gives the reason."""
    cluster.add_nodes([node("a")])
    cluster.run(job("holder", group(port=1433)))
    cluster.run(job("web", group(port=1433)))
    cluster.run(job("web", group(port=1433, count=2)))
    canceled = cluster.eventually(
        lambda: cluster.evals("web", "canceled"), "the older blocked evaluation being canceled"
    )[0]
    explanation = cluster.get(f"/v1/evaluation/{canceled['ID']}/explain")
    assert [explanation["CurrentEval"]] == [e["ID"] for e in cluster.evals("web", "blocked")]
    assert "holder" in reasons(explanation)["a"]["network: reserved port collision http=1433"]["Text"]


def test_remedy_lowers_memory_by_the_least(cluster):
    """With 1500 MB free at best, one remedy asks for exactly that, and registering it places the job."""
    cluster.add_nodes([node("a", memory=1500), node("b", memory=900)])
    cluster.run(job("web", group(memory=2048)))
    remedies = cluster.get("/v1/job/web/explain")["Groups"]["app"]["Remedies"]
    edits = [r["Change"]["Job"] for r in remedies if r["Change"].get("Job")]
    lowered = [j for j in edits if j["TaskGroups"][0]["Tasks"][0]["Resources"]["MemoryMB"] == 1500]
    assert lowered and any(r["Change"].get("Nodes") for r in remedies), remedies
    cluster.run(lowered[0])
    assert cluster.where("web") == ["a"]


def test_remedy_combines_two_edits(cluster):
    """Where no single edit is enough, a remedy makes both."""
    cluster.add_nodes([node("a", dc="fsn1")])
    spec = job("web", Datacenters=["fns1"], Constraints=[constraint("${attr.kernel.name}", "=", "Linux")])
    remedies = cluster.put("/v1/explain", {"Job": spec})["Groups"]["app"]["Remedies"]
    assert not cluster.get("/v1/jobs"), "explaining must register nothing"
    cluster.run(next(r["Change"]["Job"] for r in remedies if [k for k, v in r["Change"].items() if v] == ["Job"]))
    assert cluster.where("web") == ["a"]


def test_remedy_frees_fragmented_memory(cluster):
    """The cluster has room in total but not on one node: a remedy names the one allocation to move."""
    cluster.add_nodes([node("a", memory=4000), node("b", memory=4000)])
    cluster.run(job("pinned", group(memory=2000, Constraints=[on_node("a")])))
    cluster.put(f"/v1/node/{node_id('a')}/eligibility", {"Eligibility": "ineligible"})
    cluster.run(job("movable", group(memory=2000)))
    cluster.put(f"/v1/node/{node_id('a')}/eligibility", {"Eligibility": "eligible"})
    cluster.run(job("web", group(memory=3000)))
    remedies = cluster.get("/v1/job/web/explain")["Groups"]["app"]["Remedies"]
    assert [cluster.live("movable")[0]["ID"]] in [r["Change"].get("StopAllocs") for r in remedies], remedies


def test_what_if_a_node_is_lost(cluster):
    """Removing a node on paper shows what would be left unplaced, and changes nothing."""
    cluster.add_nodes([node("a", memory=2048), node("b", memory=2048)])
    cluster.run(job("web", group(count=3, memory=1024)))
    before = cluster.evals("web"), cluster.where("web")
    [web] = cluster.put("/v1/what-if", {"RemoveNodes": [node_id("a")]})["Jobs"]
    assert (web["ID"], web["MissingBefore"], web["MissingAfter"]) == ("web", 0, 1)
    assert (cluster.evals("web"), cluster.where("web")) == before
