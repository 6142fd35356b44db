"""Waiting allocations over time, as bars that lead to their moments."""

from typing import NamedTuple

from cluster import history
from cluster.mirror.absences import gaps_between
from cluster.spec.base import HOUR, MINUTE
from cluster.spec.history import Waiting
from cluster.spec.times import moment
from dashboard.pages.gauges import percent
from dashboard.pages.history.subjects import Subject
from scheduler.queries import waiting_over_time


class Span(NamedTuple):
    label: str
    length: int
    step: int
    tick: int


SPANS = {
    "1h": Span("Hour", HOUR, MINUTE, 10 * MINUTE),
    "6h": Span("6 hours", 6 * HOUR, 5 * MINUTE, HOUR),
    "1d": Span("Day", 24 * HOUR, 15 * MINUTE, 4 * HOUR),
    "7d": Span("Week", 7 * 24 * HOUR, 2 * HOUR, 24 * HOUR),
}


class Bar(NamedTuple):
    waiting: Waiting
    percent: float
    url: str  # empty where nothing is known
    is_stop: bool  # for the Tab key, which passes over bars that repeat the one before


class Band(NamedTuple):
    """A time of which nothing is known."""

    left: float
    width: float
    words: str


class Chart(NamedTuple):
    since: int
    until: int
    bars: list[Bar]
    peak: Bar | None  # unless nothing waited
    bands: list[Band]
    ticks: list[tuple[float, str]]
    viewed: float | None  # the place of the moment viewed


def chart_of(subject: Subject, span: Span, until: int, viewed: int) -> Chart:
    """Steps begin at round times, so that the bars of a live page stand still."""
    until = -(-until // span.step) * span.step
    since, began, now = until - span.length, history.beginning(), history.now()
    gaps = [(gap.time, gap.end or until, "Not following Nomad") for gap in gaps_between(since, until)]
    unknown = [*([(since, began, "Before history")] if began > since else []), *gaps]
    steps = waiting_over_time(since, until, span.length // span.step, subject.job)
    known = [step for step in steps if not any(start <= step.start and step.end <= end for start, end, _ in unknown)]
    most, bars = max((step.allocations for step in known), default=0), list[Bar]()
    for step in steps:
        if step not in known:
            bars.append(Bar(step, 0, "", False))
            continue
        last = bars[-1].waiting if bars and bars[-1].url else None
        is_new = not last or (last.allocations, last.jobs) != (step.allocations, step.jobs)
        at = min(max(step.at, began), now)
        bars.append(Bar(step, percent(step.allocations, most), subject.url_at(at), is_new))

    def place(time: int) -> float:
        return round(100 * (min(max(time, since), until) - since) / span.length, 2)

    waited = [bar for bar in bars if bar.url and bar.waiting.jobs]
    ticks = range(since // span.tick * span.tick + span.tick, until, span.tick)
    return Chart(
        since,
        until,
        bars,
        max(waited, key=lambda bar: (bar.waiting.allocations, bar.waiting.jobs), default=None),
        [Band(place(start), round(place(end) - place(start), 2), words) for start, end, words in unknown],
        [(place(time), f"{moment(time):{'%H:%M' if time % (24 * HOUR) else '%b %d'}}") for time in ticks],
        place(viewed) if since <= viewed <= until else None,
    )
