"""The cluster as dry runs see it: a snapshot, and the jobs in it, read as they are needed."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from random import Random
from typing import NamedTuple

import msgspec

from cluster.spec.base import JobKey
from cluster.spec.job import Job
from cluster.spec.succession import as_registered
from scheduler.engine.demand import Demand
from scheduler.engine.moment import Moment
from scheduler.engine.plan import Plan, plan_job
from scheduler.engine.reconcile.changes import JobState
from scheduler.engine.snapshot import Snapshot


class Waiter(NamedTuple):
    """A job that may take room which a change makes: a blocked one, or a system job."""

    key: JobKey
    priority: int
    on_every_node: bool
    since: int
    missing: int
    demands: Sequence[Demand]  # none where they are not known, and for a system job that is not blocked
    job: Job | None = None  # a system job itself


@dataclass(frozen=True, eq=False)
class World:
    snapshot: Snapshot
    now: int
    load_states: Callable[[Collection[JobKey]], Mapping[JobKey, JobState]]
    load_waiters: Callable[[], Sequence[Waiter]]
    owners: Callable[[Collection[str]], list[JobKey]]  # the jobs of these allocations
    services: Callable[[Collection[JobKey]], set[JobKey]]  # those of these jobs that are services
    as_stored: Callable[[Job], Job] | None = None  # a mirror keeps less of a job than is submitted
    _states: dict[JobKey, JobState] = field(default_factory=dict)

    @cached_property
    def waiters(self) -> dict[JobKey, Waiter]:
        return {one.key: one for one in self.load_waiters()}

    def states(self, keys: Iterable[JobKey]) -> dict[JobKey, JobState]:
        wanted = dict.fromkeys(keys)
        if unread := [key for key in wanted if key not in self._states]:
            self._states.update(self.load_states(unread))
        return {key: self._states[key] for key in wanted}

    def state(self, key: JobKey) -> JobState:
        return self.states([key])[key]

    def proposed(self, job: Job) -> JobState:
        """The job's state, were it registered. A periodic or parameterized job stands for one of its launches."""
        if job.is_template:
            return JobState(job.key, msgspec.structs.replace(job, periodic=None, parameterized_job=None))
        state = self.state(job.key)
        job = self.as_stored(job) if self.as_stored and state.job else job
        versions = {**state.versions, state.job.version: state.job} if state.job else {}
        return replace(state, job=as_registered(job, state.job, self.snapshot.index + 1, self.now), versions=versions)

    def plan(self, state: JobState, snapshot: Snapshot | None = None) -> Plan:
        """The same question gets the same answer."""
        return plan_job(
            snapshot or self.snapshot, state, Moment(self.now, Random(f"{state.key} {len(state.allocations)}"))
        )
