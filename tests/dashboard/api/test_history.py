"""The past through the API: moments, timelines, episodes and the time waited."""

import pytest
from django.db import transaction

from cluster import history, models
from cluster.mirror.status import update_status
from cluster.operations import open_cluster
from cluster.operations.history import sweep_history
from cluster.spec.errors import ReadOnly
from cluster.spec.times import rfc3339
from scheduler.worker.chronicling import Chronicler
from tests.support import clock, stalling
from tests.support.builders import SECOND, constraint, group, job, node, node_id, on_node
from tests.support.expect import refused
from tests.support.task_events import RECEIVED, driver_failure

MINUTE = 60 * SECOND


def this_moment(lab):
    lab.wait(1)
    moment = rfc3339(clock.now_ns())
    lab.wait(1)
    return moment


def block_web(lab):
    lab.add_nodes([node("old", memory=1000), node("elsewhere", pool="lab"), node("tiny", memory=300)])
    lab.run(job("bystander", NodePool="lab"))
    lab.run(job("small", Constraints=[on_node("tiny")]))
    lab.run(job("hog", group(memory=777), Priority=60))
    lab.run(job("web", group(memory=600)))


def texts(events):
    return [event["Text"] for event in events]


def episode(lab, name="web", query=""):
    [only] = lab.get(f"/v1/episodes?job={name}{query}")
    return only


def test_a_past_moment_answers_as_it_did_when_its_evidence_is_long_gone(lab):
    block_web(lab)
    then, before = this_moment(lab), lab.explain("web")["Groups"]["app"]
    lab.add_nodes([node("new", memory=700)])
    lab.stop("hog", purge=True)
    lab.put(f"/v1/node/{node_id('old')}/purge")
    lab.settle()
    lab.put("/v1/system/gc")
    after = lab.get(f"/v1/job/web/explain?at={then}")["Groups"]["app"]
    assert [after[key] for key in ("Summary", "Funnel", "Nodes")] == [
        before[key] for key in ("Summary", "Funnel", "Nodes")
    ]
    assert texts(after["Remedies"]) == texts(before["Remedies"])
    assert (lab.get(f"/v1/job/web/placement?at={then}")["State"], lab.placement("web")["State"]) == (
        "blocked",
        "placed",
    )
    assert sorted(one["Name"] for one in lab.get(f"/v1/nodes?at={then}")) == ["elsewhere", "old", "tiny"]
    assert lab.get(f"/v1/stuck?at={then}")["Summary"] == "1 job is blocked, by 1 cause."
    assert lab.get("/v1/stuck")["Summary"] == "No job is blocked."


@pytest.mark.parametrize(
    ("at", "cause"),
    [
        ("2001-01-01T00:00:00Z", "before history begins"),
        ("0001-01-01T00:00:00Z", "before history begins"),
        ("2200-01-01T00:00:00Z", "still to come"),
        ("9999-12-31T23:59:59-23:00", "still to come"),
        ("yesterday-ish", "is no time"),
        ("", "is no time"),
    ],
)
def test_the_present_is_never_passed_off_as_the_past(lab, at, cause):
    refused(lab, "GET", f"/v1/stuck?at={at}", None, (400,), cause)


def test_a_time_may_be_typed_in_any_zone(lab):
    block_web(lab)
    lab.wait(3 * 3600)
    then = rfc3339(clock.now_ns() + 3600 * SECOND)[:19]
    lab.wait(10)
    lab.stop("web", purge=True)
    for at in (f"{then}%2B02:00", f"{then}+02:00", f"{then.lower()}%2B0200"):
        assert lab.get(f"/v1/job/web/placement?at={at}")["State"] == "blocked"


def test_nothing_is_written_in_the_past(lab):
    block_web(lab)
    then, index = this_moment(lab), models.Ledger.read().index
    refused(lab, "DELETE", f"/v1/job/hog?at={then}", None, (400,), "not changed")
    refused(lab, "PUT", f"/v1/jobs?at={then}", {"Job": job("new")}, (400,), "not changed")
    for write in (open_cluster, lambda: models.Job.objects.update(state="placed")):
        with pytest.raises(ReadOnly), transaction.atomic(), history.at(history.moment_of(index)):
            write()
    assert models.Ledger.read().index == index


@pytest.mark.parametrize("purge", [True, False], ids=["purged", "collected"])
def test_a_jobs_secrets_leave_history_with_it(reporting, purge):
    reporting.add_nodes([node("a")])
    spec = job("web")
    spec["TaskGroups"][0]["Tasks"][0]["Env"] = {"PASSWORD": "hunter2"}
    reporting.put("/v1/jobs", {"Job": spec, "Submission": {"Source": "hunter2", "Format": "hcl2"}})
    states = {"main": {"State": "pending", "Events": [RECEIVED, driver_failure("no such user hunter2")]}}
    report = {"ID": reporting.live("web")[0]["ID"], "ClientStatus": "pending", "TaskStates": states}
    reporting.put("/v1/allocations/status", {"Allocs": [report]})
    then = this_moment(reporting)
    assert b"hunter2" in reporting.raw("GET", f"/v1/job/web/allocations?at={then}")
    reporting.stop("web", purge=purge)
    stalling.rest(reporting)
    reporting.put("/v1/system/gc")
    assert reporting.get("/v1/jobs") == []
    assert "hunter2" not in repr([list(past.objects.values()) for past in models.PAST.values()])
    assert reporting.get(f"/v1/job/web?at={then}")["TaskGroups"][0]["Count"] == 1


