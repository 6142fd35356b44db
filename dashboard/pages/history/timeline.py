"""What happened to the cluster, a job or a node. Also from a past moment, it shows what came later."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from django.http import HttpRequest

from cluster import history, models
from cluster.models.stored import batches
from cluster.spec.base import HOUR
from cluster.spec.errors import NotFound
from cluster.spec.history import BEGINNING, GAP, Event
from cluster.spec.times import moment
from dashboard.pages.history.addresses import TICK
from dashboard.pages.history.chart import SPANS, Chart, chart_of
from dashboard.pages.history.folding import Line, bursts_of, lines_of
from dashboard.pages.history.subjects import REMOVALS, SETTLES_WITHIN, Subject, node_ever, subject_of
from dashboard.pages.listing import asked
from dashboard.pages.live import Context, live
from scheduler import queries
from scheduler.queries import Place

_EVENTS_READ, _LINES_SHOWN, _UNFOLDED_SHOWN = 5000, 150, 200
_DAY = 24 * HOUR
_TONES = {
    "bad": ("down", "lost", "failed", "evicted"),
    "warn": ("stuck", "disconnected", "draining", "ineligible"),
    "good": ("ready", "unstuck", "joined"),
}


class Row(NamedTuple):
    line: Line
    url: str
    tone: str
    is_viewed: bool  # it is the last that had happened at the moment viewed


@live("history/timeline")
def of_cluster(request: HttpRequest) -> Context:
    return timeline_of(request, Subject())


@live("history/timeline")
def of_node(request: HttpRequest, id: str) -> Context:
    with history.present():
        node = node_ever(id)
    if node is None:
        raise NotFound(f"There is no node {id}, and history knows of none.")
    return {"node": node} | timeline_of(request, Subject(node_id=node.uuid))


def timeline_of(request: HttpRequest, subject: Subject) -> Context:
    """The context of the timeline's template."""
    viewed = past.time if (past := history.viewed()) else 0
    with history.present():
        if not (began := history.beginning()):
            return {"subject": subject}
        now = history.now()
        name = asked(request, "span") if asked(request, "span") in SPANS else _span_for(now - began)
        span, chosen = SPANS[name], _place(asked(request, "until"))
        is_far_back = viewed and viewed < now - span.length + span.step
        until = min(max(chosen.time if chosen else viewed + span.length // 2 if is_far_back else now, began), now)
        chart = chart_of(subject, span, until, viewed)
        start = _place(asked(request, "from"))
        lines, older = _read(subject, start or Place(chart.until), fold=not asked(request, "unfold"))
        if not start and older and chart.since <= viewed < lines[-1].time:
            lines, older = _read(subject, start := Place(viewed + SETTLES_WITHIN), fold=True)
    return {
        "subject": subject,
        "spans": [(key, each.label, key == name) for key, each in SPANS.items()],
        "chart": chart,
        "days": [list(rows) for _, rows in groupby(_rows(subject, lines, viewed), _day_of)],
        "older": older and f"{older.time}.{older.skipped}",
        "newest": start and chart.until,
        **_beside(chart, began, now),
    }


def _span_for(age: int) -> str:
    """A day, unless history is younger."""
    return next(name for name, span in SPANS.items() if span.length >= min(age, _DAY))


def _beside(chart: Chart, began: int, now: int) -> dict[str, int]:
    """Where the charts before and after this one end; 0 if there is none."""
    return {
        "earlier": chart.since if chart.since > began else 0,
        "later": 2 * chart.until - chart.since if chart.until < now else 0,
    }


def _place(text: str) -> Place | None:
    found = re.fullmatch(r"([0-9]{1,19})(?:\.([0-9]{1,6}))?", text)
    return Place(int(found[1]), int(found[2] or 0)) if found else None


def _read(subject: Subject, start: Place, *, fold: bool) -> tuple[list[Line], Place | None]:
    """With the place where older ones begin. A burst is not split between pages, unless it fills one."""
    page = queries.timeline(subject.job, subject.node_id, start=start, size=_EVENTS_READ if fold else _UNFOLDED_SHOWN)
    bursts, lines = list(bursts_of(page.events)), list[Line]()
    names = _names({event.node_id for event in page.events})
    for burst in bursts:
        if lines and fold and (len(lines) >= _LINES_SHOWN or (page.next and burst is bursts[-1])):
            return lines, Place(burst[0].time)
        lines += lines_of(burst, names, fold=fold)
    return lines, page.next


def _names(node_ids: set[str]) -> dict[str, str]:
    found = (models.Node.ever.filter(uuid__in=ids).values_list("uuid", "name") for ids in batches(node_ids - {""}))
    return {id: name for rows in found for id, name in rows}


def _rows(subject: Subject, lines: list[Line], viewed: int) -> Iterator[Row]:
    last = next((line for line in lines if line.time <= viewed), None)
    for line in lines:
        first = line.events[0]
        tone = next((tone for tone, kinds in _TONES.items() if first.kind in kinds), "quiet")
        yield Row(line, _url_of(subject, line), tone, line is last)


def _url_of(subject: Subject, line: Line) -> str:
    first = line.events[0]
    if first.kind == GAP:
        return ""
    if len(line.events) > 1 or first.kind == BEGINNING:
        return subject.url_at(line.at)
    return url_of(first, line.at)


def url_of(event: Event, at: int) -> str:
    """The page of its job or node. What it removed is shown as it last was."""
    return subject_of(event).url_at(event.time - TICK if event.kind in REMOVALS else at)


def _day_of(row: Row) -> object:
    return moment(row.line.time).date()
