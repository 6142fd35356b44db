"""What a world is read from."""

from collections.abc import Collection, Mapping, Sequence
from typing import Protocol

from cluster.spec.allocation import Allocation
from cluster.spec.base import JobKey
from cluster.spec.deployment import Deployment
from cluster.spec.evaluation import Evaluation
from cluster.spec.job import Job
from cluster.spec.standing import Outcome
from cluster.spec.writes.state import Records
from scheduler.core.queue import Entry
from scheduler.engine.reconcile.changes import JobState


class Source(Records, Protocol):
    """The stored cluster at one index, read as it is needed. It gives the same answer each time."""

    room_index: int  # of the last write that may have let a blocked job fit
    nodes_index: int  # of the last that changed a node
    drains_due: bool
    is_mirror: bool

    def states(self, keys: Collection[JobKey]) -> Mapping[JobKey, JobState]:
        """An unknown job's state has no job."""

    def open_evaluations(self, key: JobKey) -> Sequence[Evaluation]:
        """The pending and blocked ones, oldest first."""

    def read_ahead(self, keys: Collection[JobKey]) -> None:
        """Says that the two above are about to be asked for these jobs."""

    def pending(self) -> Sequence[Entry]: ...

    def blocked(self) -> Sequence[Entry]: ...

    def deployments_due(self) -> Mapping[str, JobKey]:
        """By ID: those that may have a step to take, or are past their deadline."""

    def rollouts(self) -> Sequence[JobKey]:
        """The jobs in the middle of an update, less those that are blocked and await no report."""

    def outcome(self, key: JobKey) -> Outcome:
        """Of the job's last evaluation."""

    def deployment_of(self, key: JobKey, version: int) -> Deployment | None: ...

    def members_of(self, deployment: Deployment) -> Sequence[Allocation]:
        """Also those that were replaced."""

    def last_shortfall(self, deployment: Deployment) -> str:
        """Why something found no node while it ran, as was recorded then. Empty if everything did."""

    def unfinished_children(self, key: JobKey) -> Sequence[Job]: ...

    def as_stored(self, job: Job) -> Job:
        """A mirror keeps less of a job than is submitted."""