def test_an_episode_names_the_job_that_took_the_room_and_the_node_that_brought_relief(lab):
    block_web(lab)
    during = this_moment(lab)
    assert (episode(lab)["End"], episode(lab)["EndedBy"]) == (0, None)
    lab.wait(58)
    lab.add_nodes([node("new", memory=700)])
    lab.add_nodes([node("useless", memory=100)])
    lab.settle()
    lab.stop("hog", purge=True)
    lab.put("/v1/system/gc")
    told = episode(lab)
    assert (told["End"] - told["Start"]) // MINUTE == 1
    assert [one["Cause"] for one in told["Causes"]] == ["Not enough memory"]
    assert texts(told["LedUpTo"]) == ["hog took memory, with 1 allocation on old."]
    assert told["EndedBy"]["Text"] == "Node new joined."
    assert episode(lab, query=f"&at={during}")["End"] == 0


@pytest.mark.parametrize(
    ("relief", "said"),
    [
        (lambda lab: lab.stop("hog"), "1 allocation of hog ended on old."),
        (lambda lab: lab.stop("hog", purge=True), "1 allocation of hog was removed from old."),
        (lambda lab: lab.submit(job("web", group(memory=100))), "Version 1 of web was submitted."),
        (lambda lab: lab.stop("web"), "web was stopped."),
        (lambda lab: lab.stop("web", purge=True), "web was removed."),
        (lambda lab: lab.add_nodes([node("old", memory=2000)]), "Node old changed its size."),
    ],
)
def test_what_ended_an_episode(lab, relief, said):
    block_web(lab)
    lab.wait(30)
    lab.stop("bystander")
    relief(lab)
    lab.settle()
    assert episode(lab)["EndedBy"]["Text"] == said


def test_an_outage_is_traced_to_the_nodes_that_would_have_done(lab):
    lab.add_nodes([node(name, meta={"rack": name[0]}) for name in ("a1", "a2", "b1")])
    lab.run(job("web", Constraints=[constraint("${meta.rack}", "=", "a")]))
    for name in ("b1", "a1", "a2"):
        lab.set_node_status(name, "down")
        lab.wait(5)
    assert texts(episode(lab)["LedUpTo"]) == ["Node a2 went down.", "Node a1 went down."]
    lab.set_node_status("a1", "ready")
    lab.settle()
    assert episode(lab)["EndedBy"]["Text"] == "Node a1 came back."


def test_a_quota_is_traced_to_its_holders(lab):
    lab.add_nodes([node("a"), node("b")])
    lab.quota("team", MemoryMB=1000)
    for name, host in (("hog", "a"), ("web", "b")):
        lab.run(job(name, group(memory=700), Namespace="team", Constraints=[on_node(host)]))
    lab.wait(30)
    lab.call("DELETE", "/v1/job/hog?namespace=team")
    lab.settle()
    told = episode(lab, query="&namespace=team")
    assert texts(told["LedUpTo"]) == ["hog took part of quota team, with 1 allocation on a."]
    assert told["EndedBy"]["Text"] == "hog was stopped."


