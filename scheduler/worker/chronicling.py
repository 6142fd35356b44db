"""The part of history that no write can record: stalls, and what led up to each episode."""

import time

from cluster import history
from cluster.history.waits import Plight
from cluster.mirror.status import read_status
from cluster.operations.history import note_stalls
from cluster.spec.base import SECOND
from cluster.spec.history import Event
from scheduler.explain.answers import Stall
from scheduler.explain.stalls import STALL_TITLES
from scheduler.queries.stalls import all_stalls
from scheduler.queries.traces import led_up_to
from scheduler.store.episodes import store_traces, untraced
from scheduler.store.explained import last_bearing_change
from scheduler.worker.pace import Pace

_SETTLED_AFTER = 30 * SECOND  # so that tracing adds nothing to the worst of an outage
_MOST_TRACED, _TRACING_SECONDS = 200, 0.5
_BURST, _TURNS_IN_A_BURST = 100, 6


class Chronicler:
    """Any number may run."""

    def __init__(self) -> None:
        self._last_traced, self._pace = 0, Pace(_BURST, _TURNS_IN_A_BURST)

    def keep_history(self) -> None:
        if history.beginning() and self._pace.takes_turn(last_bearing_change()[1]):
            _note_stalls()
            self._trace()

    def _trace(self) -> None:
        """While its moment is near, and so quick to open."""
        traces, deadline = dict[int, list[Event]](), time.monotonic() + _TRACING_SECONDS
        for first in untraced(self._last_traced, time.time_ns() - _SETTLED_AFTER, _MOST_TRACED):
            self._last_traced = first.id  # one that raises is not tried again
            traces[first.id] = led_up_to(first)
            if time.monotonic() > deadline:
                break
        if traces:
            store_traces(traces)


def _note_stalls() -> None:
    """Not while a mirror is in doubt: all that was under way when it last heard from Nomad would come to look late."""
    if not ((mirror := read_status()) and mirror.doubt(time.time_ns())):
        note_stalls({(*stall.key, stall.kind): _plight(stall) for stall in reversed(all_stalls()) if _counts(stall)})


def _counts(stall: Stall) -> bool:
    """A job that Nomad has not tried again is blocked, and so in an episode already."""
    return bool(stall.job_id) and stall.kind != "not-retried"


def _plight(stall: Stall) -> Plight:
    return Plight(STALL_TITLES[stall.kind], 0, stall.text, stall.since)
