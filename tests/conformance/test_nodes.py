"""Nodes that go down, turn ineligible or drain."""

from tests.conformance.moves import alloc, drain, evaluate, on, set_eligibility, start, stopped, summary, triggers
from tests.support.builders import NO_DEPLOYMENT, SECOND, group, job, node, node_id
from tests.support.expect import LOST, MIGRATED, REJECTED, TAINTED, failure, has, only, refused, same


def read_node(cluster, name):
    return cluster.get(f"/v1/node/{node_id(name)}")


def test_node_down_loses_and_replaces(cluster):
    """An allocation on a node that goes down is lost, and replaced elsewhere under the same name."""
    cluster.add_nodes([node("n1")])
    cluster.run(job("web"))
    old = only(cluster.live("web"), "allocations")
    cluster.report([old], "running")
    cluster.add_nodes([node("n2")])
    cluster.set_node_status("n1", "down")
    cluster.eventually(lambda: cluster.where("web") == ["n2"], "a replacement on n2")
    new = alloc(cluster, cluster.live("web")[0])
    has(alloc(cluster, old), "the old allocation", ClientStatus="lost", DesiredStatus="stop", NextAllocation=new["ID"])
    has(new, "the replacement", Name=old["Name"], PreviousAllocation=old["ID"])
    has(
        cluster.get(f"/v1/evaluation/{new['EvalID']}"),
        "its evaluation",
        TriggeredBy="node-update",
        NodeID=node_id("n1"),
    )
    has(summary(cluster, "web"), "the summary", Lost=1, Running=0, Starting=1)


def test_ineligible_node_takes_no_new_work(cluster):
    """An ineligible node keeps its allocations and gets no new ones until it is eligible again."""
    cluster.add_nodes([node("n1")])
    cluster.run(job("old"))
    path = f"/v1/node/{node_id('n1')}"
    cluster.put(f"{path}/eligibility", {"Eligibility": "ineligible"})
    has(cluster.get(path), "the node", SchedulingEligibility="ineligible", Status="ready")
    has(failure(cluster.run(job("new"))), "the reason", NodesEvaluated=0)
    same(cluster.where("old"), ["n1"], "the earlier job")
    cluster.put(f"{path}/eligibility", {"Eligibility": "eligible"})
    cluster.eventually(lambda: cluster.where("new") == ["n1"], "the waiting job being placed")


def test_drain_migrates(cluster):
    """A drain moves a service to another node, and leaves the drained node ineligible when it ends."""
    cluster.add_nodes([node("n1")])
    start(cluster, job("web", group(Update=NO_DEPLOYMENT)))
    old, path = only(cluster.live("web"), "allocations"), f"/v1/node/{node_id('n1')}"
    cluster.add_nodes([node("n2")])
    cluster.put(f"{path}/drain", {"DrainSpec": {"Deadline": 3600 * SECOND}})
    has(cluster.get(path), "the draining node", Drain=True, SchedulingEligibility="ineligible")
    cluster.eventually(lambda: cluster.where("web") == ["n2"], "the migration")
    has(alloc(cluster, old), "the old allocation", DesiredStatus="stop", DesiredDescription="alloc is being migrated")
    assert "node-drain" in triggers(cluster, "web"), f"triggers: {triggers(cluster, 'web')}"
    cluster.report([old], "complete")
    cluster.eventually(lambda: not cluster.get(path)["Drain"], "the drain ending")
    has(cluster.get(path), "the drained node", DrainStrategy=None, SchedulingEligibility="ineligible")


def test_drain_is_paced_by_health_until_its_deadline(cluster):
    """One allocation moves per healthy replacement; a deadline moves the rest, and the system job last."""
    cluster.add_nodes([node("n1")])
    start(cluster, job("web", group(count=4, Update=NO_DEPLOYMENT)))
    start(cluster, job("agent", group(Update=NO_DEPLOYMENT), kind="system"))
    cluster.add_nodes([node("n2")])
    drain(cluster, "n1")
    cluster.eventually(lambda: cluster.where("web") == ["n1", "n1", "n1", "n2"], "the first migration")
    has(read_node(cluster, "n1")["LastDrain"], "the drain", Status="draining")
    request = {"Eligibility": "eligible"}
    refused(cluster, "PUT", f"/v1/node/{node_id('n1')}/eligibility", request, REJECTED, "while it is draining")
    cluster.report(on(cluster, "web", "n2"), "running", healthy=True)
    cluster.eventually(lambda: cluster.where("web") == ["n1", "n1", "n2", "n2"], "the second migration")
    cluster.put(f"/v1/node/{node_id('n1')}/drain", {"DrainSpec": None})
    has(read_node(cluster, "n1"), "the node", Drain=False, SchedulingEligibility="ineligible")
    has(read_node(cluster, "n1")["LastDrain"], "the drain", Status="canceled")
    same(cluster.where("agent"), ["n1", "n2"], "the system job's nodes")
    drain(cluster, "n1", seconds=1)
    cluster.eventually(
        lambda: cluster.where("web") == ["n2"] * 4 and cluster.where("agent") == ["n2"],
        "the deadline emptying the node",
    )
    same(stopped(cluster, "agent"), [TAINTED], "the system allocation")
    cluster.eventually(lambda: read_node(cluster, "n1")["LastDrain"]["Status"] == "complete", "the drain ending")


