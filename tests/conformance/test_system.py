"""System and sysbatch jobs run once on each node."""

from tests.conformance.moves import (
    act,
    alloc,
    deployment,
    evaluate,
    of_version,
    on,
    set_eligibility,
    start,
    stopped,
    summary,
    triggers,
    versions,
)
from tests.support.builders import NO_DEPLOYMENT, constraint, group, job, node, on_node
from tests.support.expect import LOST, NOT_NEEDED, UPDATED, failure, has, only, same


def test_system_job_covers_matching_nodes(cluster):
    """A system job runs once on each matching node, later ones too; filtered nodes are no failure."""
    cluster.add_nodes([node("n1"), node("n2"), node("win", attrs={"kernel.name": "windows"})])
    result = cluster.run(job("agent", kind="system", Constraints=[constraint("${attr.kernel.name}", "=", "linux")]))
    same(cluster.where("agent"), ["n1", "n2"], "nodes")
    same({a["Name"] for a in cluster.live("agent")}, {"agent.app[0]"}, "names")
    has(result, "the evaluation", QueuedAllocations={"app": 0})
    same(cluster.evals("agent", "blocked"), [], "blocked evaluations")
    cluster.add_nodes([node("n3")])
    cluster.eventually(lambda: cluster.where("agent") == ["n1", "n2", "n3"], "placement on the new node")
    assert "node-update" in triggers(cluster, "agent"), f"triggers: {triggers(cluster, 'agent')}"


def test_sysbatch_runs_once_per_node(cluster):
    """A sysbatch job runs on every node and is not rerun where it has completed."""
    cluster.add_nodes([node("n1"), node("n2")])
    cluster.run(job("patch", kind="sysbatch"))
    same(cluster.where("patch"), ["n1", "n2"], "nodes")
    cluster.report(cluster.live("patch"), "complete")
    cluster.put("/v1/job/patch/evaluate", {"JobID": "patch"})
    cluster.settle()
    same([a["ClientStatus"] for a in cluster.allocs("patch")], ["complete", "complete"], "allocations")
    has(cluster.get("/v1/job/patch"), "the job", Status="dead")


def test_system_allocations_that_end(cluster):
    """A failed one waits for the next evaluation; a lost one returns with its node."""
    cluster.add_nodes([node("n1")])
    start(cluster, job("agent", group(Update=NO_DEPLOYMENT), kind="system"))
    failed = only(cluster.live("agent"), "allocations")
    cluster.report([failed], "failed")
    cluster.settle()
    same((cluster.live("agent"), triggers(cluster, "agent")), ([], {"job-register"}), "after the failure")
    evaluate(cluster, "agent")
    has(alloc(cluster, only(cluster.live("agent"), "allocations")), "the replacement", PreviousAllocation=failed["ID"])
    cluster.set_node_status("n1", "down")
    cluster.eventually(lambda: stopped(cluster, "agent") == [LOST], "the allocation being lost")
    has(summary(cluster, "agent"), "the summary", Failed=1, Lost=1, Queued=0)
    has(cluster.get("/v1/job/agent"), "the job", Status="running")
    cluster.set_node_status("n1", "ready")
    cluster.eventually(lambda: cluster.where("agent") == ["n1"], "placement on the returned node")
    cluster.stop("agent")
    has(cluster.get("/v1/job/agent"), "the stopped job", Status="dead")


def test_new_system_version_leaves_nodes_it_cannot_use(cluster):
    cluster.add_nodes([node("kept"), node("ruled-out"), node("far", dc="dc2"), node("closed")])
    start(cluster, job("agent", group(Update=NO_DEPLOYMENT), kind="system"))
    set_eligibility(cluster, "closed", "ineligible")
    evaluate(cluster, "agent")
    same(stopped(cluster, "agent"), [], "stopped allocations before the new version")
    kept = only(on(cluster, "agent", "kept"), "allocations")
    app = group(Update=NO_DEPLOYMENT, Constraints=[constraint("${node.unique.name}", "!=", "ruled-out")])
    assert not cluster.run(job("agent", app, kind="system", Datacenters=["dc1"])).get("FailedTGAllocs")
    has(only(cluster.live("agent"), "live allocations"), "the one updated in place", ID=kept["ID"], JobVersion=1)
    why = {a["NodeName"]: a["DesiredDescription"] for a in cluster.allocs("agent") if a["DesiredStatus"] == "stop"}
    same(why, {"ruled-out": UPDATED, "far": NOT_NEEDED, "closed": NOT_NEEDED}, "stopped allocations")


