"""Pages as of a past moment."""

import time

import pytest
from django.urls import resolve

from cluster import models
from cluster.operations import open_cluster
from cluster.operations.history import note_absence
from cluster.spec.times import rfc3339
from dashboard.pages.history.addresses import kept_at
from dashboard.pages.urls import urlpatterns
from tests.dashboard.pages.visitor import times_in
from tests.support.builders import SECOND, group, job, node, node_id
from tests.support.stalling import rest, roll
from tests.support.storage import csi_node, mount, plugin, register, user, volume

CACHE, HOUR = "/jobs/default/cache", 3600
SOURCE = 'job "new" {\n task "t" {\n driver = "docker"\n resources { memory = 2000 }\n }\n}'


def this_moment(lab):
    lab.wait(60)
    moment = rfc3339(time.time_ns() // SECOND * SECOND)
    lab.wait(60)
    return moment


@pytest.fixture
def then(lab, stuck):
    """When `cache` had waited for a minute. Three hours ago, `hog` was purged, which let it in."""
    moment = this_moment(lab)
    lab.stop("hog", purge=True)
    lab.wait(3 * HOUR)
    return moment


@pytest.mark.parametrize("mirrored", [False, True])
def test_every_page_keeps_the_time_and_offers_no_write(lab, stuck, visitor, become_a_mirror, mirrored):
    lab.quota("team", CPU=1)
    lab.add_nodes([csi_node("disks", plugin())])
    register(lab, volume("data"))
    lab.run(user("db", mount("data")))
    then = this_moment(lab)
    lab.stop("hog", purge=True)
    lab.settle()
    if mirrored:
        become_a_mirror()
        lab.ahead += 60 * SECOND  # it is stale today

    seen = set()
    for page in visitor.crawl(f"{CACHE}?at={then}", lambda path: resolve(path).url_name):
        seen.add(page.response.resolver_match.url_name)
        assert ("The past: " in page.text) == ("<main" in page.html), page.url
        for words in ("Stale.", "Live.", "Apply this change", "Edit in the admin", "worker is away"):
            assert words not in page.text, page.url
        leaving = {label for url, label in page.links if not times_in(url)}
        assert leaving <= {"Back to now", "Leave the past and open it", "API", "Admin", "Sign in"}, page.url
        forms = [form for tag, form in page.elements if tag == "form" and "data-own-time" not in form]
        posted = [form.get("action", page.url) for form in forms if form.get("method") == "post"]
        assert all(times_in(url) == [then] for url in posted), page.url
        assert page.html.count(f'<input type="hidden" name="at" value="{then}">') == len(forms) - len(posted)
        if not page.url.startswith(("/submit", "/what-if")) and posted:
            assert "Nothing can be applied in the past" in page.text
    not_linked = {"act", "mirror", "mirror-notice", "job-remedies", "ask-study", "study", "study-act", "study-change"}
    assert {page.name for page in urlpatterns} - seen <= not_linked


def test_a_page_shows_that_moment_with_ages_counted_from_it(then, visitor):
    page = visitor.open(f"{CACHE}?at={then}")
    assert "It has waited 59 s" in page.text or "It has waited 1 min" in page.text
    assert "held by hog" in page.text and "Lower memory from 2048 to 1000 MB" in page.text
    assert f"The past: {then[:10]} {then[11:19]} UTC 3 h 1 min ago" in page.text
    assert "hog is placed" in visitor.open(next(url for url, label in page.links if label == "hog")).text
    assert "cache is placed" in visitor.open(page.link("Back to now")).text
    assert "cache" in visitor.open(f"/evaluations?within=15m&at={then}").text
    assert "cache" not in visitor.open("/evaluations?within=15m").text


def test_the_tries_of_a_past_wait_are_not_told(lab, stuck, visitor):
    for memory in (10, 20):
        lab.run(job("small", group(memory=memory)))
        lab.stop("small", purge=True)
        lab.wait(60)
    assert " tries was " in visitor.open(CACHE).text
    assert " tries was " not in visitor.open(f"{CACHE}?at={this_moment(lab)}").text


def test_dry_runs_are_made_on_the_cluster_as_it_was(then, visitor):
    assert "would be" not in visitor.open(f"/what-if?at={then}").text.partition("Add")[0]
    assert "1 allocation of cache would be placed" in visitor.open(f"/what-if?like=fast&at={then}").text
    assert "of hog would be left" in visitor.post(f"/what-if?at={then}", {"json": '{"RemoveNodes": ["fast"]}'}).text
    planned = visitor.post(f"/submit?at={then}", {"source": SOURCE})
    assert "Nothing can be run in the past" in planned.text and 'name="run"' not in planned.html


def test_a_forged_post_changes_nothing(lab, stuck, visitor):
    review = visitor.review(CACHE, "Lower memory")
    run = {"source": SOURCE, "run": visitor.post("/submit", {"source": SOURCE}).value("value", name="run")}
    then, index = this_moment(lab), models.Ledger.read().index
    posts = {review.url: review.hidden, "/submit": run, f"{CACHE}/act": {"verb": "stop"}, "/capacity/new/survival": {}}
    for url, form in posts.items():
        assert "nothing can be changed in it" in visitor.post(f"{url}?at={then}", form, 403).text
    assert models.Ledger.read().index == index


def test_a_stall_has_no_buttons(reporting):
    reporting.add_nodes([node("a")])
    roll(reporting, Canary=1)
    rest(reporting)
    now, then = (reporting.client.get(f"/jobs/default/web?{at}").text for at in ("", f"at={this_moment(reporting)}"))
    assert "/act" in now and "/act" not in then
    assert "promot" in then


@pytest.mark.parametrize(
    ("at", "words"),
    [("", "is no time"), ("3am", "is no time"), ("2001-01-01", "before history begins"), ("2200-01-01", "to come")],
)
def test_a_time_that_cannot_be_shown_gets_a_page_that_says_why(then, visitor, at, words):
    page = visitor.open(f"/jobs?q=cache&at={at}", 400)
    assert words in page.text
    assert page.link("See this page now") == "/jobs?q=cache"
    assert "The past" in visitor.open(page.link("where history begins")).text


def test_with_history_off_there_is_no_time_control(lab, visitor, settings):
    assert 'name="at"' in visitor.open("/").html
    settings.HISTORY_DAYS = 0
    open_cluster()
    assert 'name="at"' not in visitor.open("/").html
    assert "turned off" in visitor.open(f"/?at={this_moment(lab)}", 400).text
    for url in ("/timeline", "/waited"):
        assert "PLACEWISE_HISTORY_DAYS is 0" in visitor.open(url).text


def test_earlier_and_later_step_from_event_to_event(then, visitor):
    later = visitor.follow(f"{CACHE}?at={then}", "Later")
    assert "cache is placed" in later.text and "Later" not in later.text
    assert "held by hog" in visitor.open(later.link("Earlier")).text


def test_what_is_gone_leads_to_its_last_moment_and_its_timeline(lab, stuck, visitor):
    allocation = lab.live("hog")[0]["ID"]
    lab.wait(60)
    lab.stop("hog", purge=True)
    lab.put(f"/v1/node/{node_id('far')}/purge")
    lab.settle()
    gone = {"/jobs/default/hog": "hog", f"/nodes/{node_id('far')[:8]}": "far", f"/allocations/{allocation}": "hog"}
    for url, name in gone.items():
        page = visitor.open(url, 404)
        assert name in visitor.open(page.link("See it as it last was")).text
        assert f"{name} was removed." in visitor.open(page.link("See its timeline")).text
    assert "See the cluster's timeline" in visitor.open("/jobs/default/never", 404).text


def test_what_came_later_leads_to_that_moment(then, lab, visitor):
    evaluation = lab.run(job("late"))
    lab.add_nodes([node("later")])
    for url in ("/jobs/default/late", f"/nodes/{node_id('later')}", f"/evaluations/{evaluation['ID']}"):
        page = visitor.open(f"{url}?at={then}", 404)
        assert "late" in visitor.open(page.link("Go to that moment")).text
        assert "late" in visitor.open(page.link("See its timeline")).text


def test_a_mirror_tells_of_a_gap_then_also_in_the_name_of_an_export(lab, stuck, visitor, become_a_mirror):
    before, start = this_moment(lab), time.time_ns()
    during = this_moment(lab)
    become_a_mirror()
    note_absence(start, time.time_ns())
    assert "A gap. Placewise was not following Nomad from" in visitor.open(f"{CACHE}?at={during}").text
    assert "A gap" not in visitor.open(f"{CACHE}?at={before}").text
    for moment, ending in ((before, ""), (during, "-stale")):
        name = visitor.client.get(f"/jobs?format=csv&at={moment}")["Content-Disposition"]
        assert name.endswith(f'"jobs-at-{moment.replace("-", "").replace(":", "")}{ending}.csv"')


AT = "at=1970-01-01T00:00:01Z"


@pytest.mark.parametrize(
    ("html", "kept"),
    [
        ('<a href="/jobs?q=a&amp;b=c#end">', f'<a href="/jobs?q=a&amp;b=c&amp;{AT}#end">'),
        ('<a href="?">', f'<a href="?{AT}">'),
        ('<a href="/jobs?format=csv">', f'<a href="/jobs?format=csv&amp;{AT}">'),
        ('<a href="/jobs/a/b data-own-time">', f'<a href="/jobs/a/b data-own-time?{AT}">'),
        ('<div id="x" data-source="/fix">', f'<div id="x" data-source="/fix?{AT}">'),
        ('<form method="post" action="/submit">', f'<form method="post" action="/submit?{AT}">'),
        ('<form action="#nodes">', f'<form action="#nodes"><input type="hidden" name="at" value="{AT[3:]}">'),
        ('<a href="#top">', None),
        ('<a href="/?at=2026-01-01">', None),
        ('<a href="/admin/">', None),
        ('<a href="https://other.example/jobs">', None),
        ('<form method="post" action="/logout">', None),
        ("<pre>&lt;a href=&quot;/jobs&quot;&gt;</pre>", None),
    ],
)
def test_the_time_goes_only_into_addresses_of_pages(html, kept):
    assert kept_at(html, SECOND) == (kept or html)
