"""What happened to the cluster, a job or a node."""

from typing import NamedTuple

from cluster import history
from cluster.mirror.absences import gaps_between
from cluster.spec.base import JobKey
from cluster.spec.history import Event
from cluster.spec.sight import require_in_sight, veiled
from cluster.transactions import reading
from scheduler.store import timeline as stored


class Place(NamedTuple):
    """Where a page begins. One write may make more events than a page holds."""

    time: int
    skipped: int = 0  # of the events at that time


class Page(NamedTuple):
    events: list[Event]  # newest first
    next: Place | None


@reading()
def timeline(
    key: JobKey | None = None,
    node_id: str = "",
    *,
    namespace: str = "",
    since: int = 0,
    start: Place | None = None,
    size: int = 100,
) -> Page:
    """From `start`, or from now, back to `since`. With a job and a node, what the job did on that node."""
    if named := key[0] if key else namespace:
        require_in_sight(named)
    until, skipped = start if start and start.time <= history.now() else Place(history.now())
    most = skipped + size + 1
    if node_id:
        work = stored.of_allocations_on([node_id], since, until)
        events = [] if key else stored.of_nodes([node_id], since, until, most)
        events += (it for it in work if ((it.namespace, it.job_id) == key if key else namespace in ("", it.namespace)))
    else:
        events = stored.of_job(key, since, until, most) if key else stored.of_cluster(since, until, most, namespace)
    events += gaps_between(since, until)
    if since <= history.beginning() <= until and len(events) < most:
        events += stored.at_the_beginning(key, node_id)
    events = sorted(veiled(events), key=lambda event: -event.time)[:most]
    if len(events) < most:
        return Page(events[skipped:], None)
    time = events.pop().time
    return Page(events[skipped:], Place(time, sum(event.time == time for event in events)))
