import time

import pytest

from cluster import models
from cluster.operations import open_cluster, retention
from cluster.operations.retention import sweep
from cluster.spec.base import HOUR
from scheduler.worker.upkeep import delete_expired
from tests.conformance.moves import evaluate, ids
from tests.support.builders import NO_DEPLOYMENT, SECOND, group, job, node
from tests.support.clusters import ApiError


@pytest.fixture(autouse=True)
def nodes(lab):
    lab.add_nodes([node("n1"), node("n2")])


def sweep_everything():
    return sum(sweep(time.time_ns() + 24 * HOUR))


def stored():
    return [model.objects.count() for model in (models.Job, models.Allocation, models.Evaluation, models.Deployment)]


def test_a_stopped_job_goes_whole_but_only_after_the_retention(lab, settings):
    lab.run(job("web", group(count=2)))
    lab.stop("web")
    before = stored()
    delete_expired()
    assert stored() == before
    settings.RETENTION_DAYS = 1e-12
    delete_expired()
    assert stored() == [0, 0, 0, 0]
    assert not models.JobVersion.objects.exists()


@pytest.mark.parametrize("kind", ["batch", "sysbatch"])
def test_finished_work_of_a_live_job_does_not_run_again(lab, kind):
    lab.run(job("work", group(count=2 if kind == "batch" else 1), kind=kind))
    allocations = lab.allocs("work")
    lab.report(allocations[:1], "complete")
    sweep_everything()
    evaluate(lab, "work")
    assert ids(lab.allocs("work")) == ids(allocations)


def test_finished_work_of_an_earlier_version_goes(lab):
    lab.run(job("work", kind="batch"))
    lab.report(lab.allocs("work"), "complete")
    lab.run(job("work", group(cpu=200), kind="batch"))
    running = lab.live("work")
    sweep_everything()
    evaluate(lab, "work")
    assert ids(lab.allocs("work")) == ids(running)


def test_a_failure_still_waits_out_its_delay_and_goes_once_replaced(lab):
    policy = {"Delay": 600 * SECOND, "DelayFunction": "constant", "Unlimited": True}
    lab.run(job("web", group(Update=NO_DEPLOYMENT, ReschedulePolicy=policy)))
    lab.report(lab.allocs("web"), "failed")
    lab.settle()
    sweep_everything()
    evaluate(lab, "web")
    assert not lab.live("web")
    lab.wait(601)
    sweep_everything()
    assert [one["ClientStatus"] for one in lab.allocs("web")] == ["running"]


def test_a_live_chain_keeps_its_evaluations_and_records(lab):
    first = lab.run(job("big", group(memory=99_999)))
    sweep_everything()
    assert ids(lab.evals("big")) == sorted([first["ID"], first["BlockedEval"]])
    assert lab.get(f"/v1/evaluation/{first['BlockedEval']}/explain")["Groups"]["app"]["Missing"] == 1


def test_a_running_job_keeps_the_evaluation_that_placed_it_and_its_latest(lab, monkeypatch):
    placing = lab.run(job("web", group(Update=NO_DEPLOYMENT)))
    for _ in range(5):
        evaluate(lab, "web")
    latest = lab.evals("web")[-1]
    monkeypatch.setattr(retention, "_ROWS_A_WRITE", 2)
    steps = list(sweep(time.time_ns() + HOUR))
    assert (sum(steps), max(steps)) == (4, 2)
    assert ids(lab.evals("web")) == ids([placing, latest])


def test_only_the_latest_deployment_stays(lab):
    for cpu in (100, 200):
        lab.run(job("web", group(cpu=cpu)))
    sweep_everything()
    assert [one["JobVersion"] for one in lab.get("/v1/job/web/deployments")] == [1]


def test_a_stopped_parent_stays_while_a_child_runs(lab):
    lab.put("/v1/jobs", {"Job": job("task", kind="batch", ParameterizedJob={})})
    child = lab.put("/v1/job/task/dispatch")["DispatchedJobID"]
    lab.stop("task")
    sweep_everything()
    assert ids(lab.get("/v1/jobs")) == ["task", child]


def test_room_from_a_purge_outlasts_its_tombstones(lab):
    lab.run(job("old", group(count=2, cpu=4000)))
    lab.call("DELETE", "/v1/job/old?purge=true")  # no pass, so the scheduler's snapshot still holds it
    sweep_everything()
    assert not models.Tombstone.objects.exists()
    lab.run(job("new", group(count=2, cpu=4000)))
    assert lab.where("new") == ["n1", "n2"]


def test_a_record_still_names_a_collected_node(lab):
    failed = lab.run(job("big", group(memory=99_999)))
    lab.set_node_status("n2", "down")
    sweep_everything()
    assert len(lab.get("/v1/nodes")) == 2, "only `system gc` removes nodes"
    lab.put("/v1/system/gc")
    assert [one["Name"] for one in lab.get("/v1/nodes")] == ["n1"]
    recorded = lab.get(f"/v1/evaluation/{failed['ID']}/explain")["Groups"]["app"]["Nodes"]
    assert sorted(one["Name"] for one in recorded) == ["n1", "n2"]


def test_a_mirror_loses_only_evaluations(lab):
    lab.run(job("purged"))
    lab.stop("purged", purge=True)
    lab.run(job("stopped"))
    lab.stop("stopped")
    models.Ledger.objects.update(mirror_of="http://nomad.test")
    open_cluster(mirror_of="http://nomad.test")
    with pytest.raises(ApiError, match="403"):
        lab.put("/v1/system/gc")
    sweep_everything()
    assert (lab.evals("purged"), ids(lab.get("/v1/jobs")), len(lab.allocs("stopped"))) == ([], ["stopped"], 1)
