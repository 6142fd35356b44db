"""The stalls `failing` and `gave-up`, and the failures that are neither."""

import pytest

from cluster import models
from cluster.operations import writing
from tests.support.builders import SECOND, group, job, node
from tests.support.lab import EagerLab
from tests.support.task_events import (
    NO_RESCHEDULE,
    OUT_OF_MEMORY,
    RESTARTING,
    SOONEST_RESCHEDULE,
    STARTED,
    driver_failure,
    report_events,
    terminated,
    told_to_restart,
)

UNWATCHED = {"MaxParallel": 0}
CRASH = [STARTED, terminated(1), RESTARTING]


@pytest.fixture
def lab(db):
    cluster = EagerLab(wait_for_reports=True)
    cluster.add_nodes([node("a"), node("b")])
    yield cluster
    cluster.check()


def web(policy=SOONEST_RESCHEDULE, **options):
    return job("web", group(ReschedulePolicy=policy, **{"memory": 256, "Update": UNWATCHED, **options}))


def stalls(lab, name="web"):
    found = lab.get(f"/v1/job/{name}/explain?remedies=false")["Stalls"]
    assert found == [one for one in lab.get("/v1/stuck?remedies=false")["Stalls"] if one["JobID"] == name]
    return {one["Kind"]: one for one in found}


def crash(lab, times=1, events=OUT_OF_MEMORY):
    for _ in range(times):
        report_events(lab, lab.live("web"), events)
        lab.wait(6)
    lab.report(lab.live("web"), "running")


def test_crash_loop_is_not_all_well(lab):
    lab.run(web())
    crash(lab, 3)
    found = stalls(lab)["failing"]
    assert found["Text"] == (
        "web.app[0] keeps failing: the last 3 allocations failed, one after the other. "
        "Task main ran out of memory and was killed: it may use 256 MB."
    )
    assert (found["Until"], found["Allocs"]) == (0, [lab.live("web")[0]["ID"]])
    lab.wait(590)
    assert stalls(lab)
    lab.wait(11)
    assert not stalls(lab), "it has run for ten minutes"


def test_a_single_failure_is_a_stall_only_until_it_is_replaced(lab):
    lab.run(web())
    report_events(lab, lab.live("web"), OUT_OF_MEMORY)
    found = stalls(lab)["failing"]
    assert found["Until"] - found["Since"] == 5 * SECOND
    assert "-force-reschedule" in found["Commands"][0]
    lab.wait(6)
    assert not stalls(lab)


def test_failures_far_apart_are_no_pattern(lab):
    lab.run(web())
    for _ in range(3):
        lab.wait(3600)
        crash(lab)
        assert not stalls(lab)


def test_a_new_version_starts_with_a_clean_record(lab):
    lab.run(web())
    crash(lab, 2)
    report_events(lab, lab.live("web"), OUT_OF_MEMORY)
    lab.run(web(memory=512))
    lab.wait(6)
    assert len(lab.live("web")) == 1
    assert not stalls(lab)


@pytest.mark.parametrize(
    ("events", "fields", "failing"),
    [
        ([*CRASH, *CRASH, STARTED], {}, True),
        ([*CRASH, STARTED], {"Restarts": 8}, True),
        ([*CRASH, STARTED], {}, False),
        ([told_to_restart("Template changed"), terminated(130), RESTARTING, STARTED] * 2, {"Restarts": 40}, False),
    ],
)
def test_restarts_within_one_running_allocation(lab, events, fields, failing):
    lab.run(web())
    report_events(lab, lab.live("web"), events, "running", **fields)
    assert list(stalls(lab)) == ["failing"] * failing
    assert all("exited with code 1." in one["Text"] for one in stalls(lab).values())
    lab.wait(601)
    assert not stalls(lab)


def test_a_task_that_waits_out_a_long_restart_delay_stays_failing(lab):
    lab.run(web())
    report_events(lab, lab.live("web"), [driver_failure("Failed to pull s3cret"), RESTARTING] * 3, "pending")
    lab.wait(1500)
    assert "could not pull its image" in stalls(lab)["failing"]["Text"]
    assert "s3cret" not in str(stalls(lab))


