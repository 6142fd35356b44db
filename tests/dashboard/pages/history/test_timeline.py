"""Timelines, episodes and the time waited."""

import re
import time
from html import unescape

import pytest

from cluster import operations
from cluster.operations.history import note_absence
from cluster.spec.base import HOUR, MINUTE
from cluster.spec.events import of_wait
from cluster.spec.history import ASKED_FOR, Event
from dashboard.pages.history import timeline
from dashboard.pages.history.episodes import length_text
from dashboard.pages.history.folding import bursts_of, lines_of
from scheduler.explain.waiting import Wait, chart
from tests.support.builders import SECOND, group, job, node, node_id

RACK = [f"r{number:02}" for number in range(25)]


def set_status(lab, names, status):
    with operations.writing():
        for name in names:
            operations.set_node_status(node_id(name), status)
    lab.settle()


@pytest.fixture
def outage(lab):
    """Five jobs of five allocations waited for two hours, which ended an hour ago."""
    lab.add_nodes([node(name, memory=1000) for name in RACK])
    for name in "abcde":
        lab.run(job(name, group(count=5, memory=900)))
    lab.wait(3600)
    set_status(lab, RACK, "down")
    lab.wait(2 * 3600)
    set_status(lab, RACK, "ready")
    lab.wait(3600)


def lines(page):
    listed = re.sub(r'<ol class="small">.*?</ol>', "", page.html.partition('id="events"')[2], flags=re.S)
    items = re.findall(r'<i class="dot"></i>(.*?)</li>', listed, re.S)
    return [" ".join(unescape(re.sub("<[^>]+>", "", item)).split()) for item in items]


def bars(page):
    return [one for _, one in page.elements if one.get("id", "").startswith("step-")]


def test_a_rack_that_goes_down_is_a_few_lines_which_lead_to_their_moments(outage, visitor):
    page = visitor.open("/timeline")
    assert lines(page)[:6] == [
        "5 jobs stopped waiting: a, b, c and 2 more.",
        "25 allocations of 5 jobs were placed: a, b, c and 2 more.",
        "25 nodes became ready: r00, r01, r02 and 22 more.",
        "5 jobs began to wait: a, b, c and 2 more.",
        "25 allocations of 5 jobs were lost: a, b, c and 2 more.",
        "25 nodes went down: r00, r01, r02 and 22 more.",
    ]
    went_down = re.findall(r'<li class="bad">\s*<a class="mono" href="([^"]+)"', page.html)[1]
    assert "went down, which blocks 5 jobs" in visitor.open(went_down).text
    assert sum("came back" in line for line in lines(visitor.open(page.link("All 25, unfolded")))) == 25


def test_the_chart_leads_to_each_moment_and_the_tab_key_stops_where_it_changes(outage, visitor):
    page = visitor.open("/timeline")
    assert "At worst, 25 allocations waited at" in page.text
    stops = [bar for bar in bars(page) if "tabindex" not in bar]
    assert [bar["aria-label"].partition("UTC: ")[2] for bar in stops] == [
        "0 waiting",
        "25 waiting, 5 jobs stuck",
        "0 waiting",
    ]
    assert ["blocks 5 jobs" in visitor.open(bar["href"]).text for bar in stops] == [False, True, False]
    assert "Before history" in page.text
    assert "At worst" not in visitor.open(f"/timeline?span=1h&until={time.time_ns() - 3 * HOUR - 2 * MINUTE}").text
    assert "At worst" in visitor.follow("/timeline?span=1h", "Before this span").text


def test_a_job_and_a_node_lead_to_their_own_timelines(outage, visitor):
    def timeline_of(url):
        return visitor.open(next(to for to, _ in visitor.open(url).links if to == f"{url}/timeline"))

    of_job, of_node = timeline_of("/jobs/default/a"), timeline_of(f"/nodes/{node_id('r07')}")
    assert "5 allocations of a were lost." in lines(of_job) and " b " not in " ".join(lines(of_job))
    assert "5 of 5 allocations of a are waiting" in visitor.open(of_job.link("5 allocations waited")).text
    assert [line for line in lines(of_node) if line.startswith("Node")] == [
        f"Node r07 {what}." for what in ("came back", "went down", "joined")
    ]


def test_from_the_past_a_timeline_marks_that_moment_among_what_came_later(outage, visitor, monkeypatch):
    at = visitor.open("/timeline").link("25 allocations waited").partition("?")[2]
    page = visitor.open(f"/timeline?{at}")
    assert "stopped waiting" in lines(page)[0]
    assert "began to wait" in page.html.partition('id="viewed"')[2].partition("</summary>")[0]
    monkeypatch.setattr(timeline, "_LINES_SHOWN", 1)
    assert "began to wait" in lines(visitor.open(f"/timeline?{at}"))[0]
    assert "stopped waiting" in lines(visitor.follow(f"/timeline?{at}", "Back to the newest"))[0]


@pytest.mark.parametrize(("limit", "size"), [("_LINES_SHOWN", 2), ("_EVENTS_READ", 20)])
def test_older_pages_leave_out_no_event_and_repeat_none(outage, lab, visitor, monkeypatch, limit, size):
    monkeypatch.setattr(timeline, limit, size)
    url, count = "/timeline", 0
    while url:
        page = visitor.open(url)
        count += sum(len(row.line.events) for rows in page.response.context["days"] for row in rows)
        url = next((to for to, label in page.links if label == "Older events"), None)
    assert count == len(lab.get("/v1/timeline?per_page=1000"))


