"""Work that doesn't fit waits in a blocked evaluation, and is placed when room appears."""

from tests.conformance.moves import ids, summary
from tests.support.builders import constraint, group, job, node, node_id
from tests.support.expect import failure, has, only, same


def test_job_with_parent_id_is_evaluated(cluster):
    """A job sent under a lower-case "job" key, with ParentID and other server fields set, is scheduled as usual."""
    cluster.add_nodes([node("n1")])
    pinned = constraint("${attr.unique.hostname}", "=", "blade1")
    spec = job("web", group(Constraints=[pinned]), ParentID=node_id("parent"), Status="pending", CreateIndex=38)
    evaluation = cluster.put("/v1/jobs", {"job": spec})["EvalID"]
    cluster.settle()
    result = cluster.get(f"/v1/evaluation/{evaluation}")
    has(result, "the evaluation", Status="complete", TriggeredBy="job-register", JobID="web")
    has(failure(result), "the reason", ConstraintFiltered={"${attr.unique.hostname} = blade1": 1})
    has(cluster.get("/v1/job/web"), "the stored job", ParentID="", Status="pending")
    cluster.add_nodes([node("blade1")])
    cluster.eventually(lambda: cluster.where("web") == ["blade1"], "placement on the matching node")


def test_failed_placement_links_to_blocked_eval(cluster):
    """An evaluation that places nothing is complete, and is linked both ways with a blocked one."""
    cluster.add_nodes([node("n1")])
    first = cluster.run(job("docs", Datacenters=["hz1"]))
    has(first, "the first evaluation", Status="complete", QueuedAllocations={"app": 1})
    has(failure(first), "the reason", NodesEvaluated=0, NodesFiltered=0, NodesExhausted=0)
    blocked = only(cluster.evals("docs", "blocked"), "blocked evaluations")
    has(blocked, "the links", ID=first.get("BlockedEval"), PreviousEval=first["ID"], TriggeredBy="queued-allocs")
    has(blocked, "the blocked evaluation", StatusDescription="created to place remaining allocations")
    for one, other in ((first, blocked), (blocked, first)):
        same(
            ids(cluster.get(f"/v1/evaluation/{one['ID']}?related=true")["RelatedEvals"]), [other["ID"]], "RelatedEvals"
        )
    has(cluster.get("/v1/job/docs"), "the job", Status="pending")
    has(summary(cluster, "docs"), "the summary", Queued=1, Starting=0)


def test_system_job_is_placed_when_capacity_frees(cluster):
    """A system job queued on a full node is placed there once the other work has ended."""
    cluster.add_nodes([node("n1", cpu=1000)])
    cluster.run(job("hog", group(cpu=1000)))
    result = cluster.run(job("agent", group(cpu=500), kind="system"))
    has(failure(result), "the reason", DimensionExhausted={"cpu": 1})
    has(summary(cluster, "agent"), "the summary", Queued=1)
    has(only(cluster.evals("agent", "blocked"), "blocked evaluations"), "the blocked evaluation", NodeID=node_id("n1"))
    cluster.stop("hog")
    cluster.report(cluster.allocs("hog"), "complete")
    cluster.eventually(lambda: cluster.where("agent") == ["n1"], "the system job being placed")
    cluster.eventually(lambda: summary(cluster, "agent")["Queued"] == 0, "Queued returning to 0")


def test_duplicate_blocked_eval_is_canceled(cluster):
    """A job keeps one blocked evaluation: the newer one stays and the older one is canceled."""
    cluster.add_nodes([node("n1", memory=1000)])
    older = cluster.run(job("logs", group(memory=2000)))["BlockedEval"]
    newer = cluster.run(job("logs", group(memory=3000)))["BlockedEval"]
    cluster.eventually(
        lambda: ids(cluster.evals("logs", "blocked")) == [newer], "only the newer evaluation being blocked"
    )
    description = 'existing blocked evaluation exists for job "logs"'
    has(cluster.get(f"/v1/evaluation/{older}"), "the older one", Status="canceled", StatusDescription=description)
    has(failure(cluster.get(f"/v1/evaluation/{newer}")), "the newer one's reason", DimensionExhausted={"memory": 1})


