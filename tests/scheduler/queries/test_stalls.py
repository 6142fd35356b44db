"""Each kind of stall, through the API; and as carefully, what is no stall."""

import copy

import pytest
from msgspec.structs import replace

from cluster import models
from cluster.operations import writing
from cluster.spec.standing import Outcome
from scheduler.explain.outcome import ROOM_FOUND
from scheduler.explain.progress import last_changed
from scheduler.explain.stalls import KINDS
from scheduler.queries import all_stalls
from scheduler.store.suspects import SEARCHES
from tests.support import clock
from tests.support.builders import SECOND, group, job, node, node_id
from tests.support.stalling import HOUR, deploy, deployment, drain, newest, rest, roll


@pytest.fixture
def lab(reporting):
    reporting.add_nodes([node("a", memory=1000)])
    return reporting


def stalls(lab, name="web"):
    """The job's, which the cluster's list has to agree with."""
    own = lab.get(f"/v1/job/{name}/explain?remedies=false")["Stalls"]
    assert own == [one for one in lab.get("/v1/stuck?remedies=false")["Stalls"] if one["JobID"] == name]
    return own


def kinds(lab, name="web"):
    return [one["Kind"] for one in stalls(lab, name)]


def seconds_left(stall):
    return round((stall["Until"] - clock.now_ns()) / SECOND, -1)


def test_every_kind_is_searched_for():
    assert {kind for some in SEARCHES.values() for kind in some} == {kind.name for kind in KINDS}


@pytest.mark.parametrize("update", [{}, {"MaxParallel": 2}, {"Canary": 2, "AutoPromote": True}])
def test_a_slow_but_healthy_rollout_is_never_a_stall(lab, update):
    roll(lab, count=4, **update)
    while waiting := [one for one in newest(lab) if one["ClientStatus"] == "pending"]:
        lab.wait(120)
        for allocation in waiting:
            assert kinds(lab) == []
            lab.report([allocation], "running", healthy=True)
    assert (deployment(lab)["Status"], kinds(lab), lab.explain("web")["Rollout"]) == ("successful", [], None)


def test_canaries_await_promotion_only_once_all_are_healthy(lab):
    roll(lab, Canary=2)
    first, second = newest(lab)
    lab.report([first], "running", healthy=True)
    assert kinds(lab) == []
    lab.report([second], "running", healthy=True)
    [stall], id = stalls(lab), deployment(lab)["ID"]
    assert (stall["Kind"], stall["Until"], set(stall["Allocs"])) == ("promotion", 0, {first["ID"], second["ID"]})
    assert stall["Commands"][0] == f"nomad deployment promote -namespace=default {id}"
    assert lab.get("/v1/stuck")["Summary"] == "1 job is stalled."
    assert lab.explain("web")["Summary"] == stall["Text"]
    assert lab.explain("web")["Rollout"]["Groups"] == {
        "app": {"Desired": 3, "Canaries": 2, "Healthy": 2, "Starting": 0, "Unhealthy": 0, "Old": 3}
    }
    lab.put(f"/v1/deployment/promote/{id}", {"All": True})
    assert kinds(lab) == []


def test_a_paused_deployment_waits_until_it_is_resumed_or_its_job_is_stopped(lab):
    roll(lab)
    path = f"/v1/deployment/pause/{deployment(lab)['ID']}"
    lab.put(path, {"Pause": True})
    [stall] = stalls(lab)
    assert (stall["Kind"], stall["Until"]) == ("paused", 0) and "deployment resume" in stall["Commands"][0]
    lab.put(path, {"Pause": False})
    assert kinds(lab) == []
    lab.put(path, {"Pause": True})
    lab.stop("web")
    assert kinds(lab) == []


