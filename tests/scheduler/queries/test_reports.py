"""Five situations from Nomad's public issue tracker, in which operators could not tell what the scheduler had done."""

import json

from tests.support.builders import constraint, group, job, node


def test_a_job_sent_by_curl_with_a_parent_id_is_evaluated(lab):
    lab.add_nodes([node("n1")])
    pinned = job("probe", ParentID="probes", Constraints=[constraint("${attr.unique.hostname}", "=", "cage-7")])
    reply = lab.client.put("/v1/jobs", json.dumps({"job": pinned}), "application/x-www-form-urlencoded").json()
    assert lab.get(f"/v1/evaluation/{reply['EvalID']}")["JobID"] == "probe"

    lab.settle()
    evaluation = lab.get(f"/v1/evaluation/{reply['EvalID']}")
    assert evaluation["FailedTGAllocs"]["app"]["ConstraintFiltered"] == {"${attr.unique.hostname} = cage-7": 1}
    assert evaluation["BlockedEval"] == lab.placement("probe")["BlockedEval"] != ""

    lab.add_nodes([node("cage-7")])
    lab.settle()
    assert lab.where("probe") == ["cage-7"]


def test_a_complete_evaluation_does_not_pass_for_a_placed_job_and_both_faults_show(lab):
    lab.add_nodes([node("n1", dc="fra1")])
    wiki = job("wiki", group(Constraints=[constraint("${meta.tier}", ">", "2")]), Datacenters=["sin3"])
    evaluation = lab.run(wiki)
    assert evaluation["Status"] == "complete"

    placement = lab.placement("wiki")
    assert (placement["State"], placement["Groups"]["app"]["Missing"]) == ("blocked", 1)
    assert "sin3" in placement["Summary"] and "${meta.tier}" in placement["Summary"]
    explained = lab.get(f"/v1/evaluation/{evaluation['ID']}/explain")
    assert (explained["State"], explained["CurrentEval"]) == ("blocked", placement["BlockedEval"])
    [n1] = explained["Groups"]["app"]["Nodes"]
    assert [reason["Reason"] for reason in n1["Reasons"]] == ["datacenter", "${meta.tier} > 2"]


def test_nodes_that_are_tried_and_rejected_cost_no_quota(lab):
    full = [node(f"full-{number}", cpu=500, node_class="full") for number in range(4)]
    lab.add_nodes([*full, node("spare", cpu=1000)])
    lab.quota("team", CPU=3000)
    on_full = [constraint("${node.class}", "=", "full")]
    lab.run(job("base", group(count=4, cpu=500), Namespace="team", Constraints=on_full))

    extra = job("extra", group(count=3, cpu=290), Namespace="team")
    assert not any(lab.plan(extra)["FailedTGAllocs"] for _ in range(20))
    lab.run(extra)
    assert lab.placement("extra", "team")["State"] == "placed"
    [used] = lab.get("/v1/quota/usage/team")["Used"].values()
    assert used["RegionLimit"]["CPU"] == 2000 + 3 * 290

    lab.add_nodes([node("roomy")])
    refused = lab.plan(job("one-more", group(cpu=290), Namespace="team"))["FailedTGAllocs"]["app"]
    assert refused["QuotaExhausted"] == ["cpu exhausted (3160 needed > 3000 limit)"]


def test_a_queued_system_job_is_placed_when_room_frees(lab):
    lab.add_nodes([node("n1", cpu=1000), node("n2", cpu=1000)])
    lab.run(job("hog", group(count=2, cpu=1000)))
    lab.run(job("agent", kind="system"))
    assert lab.get("/v1/job/agent/summary")["Summary"]["app"]["Queued"] == 2

    lab.stop("hog")
    lab.settle()
    assert lab.where("agent") == ["n1", "n2"]
    assert lab.get("/v1/job/agent/summary")["Summary"]["app"]["Queued"] == 0
    assert not lab.evals("agent", "blocked")


def test_a_canceled_duplicate_leads_to_the_live_evaluation_and_accounts_for_every_node(lab):
    lab.add_nodes([node("shrunk", cpu=800), node("elsewhere", dc="dc2"), node("off"), node("bare", drivers=())])
    lab.set_node_status("off", "down")
    lab.run(job("metrics", group(cpu=1500), Datacenters=["dc1"]))
    lab.put("/v1/job/metrics/evaluate", {})
    lab.settle()

    [canceled], [live] = lab.evals("metrics", "canceled"), lab.evals("metrics", "blocked")
    explained = lab.get(f"/v1/evaluation/{canceled['ID']}/explain")
    assert explained["CurrentEval"] == live["ID"]
    assert "1500 MHz" in explained["Summary"]
    app = explained["Groups"]["app"]
    assert {one["Name"]: one["Reasons"][0]["Reason"] for one in app["Nodes"]} == {
        "off": "down",
        "elsewhere": "datacenter",
        "bare": "missing drivers",
        "shrunk": "cpu",
    }
    assert [step["Left"] for step in app["Funnel"]] == [3, 2, 1, 0]
