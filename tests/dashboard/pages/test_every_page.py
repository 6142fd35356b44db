"""What holds for all pages: safe text, working links, cheap lists and quiet polls."""

import time

import pytest

from cluster.spec.base import SECOND
from dashboard.pages import live
from tests.support.builders import constraint, group, job, node

MARKUP = "<blink>\"'&amp;/ünï/名前"
IDS = [MARKUP, "..", ".", "a/../b", "web/evaluations", "a~2Fb", "50%?x#y\\z"]


def test_any_name_shows_as_text_and_every_link_works(lab, visitor):
    lab.add_nodes([node(MARKUP, dc=MARKUP, node_class=MARKUP, meta={MARKUP: MARKUP}, memory=1000)])
    lab.put("/v1/quota", {"Name": "team", "Description": MARKUP})
    for id in IDS[1:]:
        lab.run(job(id, group(memory=10)))
    lab.run(job(MARKUP, group(MARKUP, memory=900)))
    lab.run(job("held", group("items", memory=500)))
    lab.run(job("picky", Constraints=[constraint("${node.class}", "!=", MARKUP)]))

    listing = visitor.open("/jobs")
    for id in IDS:
        url = next(url for url, label in listing.links if label == id)
        assert f"{id} is placed" in visitor.open(url).text
    pages = list(visitor.crawl())
    assert len(pages) > 100
    assert [page.url for page in pages if any(tag == "blink" for tag, _ in page.elements)] == []


@pytest.mark.parametrize("path", ["/jobs", "/evaluations", "/nodes", "/jobs/default/cache/evaluations", "/fix"])
def test_odd_parameters_do_no_harm(stuck, visitor, path):
    for value in ("%00", "-1", "9" * 5000, "²", "%ff"):
        names = ("q", "page", "skip", "namespace", "state", "result", "sort", "cause", "stall")
        assert visitor.open(f"{path}?{'&'.join(f'{name}={value}' for name in names)}").text


@pytest.mark.parametrize(
    ("url", "queries"),
    [
        ("/", 16),
        ("/jobs", 8),
        ("/evaluations", 6),
        ("/nodes", 5),
        ("/quotas", 6),
        ("/jobs/default/web/allocations", 7),
        ("/jobs/default/web/evaluations", 11),
    ],
)
def test_a_list_takes_the_same_few_queries_at_any_length(lab, visitor, django_assert_num_queries, url, queries):
    for size in (2, 6):  # from two blocked jobs on, the front page looks for a root cause
        for number in range(size):
            lab.add_nodes([node(f"n{number}")])
            lab.quota(f"team{number}", CPU=1)
            lab.run(job(f"job{number}", Namespace=f"team{number}"))
            lab.run(job("web", group(count=number + 1)))
        visitor.open(url)  # brings the snapshot and the stalls up to date
        with django_assert_num_queries(queries):
            visitor.open(url)


def test_a_poll_gets_204_until_something_changes(lab, visitor):
    seen = {"X-Seen": visitor.open("/jobs").value("data-version")}
    assert visitor.client.get("/jobs", headers=seen).status_code == 204
    lab.submit(job("web"))
    assert visitor.client.get("/jobs", headers=seen).status_code == 200


def test_a_poll_learns_that_the_worker_is_away_though_nothing_was_written(lab, visitor, monkeypatch):
    lab.submit(job("web"))
    page = visitor.open("/")
    assert "worker is away" not in page.text
    monkeypatch.setattr(live, "time_ns", lambda: time.time_ns() + 30 * SECOND)
    assert b"worker is away" in visitor.client.get("/", headers={"X-Seen": page.value("data-version")}).content

    lab.put("/v1/operator/scheduler/configuration", {"PauseEvalBroker": True})
    text = visitor.open("/").text
    assert "Scheduling is paused" in text
    assert "worker is away" not in text
    lab.put("/v1/operator/scheduler/configuration", {"PauseEvalBroker": False})
    lab.settle()


def test_jobs_are_found_by_name_cause_and_state(stuck, visitor):
    def found(query):
        return [label for url, label in visitor.open(f"/jobs?{query}").links if url.startswith("/jobs/")]

    assert found("") == ["cache", "hog"]
    assert found("q=HO") == found("state=placed") == ["hog"]
    assert found("q=memory") == ["cache"]
    assert found("type=batch") == []


@pytest.mark.parametrize("role", ["viewer", "operator"])
def test_only_those_who_may_use_the_admin_are_led_there(lab, stuck, signed_in, role):
    lab.put("/v1/quota", {"Name": "team"})
    pages = list(signed_in(role).crawl())
    labels = {label for page in pages for url, label in page.links if url.startswith("/admin")}
    assert labels == ({"Admin", "Add", "Edit in the admin", "add an alert rule"} if role == "operator" else set())