def test_an_unhealthy_allocation_is_named_with_what_the_deadline_brings_and_then_that_comes_true(lab):
    roll(lab, AutoRevert=True)
    [sick] = newest(lab)
    lab.report([sick], "running", healthy=False)
    [stall] = stalls(lab)
    assert (stall["Kind"], stall["Allocs"], seconds_left(stall)) == ("unhealthy", [sick["ID"]], 600)
    assert stall["Text"] == "The deployment of web is halted by 1 unhealthy allocation, on a."
    assert stall["Then"] == "the deployment fails, and web is rolled back to version 0"
    assert [one["Kind"] for one in lab.get(f"/v1/node/{node_id('a')}/explain")["Stalls"]] == ["unhealthy"]

    lab.wait(601)
    rest(lab)
    [stall] = stalls(lab)
    assert (stall["Kind"], stall["Allocs"], lab.placement("web")["State"]) == ("reverted", [sick["ID"]], "placed")
    assert "Version 1 of web failed" in stall["Text"] and "copy of version 0" in stall["Text"]
    lab.run(job("web", group(count=2)))
    assert kinds(lab) == []


def test_a_rollback_for_lack_of_room_says_what_was_lacking(lab):
    deploy(lab, job("web", group(count=2), Update={"AutoRevert": True}))
    lab.run(job("web", group(count=2, memory=600), Update={"AutoRevert": True}))
    rest(lab)
    lab.wait(601)
    rest(lab)
    [stall] = stalls(lab)
    assert stall["Kind"] == "reverted" and "600 MB of memory" in stall["Text"].partition("At the time: ")[2]


def test_a_pause_that_nomad_gave_no_time_still_has_a_beginning(lab):
    roll(lab)
    [running] = models.Deployment.where(job_version=1)
    paused = replace(running, status="paused", modify_time=0)
    assert last_changed(paused, models.Allocation.where()) == newest(lab)[0]["ModifyTime"]


def test_a_revert_by_hand_is_no_stall(lab):
    roll(lab)
    lab.put(f"/v1/deployment/fail/{deployment(lab)['ID']}")
    [stall] = stalls(lab)
    assert (stall["Kind"], stall["Commands"]) == ("paused", ["nomad job revert -namespace=default web 0"])
    lab.put("/v1/job/web/revert", {"JobID": "web", "JobVersion": 0})
    assert kinds(lab) == []


@pytest.mark.parametrize(("healthy", "kind"), [(False, "unhealthy"), (None, "health")])
def test_a_deployment_that_fails_with_no_rollback_stays_a_stall(lab, healthy, kind):
    roll(lab)
    lab.report(newest(lab), "running", healthy=healthy)
    lab.wait(601)
    [stall] = stalls(lab)
    assert (stall["Kind"], stall["Until"], deployment(lab)["Status"]) == (kind, 0, "failed")
    assert [action["Verb"] for action in stall["Actions"]] == ["revert", *["inspect"] * (kind == "health")]


def test_time_alone_makes_a_report_overdue(lab):
    roll(lab)
    lab.ahead += 125 * SECOND
    assert kinds(lab) == []
    lab.ahead += 6 * SECOND
    [stall] = stalls(lab)
    assert stall["Text"] == "The deployment of web is still waiting for 1 allocation on a to start."
    lab.report(newest(lab), "running")
    assert "to be reported healthy" in stalls(lab)[0]["Text"]


def test_a_long_min_healthy_time_is_waited_out_but_a_manual_check_waits_for_a_person(lab):
    roll(lab, MinHealthyTime=HOUR, HealthyDeadline=2 * HOUR, ProgressDeadline=3 * HOUR)
    lab.report(newest(lab), "running")
    lab.wait(3600)
    assert kinds(lab) == []
    lab.run(job("api", Update={"HealthCheck": "manual"}))
    lab.report(lab.live("api"), "running")
    assert "manual" in stalls(lab, "api")[0]["Text"]


def test_a_rollout_without_room_is_blocked_and_no_stall_even_once_it_has_failed(lab):
    lab.run(job("web", group(count=2, memory=600)))
    rest(lab)
    assert kinds(lab) == []
    lab.wait(601)
    assert (deployment(lab)["Status"], kinds(lab)) == ("failed", [])
    assert "memory" in lab.get("/v1/stuck")["Causes"][0]["Cause"]