def test_one_failure_is_enough_where_the_restart_is_far_off(lab):
    lab.run(web())
    report_events(lab, lab.live("web"), [STARTED, terminated(1), RESTARTING], "pending")
    assert not stalls(lab)
    report_events(lab, lab.live("web"), [STARTED, terminated(1), RESTARTING | {"StartDelay": 1100 * SECOND}], "pending")
    assert "exited with code 1" in stalls(lab)["failing"]["Text"]


def test_a_service_whose_only_allocation_has_ended_is_a_stall(lab):
    lab.run(web())
    lab.report(lab.live("web"), "complete")
    assert stalls(lab)["gave-up"]["Commands"] == ["nomad job eval -namespace=default web"]


def test_no_attempt_is_left(lab):
    lab.run(web(NO_RESCHEDULE))
    report_events(lab, lab.live("web"), OUT_OF_MEMORY)
    [(kind, found)] = stalls(lab).items()
    assert (kind, found["Until"]) == ("gave-up", 0)
    assert "force-reschedule" not in str(found["Commands"]) and "or with an attempt" in found["Text"]
    lab.run(web())
    assert stalls(lab)["gave-up"]["Commands"][0] == "nomad job eval -namespace=default -force-reschedule web"
    lab.put("/v1/job/web/evaluate", {"JobID": "web", "EvalOptions": {"ForceReschedule": True}})
    assert lab.live("web")
    assert not stalls(lab)


def test_a_service_that_is_short_stays_stalled_once_its_failure_is_collected(lab):
    lab.run(web(NO_RESCHEDULE, count=2))
    report_events(lab, lab.live("web")[:1], OUT_OF_MEMORY)
    with writing() as write:
        write.delete(models.Allocation.objects.filter(client_status="failed"))
    assert stalls(lab)["gave-up"]["Commands"] == ["nomad job eval -namespace=default web"]
    lab.put("/v1/job/web/evaluate", {})
    assert len(lab.live("web")) == 2 and not stalls(lab)


def test_an_allocation_that_does_not_start_is_a_stall_after_five_minutes(lab):
    lab.run(job("web", kind="batch"))
    report_events(lab, lab.live("web"), [{"Type": "Template", "DisplayMessage": "Missing: s3cret"}], "pending")
    lab.wait(290)
    assert not stalls(lab)
    lab.wait(20)
    assert stalls(lab)["starting"]["Text"].endswith("Task main waits for a template's data.")
    lab.report(lab.live("web"), "running")
    assert not stalls(lab)


def test_attempts_that_are_used_up_stay_so(lab):
    lab.run(web({**SOONEST_RESCHEDULE, "Unlimited": False, "Attempts": 2, "Interval": 60 * SECOND}))
    crash(lab, 3)
    lab.wait(3600)
    [found] = stalls(lab).values()
    assert "its 2 reschedule attempts are used up" in found["Text"]
    lab.stop("web")
    assert not stalls(lab)


def test_a_failed_system_allocation_waits_for_an_evaluation(lab):
    lab.run(job("agent", group(Update=UNWATCHED), kind="system"))
    report_events(lab, lab.live("agent"), OUT_OF_MEMORY)
    found = stalls(lab, "agent")["gave-up"]
    assert (len(found["Allocs"]), found["Commands"][0]) == (2, "nomad job eval -namespace=default agent")
    lab.put("/v1/job/agent/evaluate", {"JobID": "agent"})
    assert not stalls(lab, "agent")


def test_failed_batch_work_is_told_for_a_day(lab):
    lab.run(job("sum", group(ReschedulePolicy=NO_RESCHEDULE), kind="batch"))
    lab.report(lab.live("sum"), "failed")
    assert list(stalls(lab, "sum")) == ["gave-up"]
    lab.wait(24 * 3600)
    assert not stalls(lab, "sum")


def test_a_rollout_that_a_failure_halts_says_what_failed(lab):
    lab.run(web(Update={"MaxParallel": 1}))
    report_events(lab, lab.live("web"), [driver_failure("Failed to pull app:2")])
    [(kind, found)] = stalls(lab).items()
    assert kind == "unhealthy"
    assert "Task main could not pull its image." in found["Text"]
