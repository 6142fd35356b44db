"""Registering, scaling, planning and stopping service jobs."""

from tests.conformance.moves import alloc, evaluate, ids, start, summary, triggers
from tests.support.builders import NO_DEPLOYMENT, SECOND, constraint, group, job, node, node_id
from tests.support.expect import REJECTED, failure, has, only, refused, same


def test_job_defaults_are_filled_in(cluster):
    """A minimal job is stored with Nomad's defaults, and sending it again makes no new version."""
    spec = {"ID": "web", "TaskGroups": [{"Name": "app", "Tasks": [{"Name": "main", "Driver": "docker"}]}]}
    cluster.run(spec)
    cluster.run(spec)
    stored = cluster.get("/v1/job/web")
    has(stored, "the job", Name="web", Type="service", Priority=50, Version=0, Stop=False)
    has(stored, "its scope", Region="global", Namespace="default", NodePool="default", Datacenters=["*"])
    app = stored["TaskGroups"][0]
    has(app, "the group", Count=1)
    has(app["EphemeralDisk"], "the disk", SizeMB=300)
    has(app["Tasks"][0]["Resources"], "the resources", CPU=100, MemoryMB=300)
    has(app["ReschedulePolicy"], "rescheduling", Unlimited=True, Delay=30 * SECOND, DelayFunction="exponential")


def test_service_job_is_placed(cluster):
    """A service gets Count numbered allocations, and its summary follows what the nodes report."""
    cluster.add_nodes([node("n1"), node("n2")])
    result = cluster.run(job("web", group(count=3, cpu=250, memory=64)))
    has(result, "the evaluation", Status="complete", Type="service", Priority=50, QueuedAllocations={"app": 0})
    assert not result.get("FailedTGAllocs") and not result.get("BlockedEval"), f"nothing should fail: {result}"
    placed = cluster.live("web")
    same(sorted(a["Name"] for a in placed), ["web.app[0]", "web.app[1]", "web.app[2]"], "names")
    same(ids(cluster.get(f"/v1/evaluation/{result['ID']}/allocations")), ids(placed), "the evaluation's allocations")
    first = alloc(cluster, placed[0])
    has(first, "an allocation", ClientStatus="pending", EvalID=result["ID"], NodeID=node_id(first["NodeName"]))
    task = first["AllocatedResources"]["Tasks"]["main"]
    same((task["Cpu"]["CpuShares"], task["Memory"]["MemoryMB"]), (250, 64), "allocated cpu and memory")
    has(cluster.get("/v1/job/web"), "the job", Status="running")
    cluster.report(placed[:2], "running")
    has(summary(cluster, "web"), "the summary", Queued=0, Starting=1, Running=2)


def test_scale_up_and_down(cluster):
    """A higher Count keeps the existing allocations; a lower one stops the highest indexes."""
    cluster.add_nodes([node("n1"), node("n2")])
    cluster.run(job("web", group(count=2, Update=NO_DEPLOYMENT)))
    original = ids(cluster.live("web"))
    cluster.run(job("web", group(count=4, Update=NO_DEPLOYMENT)))
    same(sorted(a["Name"] for a in cluster.live("web")), [f"web.app[{i}]" for i in range(4)], "names")
    scaled = cluster.put("/v1/job/web/scale", {"Count": 2, "Target": {"Group": "app"}})
    cluster.settle()
    has(
        cluster.get(f"/v1/evaluation/{scaled['EvalID']}"),
        "the evaluation",
        TriggeredBy="job-scaling",
        Status="complete",
    )
    same(ids(cluster.live("web")), original, "the allocations that remain")
    stopped = [a["DesiredDescription"] for a in cluster.allocs("web") if a["DesiredStatus"] == "stop"]
    same(stopped, ["alloc not needed due to job update"] * 2, "the stopped allocations")
    has(cluster.get("/v1/job/web"), "the job", Version=2)


def test_stop_and_purge(cluster):
    """A stopped job stays readable and can be started again; a purged one is gone."""
    cluster.add_nodes([node("n1")])
    cluster.run(job("web"))
    cluster.stop("web")
    has(cluster.get("/v1/job/web"), "the stopped job", Stop=True, Status="dead")
    has(only(cluster.allocs("web"), "allocations"), "its allocation", DesiredStatus="stop", ClientStatus="pending")
    assert "job-deregister" in triggers(cluster, "web"), f"triggers: {triggers(cluster, 'web')}"
    cluster.run(job("web"))
    has(cluster.get("/v1/job/web"), "the restarted job", Stop=False, Status="running")
    only(cluster.live("web"), "live allocations")
    cluster.stop("web", purge=True)
    refused(cluster, "GET", "/v1/job/web", None, (404,))
    same(cluster.get("/v1/jobs"), [], "the job list")
    same([a for a in cluster.get("/v1/allocations") if a["DesiredStatus"] == "run"], [], "allocations meant to run")


