"""A job's evaluations as a graph over time: one row each, newest first, with links running down lanes beside them."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from dashboard.pages.stories import Story

_MOST_ROWS = 60
_LONGEST_PERIOD = 3  # a failed run, its blocked evaluation and a canceled duplicate repeat together
_SHORTEST_FOLD = 3
_LANES = (42, 33, 24, 15)  # innermost first


class Stroke(NamedTuple):
    """The part of a link that lies in one row."""

    part: str  # top, middle or bottom
    x: int  # of its lane, in pixels
    dashed: bool


@dataclass
class Row:
    stories: list[Story]  # several where repeats are folded
    offset: int  # how many evaluations lie above it
    strokes: list[Stroke] = field(default_factory=list)


def chain_of(stories: Sequence[Story], live: str, *, fold: bool) -> list[Row]:
    """The first rows of these stories, which come newest first."""
    rows: list[Row] = []
    for repeats, run in groupby(range(len(stories)), lambda at: fold and _repeats(stories, at, live)):
        places = list(run)
        if repeats and len(places) >= _SHORTEST_FOLD:
            rows.append(Row([stories[at] for at in places], places[0]))
        else:
            rows += [Row([stories[at]], at) for at in places]
    rows = rows[:_MOST_ROWS]
    _draw_links(rows)
    return rows


def _likeness(story: Story) -> Hashable:
    reasons = tuple(
        (group, len(counts.quota), *sorted(bar.reason for bar in counts.filtered + counts.exhausted))
        for group, counts in story.failures
    )
    # A canceled one's description names its successor, so it never repeats.
    return story.trigger, story.result, story.result == "canceled" or story.deeds, reasons


def _repeats(stories: Sequence[Story], at: int, live: str) -> bool:
    """The live evaluation and the first of all are always shown."""
    if stories[at].evaluation.id == live or at == len(stories) - 1:
        return False
    return _likeness(stories[at]) in map(_likeness, stories[max(at - _LONGEST_PERIOD, 0) : at])


def _draw_links(rows: list[Row]) -> None:
    row_of = {story.evaluation.id: at for at, row in enumerate(rows) for story in row.stories}
    spans = {
        (min(at, other), max(at, other)): link.meaning == "canceled for"
        for at, row in enumerate(rows)
        for story in row.stories
        for link in story.links
        if (other := row_of.get(link.target, at)) != at
    }
    taken: dict[int, set[int]] = {lane: set() for lane in _LANES}
    for top, bottom in sorted(spans, key=lambda span: span[1] - span[0]):
        gaps = set(range(top, bottom))
        lane = next((lane for lane, used in taken.items() if not used & gaps), _LANES[-1])
        taken[lane] |= gaps
        for at in range(top, bottom + 1):
            part = "top" if at == top else "bottom" if at == bottom else "middle"
            rows[at].strokes.append(Stroke(part, lane, spans[top, bottom]))
