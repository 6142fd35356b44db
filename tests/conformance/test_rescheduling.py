"""Replacing failed allocations."""

import time
from datetime import datetime

from tests.conformance.moves import alloc, evaluate, scores, set_eligibility, start, stopped, summary, versions
from tests.support.builders import NO_DEPLOYMENT, SECOND, group, job, node
from tests.support.expect import UPDATED, has, only, same


def test_reschedule_later(cluster):
    """A failed allocation gets a follow-up evaluation that waits for the policy's delay."""
    cluster.add_nodes([node("n1")])
    policy = {"Unlimited": True, "Attempts": 0, "Delay": 600 * SECOND, "DelayFunction": "constant"}
    cluster.run(job("web", group(Update=NO_DEPLOYMENT, ReschedulePolicy=policy)))
    failed, failed_at = only(cluster.live("web"), "allocations"), time.time_ns() / SECOND
    cluster.report([failed], "failed")
    waiting = cluster.eventually(lambda: alloc(cluster, failed).get("FollowupEvalID"), "a follow-up evaluation")
    followup = cluster.get(f"/v1/evaluation/{waiting}")
    has(followup, "the follow-up", Status="pending", TriggeredBy="alloc-reschedule")
    has(followup, "the follow-up", StatusDescription="created for delayed rescheduling")
    has(cluster.get(f"/v1/evaluation/{followup['PreviousEval']}"), "the one before", TriggeredBy="alloc-failure")
    delay = datetime.fromisoformat(followup["WaitUntil"]).timestamp() - failed_at
    assert 599 <= delay <= 605, f"WaitUntil should be 600 s after the failure, not {delay:.1f} s"
    same(cluster.live("web"), [], "live allocations during the delay")


def test_reschedule_now(cluster):
    """ForceReschedule replaces a failed allocation at once, away from the node where it failed."""
    cluster.add_nodes([node("n1"), node("n2")])
    cluster.run(job("web", group(Update=NO_DEPLOYMENT)))
    failed = only(cluster.live("web"), "allocations")
    cluster.report([failed], "failed")
    cluster.settle()
    cluster.put("/v1/job/web/evaluate", {"JobID": "web", "EvalOptions": {"ForceReschedule": True}})
    new = alloc(cluster, cluster.eventually(lambda: cluster.live("web"), "a replacement")[0])
    assert new["NodeID"] != failed["NodeID"], "the node where it failed should be penalised"
    has(new, "the replacement", Name=failed["Name"], PreviousAllocation=failed["ID"])
    event = only(new["RescheduleTracker"]["Events"], "reschedule events")
    has(event, "the event", PrevAllocID=failed["ID"], PrevNodeID=failed["NodeID"])
    has(alloc(cluster, failed), "the failed one", DesiredStatus="stop", ClientStatus="failed", NextAllocation=new["ID"])


def test_reschedule_exhausted(cluster):
    """When a batch job has used its one default attempt, a second failure ends it."""
    cluster.add_nodes([node("n1")])
    cluster.run(job("work", group(ReschedulePolicy={"Delay": 600 * SECOND}), kind="batch"))
    cluster.report(cluster.live("work"), "failed")
    cluster.settle()
    cluster.put("/v1/job/work/evaluate", {"JobID": "work", "EvalOptions": {"ForceReschedule": True}})
    second = cluster.eventually(lambda: cluster.live("work"), "the one replacement")[0]
    cluster.report([second], "failed")
    cluster.put("/v1/job/work/evaluate", {"JobID": "work"})
    cluster.settle()
    same([a["ClientStatus"] for a in cluster.allocs("work")], ["failed", "failed"], "allocations")
    assert not alloc(cluster, second).get("FollowupEvalID"), "no attempt is left, so there should be no follow-up"
    has(summary(cluster, "work"), "the summary", Failed=2, Queued=0, Starting=0)