def test_a_drain_that_moves_along_is_never_a_stall(lab):
    deploy(lab, job("web", group(count=3)))
    deploy(lab, job("agent", kind="system"))
    lab.add_nodes([node("b")])
    rest(lab)
    drain(lab, "a", HOUR)
    for gone in range(3):
        found = lab.get(f"/v1/node/{node_id('a')}/explain")
        assert [found["Drain"][key] for key in ("Gone", "Leaving", "Staying")] == [gone, 1, 3 - gone]
        lab.wait(100)
        assert all_stalls() == found["Stalls"] == []
        rest(lab, rounds=1)
    rest(lab)
    assert lab.get(f"/v1/node/{node_id('a')}/explain")["Summary"] == "a is ineligible."


def test_a_drain_is_no_stall_while_one_replacement_starts_though_another_has_no_room(lab):
    deploy(lab, job("web", group(count=4, memory=200, Migrate={"MaxParallel": 2})))
    lab.add_nodes([node("b", memory=200)])
    drain(lab, "a", HOUR)
    assert (lab.placement("web")["State"], lab.where("web"), kinds(lab)) == ("blocked", ["a", "a", "b"], [])
    rest(lab)
    assert (lab.where("web"), kinds(lab)) == (["a", "b"], ["drain"])


def test_a_preview_tells_of_the_drain_that_then_stalls(lab):
    deploy(lab, job("web", group(count=3, memory=300)))
    drained = lab.get(f"/v1/node/{node_id('a')}") | {"DrainStrategy": {"Deadline": 0}}
    [foreseen] = lab.put("/v1/what-if", {"Nodes": [drained]})["Stalls"]
    drain(lab, "a", 0)
    rest(lab)
    same = ("Kind", "NodeID", "Until", "Allocs", "Commands", "BlockedJob")
    assert [stalls(lab)[0][key] for key in same] == [foreseen[key] for key in same]


def test_a_drain_waits_for_a_replacement_and_the_remedy_ends_it(lab):
    deploy(lab, job("web", group(count=3, memory=300)))
    lab.add_nodes([node("b", memory=100)])
    drain(lab, "a", HOUR)
    rest(lab)
    found = lab.get(f"/v1/node/{node_id('a')}/explain")
    [stall] = found["Stalls"]
    assert found["Summary"] == "The drain of a is held up by web."
    assert (stall["BlockedJob"], seconds_left(stall), kinds(lab)) == ("web", 3600, ["drain"])
    assert "300 MB of memory" in stall["Text"] and set(stall["Allocs"]) == {one["ID"] for one in lab.live("web")}
    assert stall["Remedies"] == lab.explain("web")["Stalls"][0]["Remedies"] != []
    change = stall["Remedies"][0]["Change"]
    lab.add_nodes(change["Nodes"])
    rest(lab)
    assert "a" not in lab.where("web")
    assert (kinds(lab), lab.placement("web")["State"], lab.get(f"/v1/node/{node_id('a')}")["Drain"]) == (
        [],
        "placed",
        False,
    )


def test_a_drain_waits_for_health_and_for_an_end_that_are_overdue(lab):
    deploy(lab, job("web", group(count=2)))
    lab.add_nodes([node("b")])
    drain(lab, "a", 0)
    lab.wait(131)
    assert {one["Text"] for one in stalls(lab)} == {
        "1 allocation of web stays on a until the node reports the end, which is overdue.",
        "1 allocation of web stays on a until the health of 1 allocation on b is reported.",
    }
    lab.put(f"/v1/node/{node_id('a')}/drain", {"DrainSpec": None})
    assert kinds(lab) == []


def test_a_drain_waits_for_batch_work_until_whatever_deadline_it_is_given(lab):
    deploy(lab, job("web", kind="batch"))
    drain(lab, "a", 0)
    assert [(one["Kind"], one["Until"], one["Then"]) for one in stalls(lab)] == [("drain", 0, "")]
    drain(lab, "a", HOUR)
    assert seconds_left(stalls(lab)[0]) == 3600
    lab.report(lab.live("web"), "complete")
    assert kinds(lab) == []


