"""What a rule reads, and what it gives."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Protocol, TypeVar

from msgspec.structs import replace

from cluster.spec.allocation import Allocation
from cluster.spec.base import Document, JobKey
from cluster.spec.deployment import Deployment
from cluster.spec.evaluation import Evaluation, evaluation_of
from cluster.spec.job import Job, Submission
from cluster.spec.node import Node
from cluster.spec.quota import Quota
from cluster.spec.scopes import Namespace, NodePool, SchedulerConfig
from cluster.spec.volume import Volume, VolumeKey

D = TypeVar("D", bound=Document)


@dataclass(slots=True)
class Effects:
    """Documents to store, new or changed. Of two with the same ID, the later holds."""

    config: SchedulerConfig | None = None
    quotas: list[Quota] = field(default_factory=list)
    pools: list[NodePool] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)
    removed_nodes: list[Node] = field(default_factory=list)
    volumes: list[Volume] = field(default_factory=list)
    jobs: list[Job] = field(default_factory=list)  # new versions
    submission: Submission | None = None  # the source of those
    marked: list[Job] = field(default_factory=list)  # stored versions whose `stable` is set or cleared
    allocations: list[Allocation] = field(default_factory=list)
    deployments: list[Deployment] = field(default_factory=list)
    to_watch: list[str] = field(default_factory=list)  # those of the deployments that may have a step to take
    evaluations: list[Evaluation] = field(default_factory=list)
    room: bool = False  # a blocked job may now fit, for a reason that no document shows

    def __iadd__(self, later: "Effects") -> "Effects":
        for name in _LISTS:
            getattr(self, name).extend(getattr(later, name))
        self.config, self.submission = later.config or self.config, later.submission or self.submission
        self.room |= later.room
        return self

    def __bool__(self) -> bool:
        return self.room or self.config is not None or any(getattr(self, name) for name in _LISTS)

    @property
    def makes_room(self) -> bool:
        documents = (*self.quotas, *self.pools, *self.nodes, *self.removed_nodes, *self.volumes, *self.allocations)
        return self.room or self.config is not None or any(map(makes_room, documents))


_LISTS = [part.name for part in fields(Effects) if part.default_factory is list]


def makes_room(document: Document) -> bool:
    """Whether storing it may let a blocked job fit. A job makes none itself: the stops of its evaluation do."""
    if isinstance(document, Allocation):
        return not document.live
    return not isinstance(document, Job | Deployment | Evaluation)


def stamped(document: D, index: int, now: int) -> D:
    """As a write stores it."""
    old: Any = document
    created = old.create_index or index
    if not hasattr(old, "modify_time"):
        return replace(document, create_index=created, modify_index=index)
    return replace(
        document, create_index=created, modify_index=index, create_time=old.create_time or now, modify_time=now
    )


class Records(Protocol):
    """The stored jobs, allocations and deployments. What is asked for by ID and does not exist is left out."""

    def job(self, key: JobKey) -> Job | None: ...

    def jobs(self, keys: Collection[JobKey]) -> list[Job]: ...

    def system_jobs(self) -> list[Job]:
        """Those that are not stopped."""

    def versions(self, key: JobKey) -> list[Job]:
        """The newest first."""

    def allocations(self, ids: Collection[str]) -> dict[str, Allocation]: ...

    def allocations_on(self, node_ids: Collection[str]) -> list[Allocation]:
        """At least those that have not ended, or are wanted and not yet replaced."""

    def deployments(self, ids: Collection[str]) -> dict[str, Deployment]: ...


class State(Records, Protocol):
    """The cluster during one write."""

    index: int
    now: int

    @property
    def config(self) -> SchedulerConfig: ...

    @property
    def user(self) -> str:
        """Whom new evaluations name as their cause."""

    def new_id(self) -> str: ...

    def namespace(self, name: str) -> Namespace | None: ...

    def pool(self, name: str) -> NodePool | None: ...

    def quota(self, name: str) -> Quota | None: ...

    def volume(self, key: VolumeKey) -> Volume | None: ...

    def nodes(self, ids: Collection[str]) -> dict[str, Node]: ...

    def all_nodes(self) -> Sequence[Node]: ...

    def store(self, effects: Effects) -> None:
        """Whatever is read afterwards shows them."""


def evaluations(state: State, jobs: Iterable[Job], trigger: str, **links: str) -> list[Evaluation]:
    """In a fixed order, since among equals the one that is made first runs first."""
    made = (evaluation_of(job, trigger, state.new_id(), **links) for job in sorted(jobs, key=lambda job: job.key))
    return [replace(evaluation, caused_by=state.user) for evaluation in made]
