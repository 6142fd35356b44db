"""A job's evaluations as a graph over time: one row each, newest first, with links running down lanes beside them."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from dashboard.pages.stories import Story

_MOST_ROWS = 60
_LONGEST_PERIOD = 3  # a failed run, its blocked evaluation and a canceled duplicate repeat together
_SHORTEST_FOLD = 3
# In pixels. Evaluations that wait stand on a track of their own, so that most links are short or straight.
_RUNS, _WAITS = 26, 70
_SIDE_LANES = (48, 42, 54)
_DOT_Y = 23
_BEYOND_THE_ROW = 2000  # a row's height is not known here, and its drawing is clipped


class Stroke(NamedTuple):
    """The part of a link that lies in one row."""

    path: str
    dashed: bool
    ends: bool


@dataclass
class Row:
    stories: list[Story]  # several where repeats are folded
    offset: int  # how many evaluations lie above it
    strokes: list[Stroke] = field(default_factory=list)

    @property
    def x(self) -> int:
        return _WAITS if self.stories[0].evaluation.previous_eval else _RUNS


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
    taken: defaultdict[int, set[int]] = defaultdict(set)
    for top, bottom in sorted(spans, key=lambda span: span[1] - span[0]):
        gaps, track = set(range(top, bottom)), rows[top].x
        clear = [at for at in range(top, bottom + 1) if rows[at].x == track] == [top, bottom]
        lanes = (track, *_SIDE_LANES) if clear else _SIDE_LANES
        lane = next((lane for lane in lanes if not taken[lane] & gaps), lanes[-1])
        taken[lane] |= gaps
        for at in range(top, bottom + 1):
            path = _path(lane, rows[at].x, starts=at == bottom, ends=at == top)
            rows[at].strokes.append(Stroke(path, spans[top, bottom], at == top))


def _path(lane: int, dot: int, *, starts: bool, ends: bool) -> str:
    """In SVG's notation, from the bottom up."""
    side = 7 * ((dot > lane) - (dot < lane))
    if starts:
        return f"M{dot} {_DOT_Y}H{lane + side}q{-side} 0 {-side} -7V0"
    if not ends:
        return f"M{lane} {_BEYOND_THE_ROW}V0"
    turn = f"q0 -7 {side} -7H{dot - side}" if side else ""
    return f"M{lane} {_BEYOND_THE_ROW}V{_DOT_Y + 7}{turn}"
