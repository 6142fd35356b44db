"""A job's spells of being stuck, for its page and for a post-mortem; and the time that all jobs waited."""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from django.conf import settings
from django.http import HttpRequest

from cluster import history
from cluster.mirror.absences import gaps_between
from cluster.spec.base import HOUR, MINUTE, SECOND, JobKey
from cluster.spec.history import Episode, Event
from cluster.spec.times import moment
from dashboard.pages.history.chart import SPANS
from dashboard.pages.history.subjects import Subject
from dashboard.pages.listing import asked, paged
from dashboard.pages.live import Context, live
from dashboard.why.markdown import as_text
from scheduler import queries

_EPISODES_SHOWN, _CAUSES_SHOWN = 5, 8
_SUMMED_OVER = ("1d", "7d")


class Told(NamedTuple):
    episode: Episode
    length: int
    causes: list[tuple[str, int, int]]  # each with how long it held, and the most allocations that were missing
    gaps: list[Event]
    url: str  # of the moment that shows it
    site: str

    @property
    def markdown(self) -> str:
        return "\n\n".join(_markdown(self))


def length_text(nanoseconds: int) -> str:
    """In its two largest units."""
    units = (("d", 24 * HOUR), ("h", HOUR), ("min", MINUTE), ("s", SECOND))
    nanoseconds += SECOND // 2
    for (unit, size), (smaller, part) in pairwise(units):
        if nanoseconds >= size:
            rest = nanoseconds % size // part
            return f"{nanoseconds // size:,} {unit}" + f" {rest} {smaller}" * bool(rest)
    return f"{nanoseconds // SECOND} s" if nanoseconds >= SECOND else "under 1 s"


def episodes_of(request: HttpRequest, key: JobKey) -> Context:
    """The context of the episodes' template."""
    skip = asked(request, "episodes")
    first = int(skip[:9]) if skip.isdecimal() else 0
    found = queries.episodes(key, page=slice(first, first + _EPISODES_SHOWN + 1))
    site, now = settings.PUBLIC_URL or request.build_absolute_uri("/").rstrip("/"), history.now()
    shown = found[:_EPISODES_SHOWN]
    gaps = gaps_between(shown[-1].start, now) if shown else []
    return {
        "episodes": [_told(episode, gaps, now, site) for episode in shown],
        "newer_episodes": first,
        "older_episodes": first + _EPISODES_SHOWN if len(found) > _EPISODES_SHOWN else 0,
    }


def _told(episode: Episode, gaps: list[Event], now: int, site: str) -> Told:
    end, lengths, missing = episode.end or now, Counter[str](), Counter[str]()
    for stretch in episode.causes:
        lengths[stretch.cause] += (stretch.end or now) - stretch.start
        missing[stretch.cause] = max(missing[stretch.cause], stretch.missing)
    causes = [(cause, length, missing[cause]) for cause, length in lengths.items()]
    during = [gap for gap in gaps if gap.time <= end and (gap.end or now) >= episode.start]
    url = Subject((episode.namespace, episode.job_id)).url_at(episode.at)
    return Told(episode, end - episode.start, causes, during, url, site)


def _markdown(told: Told) -> Iterator[str]:
    def clock(time: int) -> str:
        return f"{moment(time):%Y-%m-%d %H:%M:%S} UTC"

    def item(event: Event) -> str:
        return f"- {clock(event.time)}: {as_text(event.text + f' By {event.user}.' * bool(event.user))}"

    episode = told.episode
    stuck = f"{'was' if episode.end else 'has been'} stuck for {length_text(told.length)}"
    yield f"### {as_text(episode.job_id)} {stuck}"
    until = f"to {clock(episode.end)}" if episode.end else f"and still at {clock(episode.start + told.length)}"
    yield f"In namespace {as_text(episode.namespace)}, from {clock(episode.start)} {until}."
    yield f"> {as_text(episode.summary)}"
    sections = {
        "Causes": [
            f"- {as_text(cause)}: {length_text(length)}" + f", up to {missing:,} missing" * bool(missing)
            for cause, length, missing in told.causes
        ],
        "What led up to it": list(map(item, reversed(episode.led_up_to))),
        "What ended it": [item(episode.ended_by)] if episode.ended_by else [],
        "Not known": [f"- {as_text(gap.text)}" for gap in told.gaps],
    }
    for title, items in sections.items():
        yield from (f"**{title}**", "\n".join(items)) if items else ()
    yield f"[That moment in Placewise](<{told.site}{told.url}>)"


@live("history/waited")
def waited(request: HttpRequest) -> Context:
    name = asked(request, "span") if asked(request, "span") in _SUMMED_OVER else _SUMMED_OVER[0]
    if not (began := history.beginning()):
        return {}
    until = history.now()
    since = max(until - SPANS[name].length, began)
    sums, by_cause, by_namespace = queries.time_waited(since, until), Counter[str](), Counter[str]()
    for each in sums:
        by_cause[each.cause] += each.waited
        by_namespace[each.namespace] += each.waited
    return {
        "spans": [(key, SPANS[key].label, key == name) for key in _SUMMED_OVER],
        "since": since,
        "until": until,
        "is_short": since == began,
        "total": by_cause.total(),
        "causes": by_cause.most_common(_CAUSES_SHOWN),
        "namespaces": by_namespace.most_common(_CAUSES_SHOWN),
        "page": paged(request, sums),
        "gaps": gaps_between(since, until),
    }