def test_forced_drain_with_nowhere_to_go(cluster):
    """The service is stopped all the same, and returns with the node. IgnoreSystemJobs spares the system job."""
    cluster.add_nodes([node("n1")])
    start(cluster, job("web", group(Update=NO_DEPLOYMENT)))
    start(cluster, job("agent", group(Update=NO_DEPLOYMENT), kind="system"))
    drain(cluster, "n1", seconds=-1, IgnoreSystemJobs=True)
    cluster.eventually(
        lambda: not read_node(cluster, "n1")["Drain"] and stopped(cluster, "web") == [MIGRATED], "the drain ending"
    )
    evaluate(cluster, "agent")
    same((cluster.where("web"), cluster.where("agent")), ([], ["n1"]), "nodes")
    has(summary(cluster, "web"), "the summary", Queued=1)
    cluster.put(f"/v1/node/{node_id('n1')}/drain", {"DrainSpec": None, "MarkEligible": True})
    cluster.eventually(lambda: cluster.where("web") == ["n1"], "the service returning")


def test_drain_waits_for_batch_work_before_stopping_system_jobs(cluster):
    cluster.add_nodes([node("n1")])
    start(cluster, job("work", kind="batch"))
    start(cluster, job("agent", group(Update=NO_DEPLOYMENT), kind="system"))
    cluster.add_nodes([node("spare", dc="dc2", drivers=("exec",))])
    drain(cluster, "n1")
    drain(cluster, "spare")
    cluster.eventually(lambda: not read_node(cluster, "spare")["Drain"], "the empty node's drain ending")
    same(
        (cluster.where("work"), cluster.where("agent"), read_node(cluster, "n1")["Drain"]),
        (["n1"], ["n1"], True),
        "the busy node",
    )
    cluster.report(cluster.live("work"), "complete")
    cluster.eventually(
        lambda: stopped(cluster, "agent") == [TAINTED] and not read_node(cluster, "n1")["Drain"], "the drain ending"
    )
    set_eligibility(cluster, "n1", "eligible")
    cluster.eventually(lambda: cluster.where("agent") == ["n1"], "the system job returning")


def test_lost_work_waits_for_a_node_and_a_purged_node_loses_it(cluster):
    cluster.add_nodes([node("n1")])
    start(cluster, job("web", group(Update=NO_DEPLOYMENT)))
    cluster.set_node_status("n1", "down")
    cluster.eventually(lambda: cluster.evals("web", "blocked"), "the job waiting")
    has(summary(cluster, "web"), "the summary", Lost=1, Queued=1)
    has(cluster.get("/v1/job/web"), "the job", Status="pending")
    cluster.set_node_status("n1", "ready")
    cluster.eventually(lambda: cluster.where("web") == ["n1"], "placement on the returned node")
    cluster.add_nodes([node("n2")])
    cluster.put(f"/v1/node/{node_id('n1')}/purge")
    cluster.eventually(lambda: cluster.where("web") == ["n2"], "placement on the remaining node")
    same(stopped(cluster, "web"), [LOST, LOST], "stopped allocations")
    same([n["Name"] for n in cluster.get("/v1/nodes")], ["n2"], "nodes")


def test_drain_moves_only_what_health_allows(cluster):
    """Migrate.MaxParallel move at once, and nothing moves early where no health was reported."""
    cluster.add_nodes([node("n1")])
    start(cluster, job("pairs", group(count=5, Update=NO_DEPLOYMENT, Migrate={"MaxParallel": 2})))
    cluster.run(job("silent", group(count=2, Update=NO_DEPLOYMENT)))
    cluster.report(cluster.live("silent"), "running")
    cluster.add_nodes([node("n2")])
    drain(cluster, "n1")
    for moved in (2, 4, 5):
        wanted = ["n1"] * (5 - moved) + ["n2"] * moved
        cluster.eventually(lambda wanted=wanted: cluster.where("pairs") == wanted, f"{moved} allocations having moved")
        cluster.report(on(cluster, "pairs", "n2"), "running", healthy=True)
    same(cluster.where("silent"), ["n1", "n1"], "nodes of the job without health reports")