def test_a_change_of_cause_or_version_is_the_same_episode_and_a_new_wait_is_another(lab):
    block_web(lab)
    lab.wait(60)
    lab.run(job("web", group(count=2, driver="java")))
    lab.wait(120)
    lab.run(job("web", group(memory=10)))
    lab.run(job("web", group(memory=900)))
    lab.wait(600)
    later, first = lab.get("/v1/episodes")
    assert [(one["Missing"], (one["End"] - one["Start"]) // MINUTE) for one in first["Causes"]] == [(1, 1), (2, 2)]
    assert "java" in first["Summary"] and later["Start"] >= first["End"] and not later["End"]
    waited = [(one["Cause"], one["Waited"] // MINUTE, one["Episodes"]) for one in lab.get("/v1/time-waited")]
    assert waited == [("Not enough memory", 11, 2), (first["Causes"][1]["Cause"], 2, 1)]
    chart = lab.get(f"/v1/waiting?since={first['Start']}&steps=4")
    assert [step["Allocations"] for step in chart] == [2, 1, 1, 1]
    assert lab.get(f"/v1/stuck?remedies=false&at={rfc3339(chart[0]['At'] + 1000)}")["Causes"][0]["Missing"] == 2


def test_a_stall_is_an_episode_too(reporting):
    reporting.add_nodes([node("a")])
    stalling.roll(reporting, Canary=1)
    stalling.rest(reporting)
    chronicler = Chronicler()
    for _ in range(2):
        reporting.wait(5)
        chronicler.keep_history()
    assert (episode(reporting)["Kind"], episode(reporting)["End"]) == ("promotion", 0)
    reporting.put(f"/v1/deployment/promote/{stalling.deployment(reporting)['ID']}", {"All": True})
    chronicler.keep_history()
    assert episode(reporting)["EndedBy"]["Text"] == "The rollout of web's version 1 was promoted."


def test_a_mirror_that_hears_nothing_notes_no_stall(reporting):
    reporting.add_nodes([node("a")])
    stalling.roll(reporting)
    update_status("http://nomad.example:4646", connected=True, heard_at=clock.now_ns())
    reporting.ahead += 5 * MINUTE
    Chronicler().keep_history()
    assert not models.Wait.objects.exists(), "the rollout may have ended long ago"
    update_status("http://nomad.example:4646", heard_at=clock.now_ns())
    Chronicler().keep_history()
    assert episode(reporting)["Kind"] == "health"


def test_an_episode_outlasts_the_history_of_its_start(lab):
    block_web(lab)
    lab.wait(60)
    Chronicler().keep_history()
    lab.run(job("web", group(count=2, memory=600)))
    then = this_moment(lab)
    lab.stop("bystander")
    lab.wait(60)
    assert sum(sweep_history(clock.now_ns() - SECOND))
    refused(lab, "GET", f"/v1/stuck?at={then}", None, (400,), "before history begins")
    assert [one["JobID"] for one in episode(lab)["LedUpTo"]] == ["hog"]
    assert not any(past.objects.exists() for past in models.PAST.values())
    assert texts(lab.get("/v1/timeline?job=web")) == ["History begins, with web blocked."]


def test_history_that_is_turned_off_keeps_nothing_and_begins_anew(lab, settings):
    block_web(lab)
    then, settings.HISTORY_DAYS = this_moment(lab), 0
    open_cluster()
    refused(lab, "GET", f"/v1/stuck?at={then}", None, (400,), "turned off")
    list(sweep_history(clock.now_ns()))
    lab.stop("bystander", purge=True)
    assert not any(
        model.objects.exists() for model in (*models.PAST.values(), models.Commit, models.Event, models.Wait)
    )
    settings.HISTORY_DAYS = 7
    open_cluster()
    refused(lab, "GET", f"/v1/stuck?at={then}", None, (400,), "before history begins")
    assert episode(lab)["End"] == 0, "a job that was stuck already has its episode"


def test_the_timeline_of_a_node_has_its_own_events_and_its_work(lab):
    lab.add_nodes([node("a"), node("b")])
    lab.run(job("web", group(count=2), Constraints=[on_node("a")]))
    lab.set_node_status("a", "down")
    lab.settle()
    lab.put("/v1/system/gc")
    events = lab.get(f"/v1/timeline?node={node_id('a')}")
    assert {event["NodeID"] for event in events} == {node_id("a")}
    assert texts(events) == [
        "Node a was removed.",
        "2 allocations of web were lost on a.",
        "Node a went down.",
        "2 allocations of web were placed on a.",
        "Node a joined.",
    ]


def test_the_timeline_of_a_job(lab):
    lab.add_nodes([node("a", memory=300)])
    lab.run(job("other", group(memory=10)))
    for count in (1, 3):
        lab.run(job("web", group(count=count, Update={"MaxParallel": 0})))
    lab.stop("web", purge=True)
    assert texts(lab.get("/v1/timeline?job=web"))[::-1] == [
        "web was submitted.",
        "1 allocation of web was placed.",
        "Version 1 of web was submitted, for 3 allocations in place of 1.",
        "1 allocation of web was placed.",
        "web began to wait: not enough memory.",
        "web was removed.",
        "web stopped waiting.",
    ]


def test_pages_of_a_timeline_miss_and_repeat_nothing(lab):
    lab.add_nodes([node(f"n{number}") for number in range(7)])
    lab.set_node_status("n0", "down")
    paged, token = [], ""
    while token is not None:
        reply = lab.request("GET", f"/v1/timeline?per_page=3&next_token={token}")
        paged, token = (
            paged + lab.get(f"/v1/timeline?per_page=3&next_token={token}"),
            reply.headers.get("X-Nomad-NextToken"),
        )
    assert paged == lab.get("/v1/timeline") and len(paged) == 9
    assert texts(lab.get(f"/v1/timeline?since={paged[0]['Time']}")) == ["Node n0 went down."]
    for query in ("since=soon", "next_token=x", "per_page=5000", "since=2100-01-01T00:00:00Z", "job=web&namespace=*"):
        refused(lab, "GET", f"/v1/timeline?{query}", None, (400,))