def test_full_nodes_are_queued_and_filtered_ones_are_not(cluster):
    cluster.add_nodes([node("n1", memory=100), node("n2", memory=100), node("n3"), node("n4", drivers=("exec",))])
    for kind in ("system", "sysbatch"):
        result = cluster.run(job(kind, kind=kind))
        has(result, kind, QueuedAllocations={"app": 2})
        has(failure(result), kind, CoalescedFailures=1, NodesAvailable={"dc1": 4})
        same(cluster.where(kind), ["n3"], kind)
        only(cluster.evals(kind, "blocked"), "blocked evaluations")
    nowhere = cluster.run(job("nowhere", kind="system", Constraints=[on_node("n5")]))
    has(failure(nowhere), "all filtered", NodesFiltered=4, ConstraintFiltered={"${node.unique.name} = n5": 4})
    same((summary(cluster, "nowhere")["Queued"], cluster.evals("nowhere", "blocked")), (0, []), "what waits")
    assert not cluster.run(job("abroad", kind="system", Datacenters=["dc9"])).get("FailedTGAllocs")
    per_dc = [constraint("${node.datacenter}", "distinct_property")]
    cluster.run(job("single", group(memory=10), kind="system", Constraints=per_dc))
    has(summary(cluster, "single"), "with distinct_property", Starting=1, Queued=0)


def test_system_update_rolls_node_by_node(cluster):
    cluster.add_nodes([node("n1"), node("n2")])
    start(cluster, job("agent", kind="system"))
    cluster.eventually(
        lambda: deployment(cluster, "agent")["Status"] == "successful", "the first deployment succeeding"
    )
    cluster.run(job("agent", group(memory=200), kind="system"))
    same(versions(cluster, "agent"), [0, 1], "versions after the first step")
    has(deployment(cluster, "agent")["TaskGroups"]["app"], "the deployment", DesiredTotal=2, PlacedAllocs=1)
    cluster.report(of_version(cluster, "agent", 1), "running", healthy=True)
    cluster.eventually(lambda: versions(cluster, "agent") == [1, 1], "the second step")
    cluster.report(cluster.live("agent"), "running", healthy=True)
    cluster.eventually(lambda: deployment(cluster, "agent")["Status"] == "successful", "the update succeeding")
    same(cluster.where("agent"), ["n1", "n2"], "nodes")


def test_system_canaries_are_a_share_of_the_nodes(cluster):
    """Half of three nodes rounds up to two, where canaries replace the old version."""
    cluster.add_nodes([node("n1"), node("n2"), node("n3")])
    start(cluster, job("agent", group(Update=NO_DEPLOYMENT), kind="system"))
    cluster.run(job("agent", group(memory=200, Update={"Canary": 50, "MaxParallel": 3}), kind="system"))
    has(deployment(cluster, "agent")["TaskGroups"]["app"], "the deployment", DesiredCanaries=2, DesiredTotal=3)
    cluster.report(of_version(cluster, "agent", 1), "running", healthy=True)
    evaluate(cluster, "agent")
    same(versions(cluster, "agent"), [0, 1, 1], "versions before promotion")
    act(cluster, "agent", "promote", All=True)
    cluster.eventually(lambda: versions(cluster, "agent") == [1, 1, 1], "the last node being updated")


def test_sysbatch_reruns_only_for_a_destructive_version(cluster):
    cluster.add_nodes([node("n1"), node("n2")])
    cluster.run(job("patch", kind="sysbatch"))
    cluster.report(on(cluster, "patch", "n1"), "complete")
    cluster.report(on(cluster, "patch", "n2"), "failed")
    cluster.run(job("patch", kind="sysbatch", Priority=55))
    same(cluster.where("patch"), [], "nodes after a new priority")
    cluster.add_nodes([node("n3")])
    cluster.settle()
    same(cluster.where("patch"), [], "nodes after one joined")
    evaluate(cluster, "patch")
    same(cluster.where("patch"), ["n3"], "nodes after an evaluation")
    cluster.run(job("patch", group(memory=200), kind="sysbatch"))
    same((cluster.where("patch"), versions(cluster, "patch")), (["n1", "n2", "n3"], [2, 2, 2]), "after new resources")