def test_delays_grow_by_their_function_up_to_the_cap(cluster):
    cluster.add_nodes([node("n1")])
    wanted = {"constant": [100] * 5, "exponential": [100, 200, 400, 450, 450], "fibonacci": [100, 100, 200, 300, 450]}
    for name, delays in wanted.items():
        policy = {"Unlimited": True, "Attempts": 0, "Delay": 100 * SECOND, "MaxDelay": 450 * SECOND}
        cluster.run(job(name, group(Update=NO_DEPLOYMENT, ReschedulePolicy={**policy, "DelayFunction": name})))
        for _ in delays:
            cluster.report(cluster.live(name), "failed")
            cluster.settle()
            evaluate(cluster, name, force=True)
        last = only(cluster.live(name), "live allocations")
        same([event["Delay"] // SECOND for event in alloc(cluster, last)["RescheduleTracker"]["Events"]], delays, name)
        has(scores(cluster, last), "the only node", **{"node-reschedule-penalty": -1})


def test_follow_up_runs_when_the_delay_has_passed(cluster):
    cluster.add_nodes([node("n1")])
    cluster.run(job("work", kind="batch"))
    failed = only(cluster.live("work"), "allocations")
    cluster.report([failed], "failed")
    followup = cluster.eventually(lambda: alloc(cluster, failed).get("FollowupEvalID"), "a follow-up evaluation")
    has(cluster.get("/v1/job/work"), "the waiting job", Status="pending")
    new = cluster.eventually(lambda: cluster.live("work"), "the replacement, due after 5 s", 20)[0]
    has(alloc(cluster, new), "the replacement", PreviousAllocation=failed["ID"], EvalID=followup)


def test_ended_service_allocations(cluster):
    """A completed one is replaced at the next evaluation; a failed one that may not retry needs new tasks."""
    cluster.add_nodes([node("n1")])
    start(cluster, job("done", group(Update=NO_DEPLOYMENT)))
    cluster.report(cluster.live("done"), "complete")
    cluster.settle()
    has(cluster.get("/v1/job/done"), "the job", Status="dead")
    evaluate(cluster, "done")
    same((cluster.where("done"), stopped(cluster, "done")), (["n1"], []), "after an evaluation")
    cases = (("spent", {"Attempts": 0, "Unlimited": False}, "dead", 0), ("delayed", {}, "pending", 1))
    for name, policy, status, followups in cases:
        fields = {"Update": NO_DEPLOYMENT, "ReschedulePolicy": policy}
        start(cluster, job(name, group(**fields)))
        cluster.report(cluster.live(name), "failed")
        cluster.settle()
        cluster.run(job(name, group(**fields), Priority=55))
        same(
            (cluster.live(name), len(cluster.evals(name, "pending"))), ([], followups), f"{name}, after a new priority"
        )
        has(cluster.get(f"/v1/job/{name}"), name, Status=status)
        cluster.run(job(name, group(memory=200, **fields)))
        same((versions(cluster, name), stopped(cluster, name)), ([2], [UPDATED]), f"{name}, after new resources")


def test_reschedule_waits_for_room(cluster):
    cluster.add_nodes([node("n1")])
    cluster.run(job("web", group(Update=NO_DEPLOYMENT)))
    failed = only(cluster.live("web"), "allocations")
    set_eligibility(cluster, "n1", "ineligible")
    cluster.report([failed], "failed")
    cluster.settle()
    evaluate(cluster, "web", force=True)
    has(summary(cluster, "web"), "the summary", Queued=1, Failed=1)
    has(alloc(cluster, failed), "the failed one", DesiredStatus="run")
    cluster.add_nodes([node("n2")])
    new = alloc(cluster, cluster.eventually(lambda: cluster.live("web"), "the replacement")[0])
    has(only(new["RescheduleTracker"]["Events"], "events"), "the event", PrevAllocID=failed["ID"])


def test_a_failure_keeps_the_policy_that_it_ran_with(cluster):
    """With no attempt allowed, not even a forced reschedule replaces it. A later policy counts only when forced."""

    def forced():
        cluster.put("/v1/job/web/evaluate", {"JobID": "web", "EvalOptions": {"ForceReschedule": True}})
        cluster.settle()

    def web(attempts):
        policy = {"Attempts": attempts, "Interval": 3600 * SECOND, "Delay": 5 * SECOND, "Unlimited": False}
        return job("web", group(ReschedulePolicy=policy | {"DelayFunction": "constant"}, Update={"MaxParallel": 0}))

    cluster.add_nodes([node("n1")])
    cluster.run(web(0))
    cluster.report(cluster.live("web"), "failed")
    cluster.settle()
    cluster.run(web(1))
    assert not any(one.get("FollowupEvalID") for one in cluster.allocs("web")) and not cluster.live("web")
    forced()
    cluster.eventually(lambda: cluster.live("web"), "the replacement")

    cluster.run(web(0))
    cluster.report(cluster.live("web"), "failed")
    forced()
    assert not cluster.live("web")
