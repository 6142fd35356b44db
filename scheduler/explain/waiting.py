"""From the stretches that jobs waited: an episode's causes, a chart over time, and sums by cause."""

from collections import Counter, deque
from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from cluster.spec.base import SECOND, JobKey
from cluster.spec.history import Stretch, TimeWaited, Waiting

_FLEETING = SECOND  # as the time between a node's joining and Nomad's use of it, which is no cause of its own


class Wait(NamedTuple):
    """See `cluster.models.Wait`."""

    id: int
    namespace: str
    job_id: str
    kind: str
    began: int
    start: int
    end: int
    noted_at: int
    cause: str
    missing: int

    @property
    def key(self) -> JobKey:
        return self.namespace, self.job_id

    def length(self, since: int, until: int) -> int:
        return max(min(self.end or until, until) - max(self.start, since), 0)


def causes_of(episode: Sequence[Wait], now: int) -> list[Stretch]:
    lasting = [wait for wait in episode if not wait.end or wait.length(0, now) >= _FLEETING] or episode[:1]
    alike = (list(waits) for _, waits in groupby(lasting, lambda wait: wait.cause))
    return [Stretch(run[0].cause, run[0].start, run[-1].end, max(wait.missing for wait in run)) for run in alike]


def chart(waits: Sequence[Wait], since: int, until: int, steps: int) -> list[Waiting]:
    """A step shows its peak, so that a brief outage does not vanish in a long week."""
    turns = [(wait.start, 1, wait) for wait in waits] + [(wait.end, -1, wait) for wait in waits if wait.end]
    ahead, found = deque(sorted(turns, key=lambda turn: turn[:2])), []
    missing, shown_from, jobs = 0, 0, Counter[JobKey]()
    for start, end in pairwise(since + (until - since) * step // steps for step in range(steps + 1)):
        peaks = []
        for time in _times_in(ahead, start, end):
            while ahead and ahead[0][0] <= time:
                _, sign, wait = ahead.popleft()
                missing += sign * wait.missing
                if wait.noted_at <= end:  # one that was noticed much later must not move every step's moment
                    shown_from = max(shown_from, wait.noted_at)
                jobs[wait.key] += sign
                if not jobs[wait.key]:
                    del jobs[wait.key]
            peaks.append(Waiting(start, end, missing, len(jobs), min(max(time, shown_from), end)))
        found.append(max(peaks, key=lambda peak: (peak.allocations, peak.jobs)))
    return found


def _times_in(turns: deque[tuple[int, int, Wait]], start: int, end: int) -> list[int]:
    times = {start: None}
    for time, *_ in turns:
        if time >= end:
            break
        times[max(time, start)] = None
    return list(times)


def time_waited(waits: Sequence[Wait], since: int, until: int) -> list[TimeWaited]:
    """By cause and namespace, the longest first."""
    alike: dict[tuple[str, str], list[Wait]] = {}
    for wait in waits:
        if wait.start == wait.began or not wait.end or wait.end - wait.start >= _FLEETING:
            alike.setdefault((wait.cause, wait.namespace), []).append(wait)
    sums = []
    for (cause, namespace), some in alike.items():
        by_job = Counter[str]()
        for wait in some:
            by_job[wait.job_id] += wait.length(since, until)
        episodes = len({(wait.job_id, wait.began) for wait in some})
        sums.append(TimeWaited(cause, namespace, by_job.total(), len(by_job), episodes, by_job.most_common(1)[0][0]))
    return sorted(sums, key=lambda each: (-each.waited, each.cause, each.namespace))