def test_plan_changes_nothing(cluster):
    """A plan gives the same answer every time, whichever full nodes it meets first, and stores nothing."""
    cluster.add_nodes([node(f"n{i}", cpu=1000, node_class=kind) for i, kind in enumerate(("one", "two", "two"))])
    cluster.run(job("filler", group(count=4, cpu=500), Constraints=[constraint("${node.class}", "=", "two")]))
    lists = ("/v1/jobs", "/v1/evaluations", "/v1/allocations")
    before = [ids(cluster.get(path)) for path in lists]
    for _ in range(10):
        plan = cluster.plan(job("web", group(count=3, cpu=290)))
        assert not plan.get("FailedTGAllocs"), f"three fit on the empty node: {plan['FailedTGAllocs']}"
        has(plan["Annotations"]["DesiredTGUpdates"]["app"], "the planned changes", Place=3, Stop=0)
    why = failure(cluster.plan(job("web", group(count=4, cpu=290))))
    has(why, "a fourth", DimensionExhausted={"cpu": 3}, ClassExhausted={"one": 1, "two": 2})
    same([ids(cluster.get(path)) for path in lists], before, "jobs, evaluations and allocations")


def test_versions_and_names(cluster):
    """The latest six versions are kept; a freed index is reused; a purged job starts again from version 0."""
    cluster.add_nodes([node("n1")])
    for priority in range(51, 59):
        cluster.run(job("web", group(count=3, Update=NO_DEPLOYMENT), Priority=priority))
    same([v["Version"] for v in cluster.get("/v1/job/web/versions")["Versions"]], [7, 6, 5, 4, 3, 2], "versions")
    refused(cluster, "PUT", "/v1/job/web/revert", {"JobID": "web", "JobVersion": 1}, (*REJECTED, 404), "not found")
    refused(cluster, "PUT", "/v1/jobs", {"Job": job("web", kind="batch")}, REJECTED, "cannot update job from type")
    cluster.report([a for a in cluster.live("web") if a["Name"] == "web.app[1]"], "complete")
    evaluate(cluster, "web")
    same(sorted(a["Name"] for a in cluster.live("web")), [f"web.app[{i}]" for i in range(3)], "names")
    evaluations = ids(cluster.evals("web"))
    cluster.stop("web", purge=True)
    assert set(evaluations) < set(ids(cluster.evals("web"))), "a purge keeps the evaluations"
    cluster.run(job("web"))
    has(cluster.get("/v1/job/web"), "the job registered again", Version=0)
    only(cluster.allocs("web"), "allocations")


def test_garbage_collection_removes_only_what_has_ended(cluster):
    cluster.add_nodes([node("n1"), node("gone")])
    cluster.set_node_status("gone", "down")
    for name, kind, count in (
        ("done", "batch", 1),
        ("half", "batch", 2),
        ("ended", "service", 1),
        ("ending", "service", 1),
    ):
        update = {"Update": NO_DEPLOYMENT} if kind == "service" else {}
        start(cluster, job(name, group(count=count, **update), kind=kind))
    cluster.stop("ended")
    cluster.stop("ending")
    cluster.report([*cluster.allocs("done"), *cluster.allocs("ended"), cluster.allocs("half")[0]], "complete")
    blocked = cluster.run(job("stuck", group(memory=99_999)))["BlockedEval"]
    cluster.put("/v1/system/gc")
    cluster.eventually(
        lambda: ids(cluster.get("/v1/jobs")) == ["ending", "half", "stuck"], "the dead jobs being collected"
    )
    cluster.eventually(lambda: [n["Name"] for n in cluster.get("/v1/nodes")] == ["n1"], "the down node being collected")
    same(sorted(a["JobID"] for a in cluster.get("/v1/allocations")), ["ending", "half", "half"], "allocations")
    same((cluster.evals("done"), ids(cluster.evals("stuck", "blocked"))), ([], [blocked]), "evaluations")
