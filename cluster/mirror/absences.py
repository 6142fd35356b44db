"""The times of which a mirror knows nothing, because it was not following."""

import time

from cluster import history, models
from cluster.mirror.status import STALE_AFTER, status_if_mirror
from cluster.spec.history import GAP, Event
from cluster.spec.times import plain_time


def gaps_between(since: int, until: int) -> list[Event]:
    """Newest first. One that still lasts has no end."""
    status = status_if_mirror()
    if not status or not (began := history.beginning()):
        return []
    spans = list(models.Absence.objects.filter(end__gte=max(since, began)).order_by("-end").values_list("start", "end"))
    if status.age(time.time_ns()) >= STALE_AFTER:
        spans.insert(0, (status.heard_at, 0))
    return [Event(GAP, _told(start, end), max(start, began), end=end) for start, end in spans if start <= until]


def _told(start: int, end: int) -> str:
    if not end:
        return f"Placewise has not been following Nomad since {plain_time(start)}, so what happened is not known."
    return (
        f"Placewise was not following Nomad from {plain_time(start)} to {plain_time(end)}. "
        "What changed in that time shows at its end."
    )
