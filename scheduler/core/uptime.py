"""Notices when a group that was running has nothing running."""

from collections.abc import Iterable

from cluster.spec.allocation import Allocation
from cluster.spec.base import JobKey
from scheduler.core.world import World


class Uptime:
    """An allocation counts from its start until it is told to stop, or is unknown. So a replacement leaves a gap."""

    def __init__(self, before: World) -> None:
        self.interrupted: set[JobKey] = set()
        self.interrupted_groups: set[tuple[JobKey, str]] = set()
        self._before = before
        self._running: dict[JobKey, dict[str, set[str]]] = {}  # by job and group; only groups that ran at first
        self._starting: dict[str, set[str]] = {}  # for each new allocation, its group's

    def note(self, allocation: Allocation) -> None:
        running = self._groups_of(allocation.job_key).get(allocation.task_group)
        if running is None:
            return
        if not allocation.live or allocation.unknown:
            self._starting.pop(allocation.id, None)
            running.discard(allocation.id)
            if not running:
                self.interrupted.add(allocation.job_key)
                self.interrupted_groups.add((allocation.job_key, allocation.task_group))
        elif allocation.id not in running:
            self._starting[allocation.id] = running

    def start(self, ids: Iterable[str]) -> None:
        for id in ids:
            if id in self._starting:
                self._starting.pop(id).add(id)

    def start_all(self) -> None:
        self.start(list(self._starting))

    def _groups_of(self, key: JobKey) -> dict[str, set[str]]:
        if key not in self._running:
            groups = self._running[key] = {}
            silent = self._before.snapshot.fleet.silent
            for holding in self._before.snapshot.usage.of_job[key]:
                if not holding.stopping and holding.node_id not in silent:
                    groups.setdefault(holding.group, set()).add(holding.id)
        return self._running[key]
