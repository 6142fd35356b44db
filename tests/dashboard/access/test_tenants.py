"""What a team is told, and may do, beside another."""

import json

import pytest
from django.test import Client

from cluster import models
from cluster.events.changes import changes_after
from cluster.events.frames import encoded
from dashboard.server.answers import WATCH
from dashboard.why.client import advice_on
from tests.dashboard.pages.visitor import Visitor
from tests.support.builders import job, node, node_id
from tests.support.stalling import drain
from tests.support.tenants import MARK, OURS, THEIRS, ours, run_as, tenant, theirs

WHOLE_CAUSE = (
    "memory is waiting: it needs 600 MB of memory, and the only matching node has 100 MB free, "
    "the rest held by 2 jobs in other namespaces (800 MB) and a (100 MB)."
)


@pytest.fixture
def teams(lab, settings):
    """`memory` waits for the room that `a` and two jobs of the other team hold. Sign-in is on."""
    lab.add_nodes([node("n1", memory=1000)])
    for name in (OURS, THEIRS):
        lab.put("/v1/namespace", {"Name": name})
    jobs = theirs("big", memory=500), theirs("small", memory=300), ours("a", memory=100), ours("memory", memory=600)
    run_as(lab, "", *jobs)
    settings.SIGN_IN = True
    return lab


def summaries(client):
    explanation = client.get(f"/v1/job/memory/explain?namespace={OURS}").json()
    return {
        "now": explanation["Summary"],
        "attempt": explanation["Attempts"][-1]["Summary"],
        "record": client.get(f"/v1/evaluation/{explanation['CurrentEval']}/explain").json()["Summary"],
        "standing": client.get(f"/v1/job/memory/placement?namespace={OURS}").json()["Summary"],
        "stuck": client.get("/v1/stuck?remedies=false").json()["Causes"][0]["Jobs"][0]["Summary"],
        "episode": client.get("/v1/episodes").json()[0]["Summary"],
    }


def test_each_reader_gets_the_whole_cause_in_their_own_words(teams):
    confined, everywhere = tenant("vic", ("viewer", OURS)), tenant("root", ("viewer", ""))
    assert set(summaries(confined).values()) == {WHOLE_CAUSE}
    [named] = set(summaries(everywhere).values())
    assert named.endswith("held by zq-big in zq-team (500 MB), zq-small in zq-team (300 MB) and a (100 MB).")
    [reason] = confined.get(f"/v1/job/memory/explain?namespace={OURS}").json()["Groups"]["app"]["Nodes"][0]["Reasons"]
    assert [(one["JobID"], one["Amount"]) for one in reason["Holders"]] == [("", 500), ("", 300), ("a", 100)]
    [episode] = confined.get("/v1/episodes").json()
    assert "A job in another namespace was given room." in [event["Text"] for event in episode["LedUpTo"]]


def test_a_standing_that_an_earlier_release_stored_gives_the_cause_alone_until_it_is_refreshed(teams):
    row = models.Job.objects.filter(job_id="memory")
    outcome = json.loads(row.get().outcome_document)
    del outcome["Confined"]
    row.update(outcome_document=json.dumps(outcome))
    client = tenant("vic", ("viewer", OURS))
    assert summaries(client)["standing"] == "memory is waiting. Not enough memory."
    teams.wait(1)
    assert summaries(client)["standing"] == WHOLE_CAUSE


def test_a_drain_that_another_team_holds_up_does_not_look_well(teams, settings):
    settings.SIGN_IN = False
    run_as(teams, "", *(theirs(name, fields={"Type": "batch"}, memory=20) for name in ("batch", "batch2")))
    drain(teams, "n1", 0)
    teams.settle()
    settings.SIGN_IN = True
    client = tenant("vic", ("viewer", OURS))
    answer = client.get(f"/v1/node/{node_id('n1')}/explain")
    assert "jobs in other namespaces" in answer.json()["Summary"] and MARK not in answer.text
    assert client.get(f"/nodes/{node_id('n1')}").text.count("A job in another namespace holds up the drain.") == 1


def test_a_team_with_nothing_yet_is_not_told_that_the_cluster_is_empty(teams):
    visitor = Visitor()
    visitor.client = tenant("nina", ("viewer", "default"))
    for url, words in {
        "/": "No job is blocked in namespace default.",
        "/quotas": "No quota limits a namespace of yours.",
        "/volumes": "is registered in a namespace of yours.",
        f"/nodes/{node_id('n1')}": "It holds 3 of other namespaces, which are not listed. No allocations of yours.",
    }.items():
        assert words in visitor.open(url).text