def test_unblock_when_node_is_added(cluster):
    """What fits is placed at once; the blocked evaluation itself places the rest on a new node."""
    cluster.add_nodes([node("n1", memory=1000)])
    result = cluster.run(job("web", group(count=5, memory=500)))
    same(cluster.where("web"), ["n1", "n1"], "nodes")
    has(result, "the evaluation", QueuedAllocations={"app": 3})
    has(failure(result), "the reason", CoalescedFailures=2, DimensionExhausted={"memory": 1})
    cluster.add_nodes([node("n2", memory=2000)])
    path = f"/v1/evaluation/{result['BlockedEval']}"
    cluster.eventually(lambda: cluster.get(path)["Status"] == "complete", "the blocked evaluation completing")
    same([a["NodeName"] for a in cluster.get(f"{path}/allocations")], ["n2"] * 3, "what it placed")
    has(summary(cluster, "web"), "the summary", Queued=0, Starting=5)


def test_unblock_when_job_is_stopped(cluster):
    """A stopped job holds its resources until its node reports the end; then the waiting job is placed."""
    cluster.add_nodes([node("n1", cpu=1000)])
    cluster.run(job("old", group(cpu=800)))
    cluster.report(cluster.live("old"), "running")
    failure(cluster.run(job("new", group(cpu=800))))
    cluster.stop("old")
    has(failure(cluster.plan(job("new", group(cpu=800)))), "while it shuts down", DimensionExhausted={"cpu": 1})
    same(cluster.where("new"), [], "nodes while the old job shuts down")
    cluster.report(cluster.allocs("old"), "complete")
    cluster.eventually(lambda: cluster.where("new") == ["n1"], "the waiting job being placed")


def test_unblock_when_alloc_completes(cluster):
    """A batch job larger than the cluster works through its allocations as earlier ones complete."""
    cluster.add_nodes([node("n1", cpu=1000)])
    cluster.run(job("work", group(count=3, cpu=600), kind="batch"))
    for done in range(3):
        running = cluster.eventually(lambda: cluster.live("work"), f"a placement after {done} completed")
        cluster.settle()
        cluster.report([only(running, "live allocations")], "complete")
    cluster.eventually(lambda: cluster.get("/v1/job/work")["Status"] == "dead", "the job ending")
    same(sorted(a["Name"] for a in cluster.allocs("work")), [f"work.app[{i}]" for i in range(3)], "names")
    same(cluster.evals("work", "blocked"), [], "blocked evaluations")


def test_blocked_eval_is_canceled_when_nothing_is_missing(cluster):
    """A version that fits, or a stop, cancels the job's blocked evaluation and names the one that succeeded."""
    cluster.add_nodes([node("n1", memory=1000)])
    waiting = {name: cluster.run(job(name, group(memory=2000)))["BlockedEval"] for name in ("fixed", "dropped")}
    ends = {"fixed": cluster.submit(job("fixed")), "dropped": cluster.call("DELETE", "/v1/job/dropped")["EvalID"]}
    cluster.eventually(lambda: not cluster.get("/v1/evaluations?status=blocked"), "no evaluation being blocked")
    cluster.settle()
    for name, blocked in waiting.items():
        description = f'evaluation "{ends[name]}" successful'
        has(cluster.get(f"/v1/evaluation/{blocked}"), name, Status="canceled", StatusDescription=description)
        has(summary(cluster, name), name, Queued=0)


def test_blocked_eval_keeps_its_id_while_room_comes_in_steps(cluster):
    cluster.add_nodes([node("n1", memory=500)])
    blocked = cluster.run(job("work", group(count=3, memory=500), kind="batch"))["BlockedEval"]
    cluster.add_nodes([node("n2", memory=500)])
    cluster.eventually(lambda: cluster.where("work") == ["n1", "n2"], "the second placement")
    cluster.settle()
    same(ids(cluster.evals("work", "blocked")), [blocked], "blocked evaluations")
    cluster.add_nodes([node("n3", memory=500)])
    cluster.eventually(
        lambda: cluster.get(f"/v1/evaluation/{blocked}")["Status"] == "complete", "the evaluation completing"
    )
    same(
        [a["NodeName"] for a in cluster.live("work") if a["EvalID"] != blocked], ["n1"], "placed by another evaluation"
    )
