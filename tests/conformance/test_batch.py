"""Batch jobs run to completion, once per version."""

from tests.conformance.moves import alloc, drain, ids, start, stopped, summary, triggers, versions
from tests.support.builders import group, job, node
from tests.support.expect import LOST, MIGRATED, NOT_NEEDED, has, only, same


def test_batch_job_runs_once(cluster):
    """A batch job is dead when its allocations complete, and a further evaluation does not rerun them."""
    cluster.add_nodes([node("n1")])
    cluster.run(job("report", group(count=2), kind="batch"))
    cluster.report(cluster.live("report"), "complete")
    cluster.put("/v1/job/report/evaluate", {"JobID": "report"})
    cluster.settle()
    same([a["ClientStatus"] for a in cluster.allocs("report")], ["complete", "complete"], "allocations")
    has(cluster.get("/v1/job/report"), "the job", Status="dead", Stop=False)
    has(summary(cluster, "report"), "the summary", Complete=2, Starting=0, Queued=0)


def test_new_version_reruns_ended_work(cluster):
    """Any new version reruns what has completed or failed, and updates the rest in place."""
    cluster.add_nodes([node("n1")])
    spec = job("work", group(count=3, ReschedulePolicy={"Attempts": 0, "Unlimited": False}), kind="batch")
    start(cluster, spec)
    done, failed, running = cluster.live("work")
    cluster.report([done], "complete")
    cluster.report([failed], "failed")
    cluster.run(spec)
    same(ids(cluster.live("work")), [running["ID"]], "live allocations after sending the job unchanged")
    cluster.run({**spec, "Priority": 55})
    same(versions(cluster, "work"), [1, 1, 1], "versions")
    assert running["ID"] in ids(cluster.live("work"))
    has(alloc(cluster, done), "the completed one", DesiredStatus="run", ClientStatus="complete")
    cluster.report(cluster.live("work"), "complete")
    cluster.run({**spec, "Priority": 55})
    same(cluster.live("work"), [], "live allocations once this version has completed")
    has(cluster.get("/v1/job/work"), "the job", Status="dead", Version=1)


def test_stopping_a_batch_job_or_its_allocation(cluster):
    """A stopped allocation is replaced; a stopped job leaves completed work alone, and reruns it when restarted."""
    cluster.add_nodes([node("n1")])
    spec = job("work", group(count=2), kind="batch")
    start(cluster, spec)
    done, moved = cluster.live("work")
    cluster.report([done], "complete")
    cluster.put(f"/v1/allocation/{moved['ID']}/stop")
    cluster.settle()
    has(
        alloc(cluster, only(cluster.live("work"), "live allocations")),
        "the replacement",
        PreviousAllocation=moved["ID"],
    )
    assert "alloc-stop" in triggers(cluster, "work")
    cluster.stop("work")
    same(stopped(cluster, "work"), [MIGRATED, NOT_NEEDED], "stopped allocations")
    cluster.run(spec)
    same(versions(cluster, "work"), [2, 2], "versions after the restart")


def test_lost_work_is_rerun_and_drained_work_is_not(cluster):
    cluster.add_nodes([node("n1")])
    start(cluster, job("work", group(count=2), kind="batch"))
    done, lost = cluster.live("work")
    cluster.report([done], "complete")
    cluster.add_nodes([node("n2")])
    cluster.set_node_status("n1", "down")
    cluster.eventually(lambda: cluster.where("work") == ["n2"], "the lost allocation alone being replaced")
    has(cluster.live("work")[0], "the replacement", Name=lost["Name"])
    has(summary(cluster, "work"), "the summary", Complete=1, Lost=1, Starting=1)
    cluster.report(cluster.live("work"), "running")
    cluster.add_nodes([node("n3")])
    drain(cluster, "n2", seconds=1)
    cluster.eventually(lambda: stopped(cluster, "work") == [MIGRATED, LOST], "the deadline stopping it")
    cluster.settle()
    same(cluster.live("work"), [], "live allocations")
    has(cluster.get("/v1/job/work"), "the job", Status="dead")