def test_why_blames_the_token_only_where_that_is_the_fault(teams):
    viewer = tenant("vic", ("viewer", OURS))
    for client, url, advice in [
        (viewer, "/v1/job/memory/explain", "\nName another namespace with -namespace or NOMAD_NAMESPACE."),
        (viewer, "/v1/studies", ""),
        (Client(), "/v1/job/memory/explain", "\nSet NOMAD_TOKEN to a token of this Placewise."),
    ]:
        assert advice_on(client.get(url).text) == advice
    assert "-namespace" in advice_on(viewer.put("/v1/explain", json.dumps({"Job": job("web")})).text)


def test_the_event_stream_has_only_what_is_in_sight(teams):
    client = tenant("vic", ("viewer", OURS))
    subscription, again = (getattr(client.get("/v1/event/stream?namespace=*"), WATCH) for _ in range(2))
    frames = b"".join(subscription.frames(encoded(changes_after({"*": 0}).found, subscription.redaction), 0, 0))
    assert b'"Key":"memory"' in frames and b'"Topic":"Node"' in frames and MARK.encode() not in frames
    assert again.redaction == subscription.redaction, "or the stream would end at its first heartbeat"
    client.get("/").wsgi_request.user.grants.create(role="viewer", namespace=THEIRS)
    assert getattr(client.get("/v1/event/stream?namespace=*"), WATCH).redaction != subscription.redaction


def test_a_viewer_everywhere_writes_and_sees_secrets_only_where_it_submits(teams):
    client = tenant("sam", ("viewer", ""), ("submitter", OURS))
    listed = client.get(f"/v1/node/{node_id('n1')}/allocations").json()
    configs = {one["JobID"]: bool(one["Job"]["TaskGroups"][0]["Tasks"][0]["Config"]) for one in listed}
    assert configs == {"a": True, "zq-big": False, "zq-small": False}
    stops = {one["JobID"]: client.put(f"/v1/allocation/{one['ID']}/stop").status_code for one in listed}
    assert stops == {"a": 200, "zq-big": 403, "zq-small": 403}
    for spec, query, status in [(ours("new"), "", 200), (theirs("new"), "", 403), (ours("new"), THEIRS, 403)]:
        assert client.put(f"/v1/jobs?namespace={query}", json.dumps({"Job": spec})).status_code == status
    assert client.delete(f"/v1/job/zq-big?namespace={THEIRS}").status_code == 403


def test_a_job_named_like_a_part_of_a_route_is_no_way_round(teams):
    run_as(teams, "", theirs("x/plan"), theirs("x/services"))
    for client in (tenant("sam", ("submitter", OURS)), Client()):
        for method, part in (("DELETE", "plan"), ("GET", "plan"), ("GET", "services")):
            real, absent = (client.generic(method, f"/v1/job/{id}/{part}?namespace={THEIRS}") for id in ("zq-x", "no"))
            assert real.status_code == absent.status_code != 200


def test_a_remedy_is_applied_unless_it_stops_anothers_work_or_changes_the_cluster(teams, settings):
    settings.SIGN_IN = False
    teams.add_nodes([node("n2", memory=550, dc="dc2")])
    teams.put("/v1/operator/scheduler/configuration", {"PreemptionConfig": {"ServiceSchedulerEnabled": True}})
    run_as(teams, "", theirs("low", "n2", {"Priority": 10}, memory=300))
    run_as(teams, "", ours("urgent", fields={"Priority": 90, "Datacenters": ["dc22"]}, memory=400))
    settings.SIGN_IN = True
    visitor = Visitor()
    visitor.client = tenant("olga", ("operator", OURS))
    for id, words, lack in [
        ("urgent", "dc22 to dc2", "a role in another namespace, as it stops work there"),
        ("memory", "Add 1 node", "the operator role in every namespace"),
    ]:
        review = visitor.review(f"/jobs/{OURS}/{id}", words)
        assert f"Applying this takes {lack}." in review.text and MARK not in review.html
        assert lack in visitor.post(review.url, {"harm": ""}, 403).text
    review = visitor.review(f"/jobs/{OURS}/memory", "Lower memory")
    assert "Applied: Lower memory" in visitor.post(review.url, review.hidden).text
