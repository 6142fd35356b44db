"""Events as the lines of a timeline. Alike ones that came close together are one line."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from cluster.spec.base import MINUTE, SECOND
from cluster.spec.history import GAP, Event
from dashboard.pages.history.subjects import SETTLES_WITHIN
from scheduler.queries import listed

_PAUSE, _LONGEST_BURST = 30 * SECOND, 5 * MINUTE
_SHORTEST_FOLD = 3
_CONSEQUENCES = ("placed", "lost", "failed", "stuck", "unstuck")
# By kind, with a place for the nodes or the jobs.
_OF_NODES = {
    "down": "{} went down",
    "disconnected": "{} became disconnected",
    "draining": "{} began to drain",
    "ineligible": "{} became ineligible",
    "ready": "{} became ready",
    "joined": "{} joined",
    "node-changed": "{} changed",
    "removed": "{} left the cluster",
}
_OF_JOBS = {
    "submitted": "{} were submitted",
    "stopped": "{} were stopped",
    "purged": "{} were removed",
    "stuck": "{} began to wait",
    "unstuck": "{} stopped waiting",
    "complete": "allocations of {} ended",
    "failed": "allocations of {} failed",
    **{kind: f"allocations of {{}} were {kind}" for kind in ("placed", "lost", "evicted", "removed")},
}
_ROLLOUT = re.compile(r".* version \d+ (.+)\.", re.DOTALL)


class Line(NamedTuple):
    text: str
    events: list[Event]  # newest first; several where they are folded
    at: int  # the moment that shows them, with what followed at once

    @property
    def time(self) -> int:
        return self.events[-1].time


def bursts_of(events: Sequence[Event]) -> Iterator[list[Event]]:
    """Runs of events without a pause, newest first as they are given. None reaches across a mirror's gap."""
    burst: list[Event] = []
    for event in events:
        if burst and (
            burst[-1].time - event.time > _PAUSE
            or burst[0].time - event.time > _LONGEST_BURST
            or GAP in (event.kind, burst[-1].kind)
        ):
            yield burst
            burst = []
        burst.append(event)
    if burst:
        yield burst


def lines_of(burst: Sequence[Event], node_names: Mapping[str, str], *, fold: bool = True) -> list[Line]:
    """A fold stands where its oldest event would, so that an outage comes before all that followed from it."""
    wordings = [(_wording(event) or f"{event.namespace} {event.text}", event.user) for event in burst]
    alike: dict[tuple[str, str], list[Event]] = {}
    for event, wording in zip(burst, wordings, strict=True):
        alike.setdefault(wording, []).append(event)
    lines, newest = [], dict[tuple[str, str], int]()
    for event, wording, at in zip(burst, wordings, _moments(burst), strict=True):
        newest.setdefault(wording, at)
        if not fold or len(some := alike[wording]) < _SHORTEST_FOLD:
            lines.append(Line(event.text, [event], at))
        elif event is some[-1]:
            lines.append(Line(_sum_of(some, node_names), some, newest[wording]))
    return lines


def _wording(event: Event) -> str:
    """Empty for an event that is folded only with its own repeats."""
    if event.kind == "rollout" and (found := _ROLLOUT.fullmatch(event.text)):
        return f"Rollouts of {{}} {found[1].replace('was ', 'were ')}"
    return (_OF_JOBS if event.job_id else _OF_NODES if event.text.startswith("Node ") else {}).get(event.kind, "")


def _sum_of(events: Sequence[Event], node_names: Mapping[str, str]) -> str:
    if not (wording := _wording(events[0])):
        return f"{events[0].text.removesuffix('.')}, {len(events):,} times."
    if events[0].job_id:
        noun, names = "jobs", [id for _, id in {(event.namespace, event.job_id) for event in events}]
    else:
        noun, names = "nodes", [node_names.get(id, id[:8]) for id in {event.node_id for event in events}]
    times = f", {len(events):,} times" * (len(events) > len(names))
    if wording.startswith("allocations"):  # each of their texts starts with a number
        wording, times = f"{sum(int(event.text.partition(' ')[0]) for event in events):,} {wording}", ""
    if len(names) < _SHORTEST_FOLD:
        wording = re.sub("^{} were", "{} was", wording) if len(names) == 1 else wording
        return f"{wording.format(listed(sorted(names)))}{times}."
    return f"{wording.format(f'{len(names):,} {noun}')}{times}: {listed(sorted(names))}."


def _moments(burst: Sequence[Event]) -> Iterator[int]:
    """Just after a node goes down, the jobs that it strands are not yet blocked. A wait may end as quickly."""
    settled, newer = 0, None
    for event in burst:
        follows = newer and (newer.kind in _CONSEQUENCES or newer.time == event.time)
        if not follows or settled - event.time > SETTLES_WITHIN:
            settled = event.time
        newer = event
        yield event.time if event.kind == "stuck" else settled
