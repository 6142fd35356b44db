"""When a rule speaks, on paper. Times are in seconds."""

from itertools import count

import msgspec
import pytest

from cluster.spec.base import SECOND
from scheduler.alerts.deciding import Trouble, View, Watch, decide

START = 1_800_000_000 * SECOND


class Rule:
    def __init__(self, after):
        self.after, self.watch, self.time, self.said = after * SECOND, Watch(), 0, []
        self._ids = map(str, count())

    def sees(self, seconds, unsure=(), roots=None, since=0, **causes):
        """The jobs that are named are stuck for so long. It looks once a second."""
        stuck = {("default", id): Trouble(cause, since) for id, cause in causes.items()}
        behind = {("default", id): root for id, root in (roots or {}).items()}
        view = View(stuck, {("default", id) for id in unsure}, lambda: behind)
        for _ in range(seconds):
            watch, notices = decide(self.watch, view, self.after, START + self.time * SECOND, self._ids.__next__)
            if watch != self.watch:
                self.watch = msgspec.json.decode(msgspec.json.encode(watch), type=Watch)
            self.said += [(self.time, one.status, one.alert.id, " ".join(id for _, id in one.jobs)) for one in notices]
            self.time += 1
        return self


def test_a_brief_wait_sends_nothing_and_is_forgotten():
    rule = Rule(after=60).sees(59, web="memory").sees(600)
    assert (rule.said, rule.watch) == ([], Watch())


def test_a_long_wait_is_one_alert_and_one_all_clear():
    rule = Rule(after=60).sees(1000, web="memory").sees(1000)
    assert rule.said == [(60, "firing", "0", "web"), (1005, "resolved", "0", "web")]
    assert rule.watch.spells == rule.watch.alerts == []


def test_nothing_is_written_while_nothing_changes():
    rule = Rule(after=60).sees(61, web="memory")
    before = rule.watch
    assert rule.sees(1000, web="memory").watch is before


def test_a_new_rule_tells_at_once_of_what_has_long_been_stuck():
    assert Rule(after=600).sees(10, since=START - 700 * SECOND, web="memory").said == [(3, "firing", "0", "web")]


@pytest.mark.parametrize("after", [0, 10])
def test_jobs_that_follow_within_moments_are_in_the_first_message(after):
    rule = Rule(after).sees(2, a="memory").sees(600, a="memory", b="memory")
    assert rule.said == [(max(after, 3), "firing", "0", "a b")]


def test_one_event_is_one_alert_whatever_its_jobs_lack():
    rule = Rule(after=10).sees(400, roots=dict.fromkeys("abc", "rack"), a="cpu", b="memory", c="port", d="quota")
    assert rule.said == [(10, "firing", "0", "a b c"), (10, "firing", "1", "d")]


def test_an_outage_does_not_hide_in_an_older_alert():
    rule = Rule(after=10).sees(20, old="memory").sees(20, roots={"new": "rack"}, old="memory", new="memory")
    assert rule.said == [(10, "firing", "0", "old"), (30, "firing", "1", "new")]


def test_jobs_that_join_are_told_of_together_and_share_the_all_clear():
    rule = Rule(after=10).sees(20, a="cpu").sees(20, a="cpu", b="cpu").sees(400, a="cpu", b="cpu", c="cpu")
    rule.sees(100, c="cpu").sees(10)
    assert rule.said == [(10, "firing", "0", "a"), (310, "firing", "0", "a b c"), (545, "resolved", "0", "a b c")]


def test_a_brief_wait_beside_a_firing_alert_is_no_news():
    rule = Rule(after=60).sees(400, a="cpu").sees(30, a="cpu", b="cpu").sees(400, a="cpu")
    assert rule.said == [(60, "firing", "0", "a")]


def test_another_cause_is_news_and_no_all_clear():
    rule = Rule(after=10).sees(400, web="memory").sees(400, web="cpu").sees(400, web="memory")
    assert rule.said == [(10, "firing", "0", "web"), (410, "firing", "0", "web")]


def test_what_is_not_known_is_neither_reported_nor_cleared():
    rule = Rule(after=10).sees(15, a="cpu").sees(5, a="cpu", b="port").sees(500, unsure="ab").sees(6)
    assert rule.said == [(10, "firing", "0", "a"), (525, "resolved", "0", "a")]


@pytest.mark.parametrize(
    ("after", "stuck", "well", "statuses"),
    [
        (60, 20, 2, ["firing"]),
        (60, 20, 100, ["firing", "resolved", "firing"]),
        (0, 1, 1, ["firing"]),
        (10, 30, 600, ["firing", "resolved", "firing"]),
        (60, 5, 100, []),
    ],
)
def test_a_flapping_job_is_reported_without_a_flood(after, stuck, well, statuses):
    rule = Rule(after)
    while rule.time < 3600:
        rule.sees(stuck, web="memory").sees(well)
    assert [status for _, status, *_ in rule.said] == statuses
    rule.sees(1801)
    assert [status for _, status, *_ in rule.said[len(statuses) :]] == ["resolved"] * bool(statuses)


def test_a_trickle_of_causes_is_told_in_full_in_few_messages():
    rule, causes = Rule(after=3), {}
    for number in range(60):
        causes[f"job{number}"] = f"cause {number}"
        rule.sees(1, **causes)
    rule.sees(400, **causes)
    assert len(rule.said) == 12
    assert {id for *_, jobs in rule.said for id in jobs.split()} == set(causes)
