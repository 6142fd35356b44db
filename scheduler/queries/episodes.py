"""Spells of being stuck: what led up to each, and what ended it."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from cluster import history
from cluster.spec.base import SECOND, JobKey
from cluster.spec.errors import Refusal
from cluster.spec.history import (
    JOB_EDITED,
    NODE_GIVEN,
    PLACEMENT,
    SETTINGS_EDITED,
    Episode,
    Event,
    TimeWaited,
    Waiting,
)
from cluster.spec.sight import is_confined, veiled
from cluster.spec.standing import by_cause_alone
from cluster.transactions import reading
from scheduler.explain import waiting
from scheduler.explain.waiting import Wait
from scheduler.queries.traces import led_up_to
from scheduler.store import episodes as stored
from scheduler.store import timeline
from scheduler.store.jobs import stored_placement

_TRACED_AT_ONCE = 5  # of those that no worker has come to yet
_JUST_BEFORE = 15 * SECOND


@reading()
def episodes(
    key: JobKey | None = None, *, namespace: str = "", since: int = 0, until: int = 0, page: slice = slice(0, 20)
) -> list[Episode]:
    """Of one job, one namespace or all. The latest to begin comes first."""
    found = stored.episodes_between(since, until or history.now(), key, namespace, page)
    now, told, traced = history.now(), [], 0
    for waits in found:
        first, last, longest = waits[0], waits[-1], max(waits, key=lambda wait: wait.length(0, now))
        words = stored.words_of([first.id, longest.id])
        before = words[first.id].led_up_to
        if before is None and first.kind == PLACEMENT and (traced := traced + 1) <= _TRACED_AT_ONCE:
            before = led_up_to(first)
        span = first.began, last.end, max(longest.noted_at, history.beginning())
        causes, ending = waiting.causes_of(waits, now), _ended_by(last, first.noted_at + 1) if last.end else None
        summary = _worded_anew(longest) if is_confined() else words[longest.id].summary
        told.append(Episode(*first.key, first.kind, *span, summary, causes, before or [], ending))
    return veiled(told)


def _worded_anew(wait: Wait) -> str:
    """The stored sentence may name other namespaces. The job's standing at that moment can be read without them."""
    if wait.kind != PLACEMENT:
        return f"{wait.job_id} is stalled. {wait.cause}."
    with suppress(Refusal), history.at(history.moment_at(max(wait.noted_at, history.beginning()))):
        if (placement := stored_placement(wait.key)) and placement.state in ("blocked", "failed"):
            return placement.summary
    return by_cause_alone(wait.job_id, wait.cause)


def _ended_by(last: Wait, since: int) -> Event | None:
    """Waiting work is tried as soon as it may fit, so it is the last thing that could have helped."""
    lately = max(since, last.end - _JUST_BEFORE)
    own = timeline.of_job(last.key, since, last.end, 1, (*JOB_EDITED, "rollout"))
    if last.kind != PLACEMENT:
        return _latest(event for event in own if event.time >= lately)
    helped = [
        *own,
        *_room_made(last, since),
        *timeline.of_cluster(lately, last.end, 1, last.namespace, SETTINGS_EDITED),
    ]
    if any(event.time >= lately for event in helped):
        return _latest(helped)
    # A quota or a volume is given up on any node.
    others = timeline.of_cluster(lately, last.end, 1, last.namespace, (*JOB_EDITED, "lost", "failed"))
    return _latest(others or helped or timeline.of_job(last.key, lately, last.end, 1, ["placed"]))


def _room_made(last: Wait, since: int) -> Iterator[Event]:
    """On the nodes where the job was last placed."""
    try:
        with history.at(history.moment_at(last.end)):
            nodes = stored.nodes_last_given(last.key, last.began)
    except Refusal:  # history has been turned off since
        return
    yield from (event for event in timeline.of_nodes(nodes, since, last.end) if event.kind in NODE_GIVEN)
    freed = timeline.of_allocations_on(nodes, since, last.end) if nodes else []
    yield from (event for event in freed if event.kind != "placed" and (event.namespace, event.job_id) != last.key)


def _latest(events: Iterable[Event]) -> Event | None:
    return max(events, key=lambda event: event.time, default=None)


@reading()
def waiting_over_time(
    since: int, until: int, steps: int, key: JobKey | None = None, namespace: str = ""
) -> list[Waiting]:
    return waiting.chart(stored.waits_between(since, until, key, namespace), since, until, steps)


@reading()
def time_waited(since: int, until: int, namespace: str = "") -> list[TimeWaited]:
    return waiting.time_waited(stored.waits_between(since, until, None, namespace), since, until)