def test_a_gap_is_drawn_as_one_and_told_wherever_it_matters(outage, visitor, become_a_mirror):
    become_a_mirror()
    before, now = len(bars(visitor.open("/timeline"))), time.time_ns()
    note_absence(now - 150 * MINUTE, now - 90 * MINUTE)
    page = visitor.open("/timeline")
    assert before - len(bars(page)) in (11, 12)  # steps of five minutes
    assert "Not following Nomad" in page.text
    assert lines(page)[3].startswith("A gap. Placewise was not following Nomad from")
    for url in ("/waited", "/jobs/default/a/evaluations"):
        assert "was not following Nomad" in visitor.open(url).text


@pytest.mark.parametrize("value", ["%00", "-1", "0", "9" * 19, "9" * 5000, "1.5", "²"])
def test_odd_parameters_do_no_harm(stuck, visitor, value):
    query = "&".join(f"{name}={value}" for name in ("span", "until", "from", "episodes", "page"))
    for url in ("/timeline", "/waited", "/jobs/default/cache/evaluations", f"/nodes/{node_id('fast')}/timeline"):
        assert visitor.open(f"{url}?{query}").text


@pytest.mark.parametrize("tab", ["evaluations", "timeline"])
def test_an_episode_tells_its_story_and_leads_to_its_moment(lab, stuck, visitor, tab):
    lab.wait(90 * 60)
    assert "For 1 h 30 min so far" in visitor.open("/jobs/default/cache/evaluations").text
    lab.stop("hog", purge=True)
    lab.wait(600)
    lab.stop("cache", purge=True)
    page = visitor.open(f"/jobs/default/cache/{tab}")
    assert re.search(
        r"For 1 h 30 min .* Cause Not enough memory \(1 missing\) What led up to it .* hog took memory"
        ".* What ended it .* 1 allocation of hog was removed from fast",
        page.text,
    )
    assert "held by hog" in visitor.open(page.link("See that moment")).text


def test_names_stay_text_in_an_episodes_markdown(lab, visitor):
    lab.add_nodes([node("<img>", memory=1000)])
    lab.run(job("[x](http://evil)@all", group(memory=900)))
    lab.run(job("*web*", group(memory=900)))
    lab.wait(120)
    page = visitor.open("/jobs/default/*web*/evaluations")
    text = unescape(re.search('<pre class="excerpt"[^>]*>(.*?)</pre>', page.html, re.S)[1])
    assert text.startswith("### \\*web\\* has been stuck for 2 min")
    assert r"\[x\](http:/&#8203;/evil)@&#8203;all took memory, with 1 allocation on \<img\>." in text
    assert text.endswith(f"(<http://testserver{page.link('See that moment')}>)")


def test_the_time_waited_is_summed_over_a_day_or_a_week(outage, lab, visitor):
    assert "Jobs waited 10 h in all" in visitor.open("/waited").text
    lab.wait(22 * 3600)
    assert re.search("Jobs waited (5 h|4 h 59 min) in all", visitor.open("/waited").text)
    week = visitor.follow("/waited", "Week")
    assert re.search("By namespace default 10 h .* default 10 h 5 5 [a-e]", week.text)
    lab.wait(2 * 3600)
    assert "No job waited." in visitor.open("/waited").text


def folded(*events):
    return [line.text for burst in bursts_of(events) for line in lines_of(burst, {"n": "n"})]


def test_a_line_that_repeats_is_told_once():
    def again(name, namespace="default"):
        return Event(ASKED_FOR, f"{name} was evaluated again.", 0, namespace, name)

    assert folded(again("{a}"), again("b"), again("{a}"), again("{a}", "other"), again("{a}")) == [
        "b was evaluated again.",
        "{a} was evaluated again.",
        "{a} was evaluated again, 3 times.",
    ]


def test_only_events_that_are_alike_and_close_together_are_folded():
    def down(second, user=""):
        return Event("down", "Node n went down.", second * SECOND, node_id="n", user=user)

    def rollout(name, what):
        return Event("rollout", f"The rollout of {name}'s version 1 {what}.", 0, "default", name)

    assert folded(down(40), down(20), down(0)) == ["n went down, 3 times."]
    assert len(folded(down(80), down(40), down(0))) == len(folded(down(2), down(1, "ann"), down(0))) == 3
    assert folded(*(rollout(name, "succeeded") for name in "abc"), rollout("d", "failed")) == [
        "Rollouts of 3 jobs succeeded: a, b and c.",
        "The rollout of d's version 1 failed.",
    ]


def test_a_fold_comes_before_what_followed_from_its_first_event_and_leads_to_its_last():
    downs = [Event("down", "Node n went down.", second * SECOND, node_id="n") for second in (20, 10, 0)]
    placed = Event("placed", "1 allocation of a was placed.", 15 * SECOND, "default", "a")
    found = lines_of([downs[0], placed, *downs[1:]], {"n": "n"})
    assert [(line.text, line.time // SECOND, line.at // SECOND) for line in found] == [
        (placed.text, 15, 15),
        ("n went down, 3 times.", 0, 20),
    ]


def test_a_stall_that_was_noticed_late_does_not_move_the_moment_of_a_brief_peak():
    stall = Wait(1, "default", "old", "drain", 0, 0, 0, 900, "Held", 0)
    brief = Wait(2, "default", "web", "placement", 110, 110, 120, 110, "Full", 3)
    assert chart([stall, brief], 0, 200, 2)[1].at == 110


def test_an_abbreviation_keeps_its_capital():
    assert of_wait(("default", "db"), "CSI volume a is claimed").text == "db began to wait: CSI volume a is claimed."


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(0.2, "under 1 s"), (59.6, "1 min"), (61, "1 min 1 s"), (7260, "2 h 1 min"), (90_000, "1 d 1 h")],
)
def test_a_length_has_its_two_largest_units(seconds, text):
    assert length_text(int(seconds * SECOND)) == text
