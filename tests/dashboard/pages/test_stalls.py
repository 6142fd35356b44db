import re

import pytest

from cluster import models
from tests.dashboard.pages.visitor import Page
from tests.support.builders import SECOND, group, job, node, node_id
from tests.support.stalling import HOUR, deploy, deployment, drain, newest, rest, roll

WEB, NODE = "/jobs/default/web", f"/nodes/{node_id('a')}"


@pytest.fixture
def lab(reporting):
    reporting.add_nodes([node("a")])
    return reporting


@pytest.fixture
def canary(lab):
    roll(lab, Canary=1)
    rest(lab)


@pytest.fixture
def held_drain(lab):
    deploy(lab, job("web", kind="batch"))
    lab.add_nodes([node("b")])
    drain(lab, "a", HOUR)


def forms(page):
    """By the words on their buttons: where each is sent, and with what."""
    found = re.findall(r'<form method="post" action="([^"]+/act)">(.*?)<button[^>]*>(.*?)</button>', page.html, re.S)
    return {label: (url, dict(re.findall(r'name="(\w+)" value="([^"]*)"', body))) for url, body, label in found}


def press(visitor, url, label):
    return visitor.post(*forms(visitor.open(url))[label])


def test_the_front_page_is_not_all_well_and_one_click_leads_to_the_fix(lab, visitor, canary):
    front = visitor.open("/")
    assert "1 job is stalled." in front.text and "Every job that should run" not in front.text
    assert "Awaits promotion web" in front.text and "on their way" not in front.text
    page = visitor.open(front.link("Open"))
    assert f"nomad deployment promote -namespace=default {deployment(lab)['ID']}" in page.text
    assert "Rollout of version 1" in page.text and "1 new and healthy 3 old" in page.text
    assert [one["class"] for _, one in page.elements if "square" in one.get("class", "")] == [
        "square good",
        *["square quiet"] * 3,
    ]
    assert "waits for someone to promote it" in visitor.open(f"{WEB}/versions").text


def test_a_second_click_repeats_the_answer_and_an_old_page_does_nothing(lab, visitor, canary):
    form, older = forms(visitor.open(WEB))["Promote the canaries"], forms(visitor.open(WEB))["Fail the deployment"]
    assert "Done: Promote the canaries." in visitor.post(*form).text
    index = models.Ledger.read().index
    assert "Done: Promote the canaries." in visitor.post(*form).text
    assert "Nothing was done: web has changed" in visitor.post(*older).text
    assert "Nothing was done" in visitor.post(form[0], {"verb": "explode", "node": "?/\n"}, 404).text
    assert models.Ledger.read().index == index
    assert deployment(lab)["TaskGroups"]["app"]["Promoted"]


def test_a_deployment_is_resumed_failed_and_reverted(lab, visitor):
    roll(lab)
    lab.put(f"/v1/deployment/pause/{deployment(lab)['ID']}", {"Pause": True})
    press(visitor, WEB, "Resume the deployment")
    assert deployment(lab)["Status"] == "running"
    lab.report(newest(lab), "running", healthy=False)
    press(visitor, WEB, "Fail the deployment")
    assert deployment(lab)["Status"] == "failed"
    press(visitor, WEB, "Revert to version 0")
    reverted = lab.get("/v1/job/web")
    assert (reverted["Version"], reverted["TaskGroups"][0]["Tasks"][0]["Config"]["image"]) == (2, "app:1")


def test_a_failed_allocation_is_rescheduled_without_its_delay(lab, visitor):
    roll(lab)
    [bad] = newest(lab)
    lab.report([bad], "failed", healthy=False)
    press(visitor, WEB, "Reschedule now")
    lab.settle()
    [new] = newest(lab)
    assert new["ID"] != bad["ID"] and lab.explain("web")["Stalls"] == []


def test_a_node_shows_its_drain_which_only_an_operator_may_end(lab, visitor, held_drain, signed_in, settings):
    page = visitor.follow("/", "Open")
    assert page.url == NODE and "until the batch work ends" in page.text and "1 still to move" in page.text
    assert "in 59 min its deadline stops whatever is left" in page.text
    [form] = forms(page).values()
    submitter = signed_in("submitter")
    assert forms(submitter.open(NODE)) == {} and "nomad node drain -disable" in submitter.open(NODE).text
    submitter.post(*form, 403)
    assert signed_in("operator").post(*form).url == NODE
    assert models.Node.objects.get(name="a").state == "ready"


def test_a_drain_that_lacks_room_is_offered_the_remedy_that_lets_it_finish(lab, visitor):
    deploy(lab, job("web", group(count=2)))
    drain(lab, "a", HOUR)
    source = visitor.open(NODE).value("data-source", **{"class": "row first-remedy"})
    assert "What would fix it: Add 1 node like a" in visitor.open(source).text
    text = visitor.open(WEB).text
    assert "stays on a until a replacement runs." in text and text.count(lab.explain("web")["Summary"]) == 1


def test_a_viewer_and_a_mirror_get_commands_and_no_buttons(visitor, canary, signed_in, settings):
    form = forms(visitor.open(WEB))["Promote the canaries"]
    viewer = signed_in("viewer")
    assert forms(viewer.open(WEB)) == {}
    viewer.post(*form, 403)
    settings.SIGN_IN = False
    models.Ledger.objects.update(mirror_of="http://nomad.example:4646")
    assert forms(visitor.open(WEB)) == {} and "nomad deployment promote" in visitor.open(WEB).text
    assert "Nothing was done: Placewise mirrors" in visitor.post(*form).text


def test_lists_put_stalls_first_and_filter_by_them(lab, visitor, held_drain):
    deploy(lab, job("api"))
    listed = {query: [row["Job"] for row in visitor.download(f"/jobs{query}")] for query in ("", "?stall=drain")}
    assert listed == {"": ["web", "api"], "?stall=drain": ["web"]}
    assert visitor.download("/jobs?stall=any")[0]["Stall"] == "drain"
    assert "Placed Stalled 1 allocation of web stays on a" in visitor.open("/jobs").text
    assert "No job matches" in visitor.open("/jobs?stall=promotion").text
    assert [row["Node"] for row in visitor.download("/nodes?stall=any")] == ["a"]
    assert "No node matches" in visitor.open("/nodes?stall=promotion").text


@pytest.mark.parametrize("url", ["/", "/jobs", WEB, NODE])
def test_a_stall_that_comes_with_time_alone_reaches_an_open_page(lab, visitor, url):
    roll(lab)
    stopped = [one for one in lab.allocs("web") if one["DesiredStatus"] == "stop"]
    lab.report(stopped, "complete")
    seen = {"X-Seen": visitor.open(url).value("data-version")}
    assert visitor.client.get(url, headers=seen).status_code == 204
    lab.ahead += 131 * SECOND
    assert "is still waiting" in Page(visitor.client.get(url, headers=seen)).text
