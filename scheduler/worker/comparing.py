"""Compares each failure that Nomad reports with Placewise's own account, while the state is still the same."""

import logging
import time
from functools import cache

from cluster.mirror.status import MirrorStatus, read_status
from cluster.operations import writing
from cluster.spec.evaluation import Evaluation
from cluster.transactions import reading
from scheduler.explain.agreement import SKIPPED, Comparison, compare, is_comparable
from scheduler.store import comparisons
from scheduler.store.source import read_world

log = logging.getLogger(__name__)

_MOST_A_ROUND = 200
_ROUND_SECONDS = 0.2
_MOST_SUSPECTS = 500


class Comparer:
    """A difference may come of a change that Nomad sends no event for. It counts only if it outlasts the next poll."""

    def __init__(self) -> None:
        self._suspects: dict[str, int] = {}  # evaluations, with when each first differed

    def run_round(self) -> bool:
        """Says whether more may be waiting."""
        with reading():
            status = read_status()
            if not (status and status.is_current(time.time_ns())):
                return False
            waiting = [id for id, since in self._suspects.items() if since >= status.settled_at]
            failures = comparisons.not_compared(_MOST_A_ROUND, waiting) if len(waiting) < _MOST_SUSPECTS else []
            if not failures:
                self._suspects = {id: self._suspects[id] for id in waiting}
                return False
            found = _compared(failures, status)
        final = {}
        for id, comparison in found.items():
            if comparison.result == "differs" and id not in self._suspects:
                self._suspects[id] = time.time_ns()
            else:
                self._suspects.pop(id, None)
                final[id] = comparison
                if comparison.differences:
                    log.warning("Evaluation %s differs from Nomad. %s", id, " ".join(comparison.differences))
        if final:
            with writing("mirror") as write:
                comparisons.keep(write, final)
        return True


def _compared(failures: list[Evaluation], status: MirrorStatus) -> dict[str, Comparison]:
    """As many as there is time for. One that can't be planned halts no other."""
    world, latest, found = read_world(), cache(comparisons.latest_allocations), {}
    deadline = time.monotonic() + _ROUND_SECONDS
    for failed in failures:
        found[failed.id] = SKIPPED
        if status.gaps or failed.snapshot_index < status.removed_index:
            continue
        try:
            changed = comparisons.changed_after(failed.snapshot_index, latest())
            if changed is not None and is_comparable(world, failed):
                found[failed.id] = compare(world, failed, changed)
        except Exception:
            log.exception("Evaluation %s could not be compared", failed.id)
        if time.monotonic() > deadline:
            break
    return found
