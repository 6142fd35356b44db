"""Rolling updates and canaries."""

from tests.conformance.moves import (
    act,
    alloc,
    deployment,
    evaluate,
    ids,
    of_version,
    on,
    planned,
    set_eligibility,
    start,
    stopped,
    triggers,
    versions,
)
from tests.support.builders import NO_DEPLOYMENT, SECOND, group, job, node
from tests.support.expect import NOT_NEEDED, REJECTED, UPDATED, has, only, refused, same


def web(count, memory=200, **update):
    return job("web", group(count=count, memory=memory, Update={"MaxParallel": 1, **update}))


def progress(cluster, name="app"):
    return deployment(cluster, "web")["TaskGroups"][name]


def hurried(spec):
    """The job with a progress deadline of two seconds."""
    app = spec["TaskGroups"][0]
    app["Update"] |= {"MinHealthyTime": SECOND // 10, "HealthyDeadline": SECOND, "ProgressDeadline": 2 * SECOND}
    app["Tasks"][0]["KillTimeout"] = SECOND
    return spec


def test_rolling_update(cluster):
    """An update replaces MaxParallel allocations, and goes on only as they become healthy."""
    cluster.add_nodes([node("n1")])
    start(cluster, job("web", group(count=3, Update=NO_DEPLOYMENT)))
    cluster.run(job("web", group(count=3, memory=256, Update={"MaxParallel": 2})))
    same(versions(cluster, "web"), [0, 1, 1], "versions after the first step")
    has(deployment(cluster, "web"), "the deployment", Status="running", JobVersion=1)
    cluster.report([a for a in cluster.live("web") if a["JobVersion"] == 1], "running", healthy=True)
    cluster.eventually(lambda: versions(cluster, "web") == [1, 1, 1], "the second step")
    cluster.report([a for a in cluster.live("web") if a["ClientStatus"] == "pending"], "running", healthy=True)
    cluster.eventually(lambda: deployment(cluster, "web")["Status"] == "successful", "the deployment succeeding")
    has(deployment(cluster, "web")["TaskGroups"]["app"], "its counts", DesiredTotal=3, PlacedAllocs=3, HealthyAllocs=3)
    has(cluster.get("/v1/job/web"), "the job", Version=1, Stable=True)
    assert "deployment-watcher" in triggers(cluster, "web"), f"triggers: {triggers(cluster, 'web')}"


def test_canary_and_promote(cluster):
    """A canary runs beside the old version, and can be promoted only when it is healthy."""
    cluster.add_nodes([node("n1")])
    start(cluster, job("web", group(count=2, Update=NO_DEPLOYMENT)))
    cluster.run(job("web", group(count=2, memory=256, Update={"MaxParallel": 2, "Canary": 1})))
    same(versions(cluster, "web"), [0, 0, 1], "versions with the canary")
    canary = only([a for a in cluster.live("web") if a["JobVersion"] == 1], "canaries")
    current = deployment(cluster, "web")
    has(current, "the deployment", StatusDescription="Deployment is running but requires manual promotion")
    has(current["TaskGroups"]["app"], "its group", DesiredCanaries=1, PlacedCanaries=[canary["ID"]], Promoted=False)
    path, request = f"/v1/deployment/promote/{current['ID']}", {"DeploymentID": current["ID"], "All": True}
    refused(cluster, "PUT", path, request, REJECTED, "0/1 healthy")
    cluster.report([canary], "running", healthy=True)
    cluster.put(path, request)
    cluster.eventually(lambda: versions(cluster, "web") == [1, 1], "the old version being replaced")
    assert canary["ID"] in ids(cluster.live("web")), "the promoted canary should keep running"
    cluster.report([a for a in cluster.live("web") if a["ID"] != canary["ID"]], "running", healthy=True)
    cluster.eventually(lambda: deployment(cluster, "web")["Status"] == "successful", "the deployment succeeding")


def test_auto_revert(cluster):
    """A failed deployment with AutoRevert registers the last stable version again, as a new version."""
    cluster.add_nodes([node("n1")])
    update = {"MaxParallel": 1, "AutoRevert": True, "ProgressDeadline": 0}  # 0: fail on the first unhealthy one
    start(cluster, job("web", group(memory=128, Update=update)))
    cluster.eventually(lambda: cluster.get("/v1/job/web")["Stable"], "the first version becoming stable")
    cluster.run(job("web", group(memory=256, Update=update)))
    path = f"/v1/deployment/{deployment(cluster, 'web')['ID']}"
    cluster.report(cluster.live("web"), "running", healthy=False)
    cluster.eventually(lambda: versions(cluster, "web") == [2], "an allocation of the reverted job")
    description = "Failed due to unhealthy allocations - rolling back to job version 0"
    has(cluster.get(path), "the failed deployment", Status="failed", StatusDescription=description)
    has(cluster.get("/v1/job/web")["TaskGroups"][0]["Tasks"][0]["Resources"], "the reverted task", MemoryMB=128)


def test_pause_resume_and_fail(cluster):
    """A paused or failed deployment replaces nothing more, except what is lost."""
    cluster.add_nodes([node("n1")])
    start(cluster, web(3, 128, MaxParallel=0))
    same(planned(cluster, web(3)), {"DestructiveUpdate": 1, "Ignore": 2}, "the plan")
    cluster.run(web(3))
    refused(cluster, "PUT", "/v1/job/web/scale", {"Count": 4, "Target": {"Group": "app"}}, (400,), "deployment")
    act(cluster, "web", "pause", Pause=True)
    cluster.report(of_version(cluster, "web", 1), "running", healthy=True)
    evaluate(cluster, "web")
    has(deployment(cluster, "web"), "paused", Status="paused", StatusDescription="Deployment is paused")
    same(
        (versions(cluster, "web"), progress(cluster)["HealthyAllocs"]),
        ([0, 0, 1], 1),
        "versions and health while paused",
    )
    act(cluster, "web", "pause", Pause=False)
    cluster.eventually(lambda: versions(cluster, "web") == [0, 1, 1], "the next step")
    act(cluster, "web", "fail")
    cluster.report(of_version(cluster, "web", 1), "running", healthy=True)
    evaluate(cluster, "web")
    failed = deployment(cluster, "web")
    has(failed, "failed", Status="failed", StatusDescription="Deployment marked as failed")
    same(versions(cluster, "web"), [0, 1, 1], "versions after the failure")
    for verb in ("fail", "pause", "promote"):
        request = {"DeploymentID": failed["ID"], "All": True, "Pause": True}
        refused(cluster, "PUT", f"/v1/deployment/{verb}/{failed['ID']}", request, REJECTED, "terminal deployment")
    cluster.add_nodes([node("n2")])
    cluster.set_node_status("n1", "down")
    cluster.eventually(lambda: cluster.where("web") == ["n2"] * 3, "the lost allocations being replaced")


def test_healthy_canaries_promote_themselves(cluster):
    cluster.add_nodes([node("n1")])
    start(cluster, web(3, 128, MaxParallel=0))
    spec = web(3, Canary=2, AutoPromote=True)
    same(planned(cluster, spec), {"Canary": 2, "Ignore": 3}, "the plan")
    cluster.run(spec)
    has(deployment(cluster, "web"), "waiting", StatusDescription="Deployment is running pending automatic promotion")
    canaries = of_version(cluster, "web", 1)
    same(sorted(a["Name"] for a in canaries), ["web.app[0]", "web.app[1]"], "the canaries' names")
    assert all(a["DeploymentStatus"]["Canary"] for a in canaries)
    cluster.report(canaries, "running", healthy=True)
    cluster.eventually(lambda: versions(cluster, "web") == [1, 1, 1], "promotion")
    same(stopped(cluster, "web"), [UPDATED, NOT_NEEDED, NOT_NEEDED], "the old allocations")
    has(progress(cluster), "the group", Promoted=True, PlacedAllocs=3, HealthyAllocs=2)
    has(deployment(cluster, "web"), "promoted", StatusDescription="Deployment is running")
    assert not alloc(cluster, canaries[0])["DeploymentStatus"]["Canary"]


def test_progress_deadline_starts_with_the_first_placement(cluster):
    """A canary that never reports fails its deployment and is stopped; a deployment that placed nothing waits."""
    cluster.add_nodes([node("n1")])
    cluster.run({**hurried(web(1, 99_999)), "ID": "huge"})
    start(cluster, web(2, 128, MaxParallel=0))
    cluster.run(hurried(web(2, Canary=1, AutoRevert=True)))
    cluster.eventually(lambda: stopped(cluster, "web") == [NOT_NEEDED], "the canary being stopped")
    description = "Failed due to progress deadline - no stable job version to auto revert to"
    has(deployment(cluster, "web"), "the deployment", Status="failed", StatusDescription=description)
    same(versions(cluster, "web"), [0, 0], "versions")
    has(deployment(cluster, "huge"), "the blocked job's deployment", Status="running")


def test_blocked_placements_join_their_deployment(cluster):
    cluster.add_nodes([node("n1", memory=400)])
    start(cluster, web(3, Canary=1))
    has(progress(cluster), "a first version", DesiredTotal=3, DesiredCanaries=0, PlacedAllocs=2)
    cluster.add_nodes([node("n2", memory=200)])
    cluster.report(
        cluster.eventually(lambda: on(cluster, "web", "n2"), "the third allocation"), "running", healthy=True
    )
    cluster.eventually(lambda: deployment(cluster, "web")["Status"] == "successful", "the deployment succeeding")
    has(cluster.run(web(3, 150, Canary=1)), "a canary without room", QueuedAllocations={"app": 1})
    same(versions(cluster, "web"), [0, 0, 0], "versions")
    cluster.add_nodes([node("n3")])
    canary = cluster.eventually(lambda: on(cluster, "web", "n3"), "the canary")[0]
    has(progress(cluster), "the group", PlacedCanaries=[canary["ID"]])


def test_losses_before_promotion_keep_their_version(cluster):
    cluster.add_nodes([node("n1")])
    start(cluster, web(2, 128, Canary=1))
    cluster.eventually(lambda: cluster.get("/v1/job/web")["Stable"], "the first version becoming stable")
    set_eligibility(cluster, "n1", "ineligible")
    cluster.add_nodes([node("n2")])
    cluster.run(web(2, Canary=1))
    set_eligibility(cluster, "n2", "ineligible")
    cluster.add_nodes([node("n3")])
    cluster.set_node_status("n1", "down")
    cluster.eventually(lambda: cluster.where("web") == ["n2", "n3", "n3"], "the old version being replaced")
    same(versions(cluster, "web"), [0, 0, 1], "versions")
    has(
        alloc(cluster, on(cluster, "web", "n3")[0])["AllocatedResources"]["Tasks"]["main"]["Memory"],
        "its size",
        MemoryMB=128,
    )
    cluster.set_node_status("n2", "down")
    cluster.eventually(lambda: cluster.where("web") == ["n3"] * 3, "the canary being replaced")
    assert only(of_version(cluster, "web", 1), "canaries")["DeploymentStatus"]["Canary"]


def test_newer_version_or_stop_cancels_a_deployment(cluster):
    """A higher Count waits for promotion, and superseded canaries are stopped."""
    cluster.add_nodes([node("n1")])
    start(cluster, web(2, 128, MaxParallel=0))
    cluster.run(web(4, 200, Canary=1))
    same(versions(cluster, "web"), [0, 0, 1], "versions with a canary and a higher Count")
    has(progress(cluster), "the group", DesiredTotal=4, PlacedAllocs=1)
    cluster.run(web(4, 300, Canary=1))
    same((versions(cluster, "web"), stopped(cluster, "web")), ([0, 0, 2], [NOT_NEEDED]), "with a newer canary")
    cluster.stop("web")
    ends = {d["JobVersion"]: (d["Status"], d["StatusDescription"]) for d in cluster.get("/v1/job/web/deployments")}
    wanted = {1: "Cancelled due to newer version of job", 2: "Cancelled because job is stopped"}
    same(ends, {version: ("cancelled", why) for version, why in wanted.items()}, "deployments")


def test_scaling_up_in_a_deployment(cluster):
    """Allocations updated in place must prove healthy again, and new ones use up MaxParallel."""
    cluster.add_nodes([node("n1")])
    start(cluster, web(1, MaxParallel=0))
    same(planned(cluster, web(2, Canary=1)), {"InPlaceUpdate": 1, "Place": 1}, "the plan of a higher Count")
    cluster.run(web(2, Canary=1))
    has(progress(cluster), "the group", DesiredTotal=2, DesiredCanaries=0, PlacedAllocs=2, HealthyAllocs=0)
    cluster.report(cluster.live("web"), "running", healthy=True)
    cluster.eventually(lambda: deployment(cluster, "web")["Status"] == "successful", "the deployment succeeding")
    cluster.run(web(4, 300))
    first, second = of_version(cluster, "web", 2)
    cluster.report([first], "running", healthy=True)
    evaluate(cluster, "web")
    same(versions(cluster, "web"), [1, 1, 2, 2], "versions while a new allocation is unproven")
    cluster.report([second], "running", healthy=True)
    cluster.eventually(lambda: versions(cluster, "web") == [1, 2, 2, 2], "the first replacement")


def test_groups_are_promoted_separately(cluster):
    cluster.add_nodes([node("n1")])
    updates = {"app": {"Canary": 1}, "db": {"Canary": 1}, "plain": NO_DEPLOYMENT}
    start(cluster, job("web", *(group(name, Update=NO_DEPLOYMENT) for name in updates)))
    start(cluster, job("web", *(group(name, memory=200, Update=update) for name, update in updates.items())))
    same(sorted(deployment(cluster, "web")["TaskGroups"]), ["app", "db"], "groups in the deployment")
    act(cluster, "web", "promote", Groups=["db"])
    same([a["TaskGroup"] for a in of_version(cluster, "web", 0)], ["app"], "groups still on the old version")
    has(
        deployment(cluster, "web"),
        "half promoted",
        StatusDescription="Deployment is running but requires manual promotion",
    )
    act(cluster, "web", "promote", Groups=["app"])
    cluster.eventually(lambda: deployment(cluster, "web")["Status"] == "successful", "the deployment succeeding")


def test_failures_during_a_deployment(cluster):
    """A failed allocation is rescheduled only once unhealthy; with no attempts left, that fails the deployment."""
    cluster.add_nodes([node("n1")])
    start(cluster, web(2, 128, MaxParallel=0))
    cluster.run(web(2))
    failed = only(of_version(cluster, "web", 1), "new allocations")
    cluster.report([failed], "failed")
    evaluate(cluster, "web")
    assert not alloc(cluster, failed).get("FollowupEvalID")
    cluster.report([failed], "failed", healthy=False)
    cluster.eventually(lambda: alloc(cluster, failed).get("FollowupEvalID"), "a follow-up evaluation")
    has(progress(cluster), "the group", UnhealthyAllocs=1, PlacedAllocs=1)
    same((deployment(cluster, "web")["Status"], versions(cluster, "web")), ("running", [0]), "the halted rollout")
    start(cluster, job("once", group(Update=NO_DEPLOYMENT)))
    cluster.run(job("once", group(memory=200, ReschedulePolicy={"Attempts": 0, "Unlimited": False})))
    cluster.report(cluster.live("once"), "running", healthy=False)
    cluster.eventually(lambda: deployment(cluster, "once")["Status"] == "failed", "the deployment failing")
    has(deployment(cluster, "once"), "the deployment", StatusDescription="Failed due to unhealthy allocations")