@pytest.mark.parametrize(("memory", "words"), [(100, "has not ended"), (5000, "5000 MB of memory")])
def test_a_periodic_job_is_stalled_once_it_has_skipped_a_launch(lab, memory, words):
    spec = job("web", group(memory=memory), kind="batch", Periodic={"Spec": "@yearly", "ProhibitOverlap": True})
    lab.submit(spec)
    lab.put("/v1/job/web/periodic/force")
    assert kinds(lab) == []
    lab.wait(367 * 24 * 3600)
    [stall], [child] = stalls(lab), models.Job.objects.filter(parent_id="web")
    assert stall["Kind"] == "overlap" and words in stall["Text"]
    assert stall["Commands"] == [f"nomad job stop -namespace=default {child.job_id}"]
    assert bool(lab.explain("web")["Stalls"][0]["Remedies"]) == (memory == 5000)
    overlapping = copy.deepcopy(spec)
    overlapping["Periodic"]["ProhibitOverlap"] = False
    lab.submit(overlapping)
    lab.wait(367 * 24 * 3600)
    assert kinds(lab) == []


def test_a_mirror_tells_of_a_job_that_nomad_has_not_tried_again(lab):
    lab.run(job("web", group(memory=5000)))
    models.Ledger.objects.update(mirror_of="http://nomad.example:4646")
    assert kinds(lab) == []
    with writing("mirror") as write:
        write.conclude(("default", "web"), Outcome(queued={"app": 1}, cause=ROOM_FOUND))
    [stall] = all_stalls()
    assert (stall.kind, stall.commands) == ("not-retried", ["nomad job eval -namespace=default web"])


def test_only_the_jobs_that_changed_are_read_again(lab, django_assert_max_num_queries):
    for name in ("web", "api"):
        roll(lab, name=name, count=1, Canary=1)
    rest(lab)
    assert len(all_stalls()) == 2
    lab.put(f"/v1/deployment/promote/{deployment(lab)['ID']}", {"All": True})
    with django_assert_max_num_queries(40) as seen:
        assert [stall.job_id for stall in all_stalls()] == ["api"]
    assert not [query for query in seen if "cluster_allocation" in query["sql"] and "'api'" in query["sql"]]
    assert all_stalls("elsewhere") == []


def test_the_allocations_of_a_young_rollout_are_read_only_once_it_may_be_late(lab, django_assert_max_num_queries):
    roll(lab)
    lab.wait(120)
    with django_assert_max_num_queries(40) as seen:
        assert all_stalls() == []
    assert not [query for query in seen if "document FROM cluster_allocation" in query["sql"]]
    lab.ahead += 15 * SECOND  # with no write
    assert [stall.kind for stall in all_stalls()] == ["health"]


@pytest.mark.parametrize(("status", "healthy"), [("running", False), ("failed", None)])
def test_a_young_rollout_may_be_unhealthy_already(lab, status, healthy):
    roll(lab)
    assert kinds(lab) == []
    lab.report(newest(lab), status, healthy=healthy)
    assert kinds(lab) == ["unhealthy"]


def test_a_young_rollout_does_not_hide_an_older_allocation_that_never_started(lab):
    spec = job("web", group(count=2, memory=50), Update={"ProgressDeadline": 2 * HOUR})
    lab.run(spec)
    lab.wait(400)
    spec["TaskGroups"][0]["Tasks"][0]["Config"]["image"] = "app:2"
    lab.run(spec)
    assert kinds(lab) == ["starting"]


def test_metrics_count_stalls_by_kind(lab):
    roll(lab, Canary=1)
    rest(lab)
    lab.wait(60)
    lines = dict(line.rsplit(" ", 1) for line in lab.raw("GET", "/metrics").decode().splitlines())
    assert [lines[f'placewise_stalled_jobs{{kind="{kind}"}}'] for kind in ("promotion", "drain")] == ["1.0", "0.0"]
    assert 60 <= float(lines['placewise_stalled_seconds{job_id="web",kind="promotion",namespace="default"}']) < 120
