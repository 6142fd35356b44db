"""What reconciling takes in, and what it gives out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from cluster.spec.allocation import Allocation
from cluster.spec.base import JobKey
from cluster.spec.deployment import Deployment, GroupRollout
from cluster.spec.evaluation import GroupUpdates
from cluster.spec.job import Job

NOT_NEEDED = "alloc not needed due to job update"
UPDATED = "alloc is being updated due to job update"
MIGRATED = "alloc is being migrated"
LOST = "alloc is lost since its node is down"
TAINTED = "alloc not needed as node is tainted"
RESCHEDULED = "alloc was rescheduled because it failed"
RECONNECTED = "alloc not needed due to disconnected client reconnect"


@dataclass(frozen=True)
class JobState:
    """All that is stored about one job, as far as its next evaluation reads it."""

    key: JobKey
    job: Job | None  # None once purged
    allocations: Sequence[Allocation] = ()
    versions: Mapping[int, Job] = field(default_factory=dict)  # the earlier ones that allocations belong to
    deployment: Deployment | None = None  # the latest


class Stop(NamedTuple):
    allocation: Allocation
    description: str
    lost: bool = False


class Timer(NamedTuple):
    """An evaluation that is wanted later."""

    due: int
    trigger: str
    allocation_id: str = ""  # the one that is to name it as its follow-up


class Slot(NamedTuple):
    """An allocation to be placed."""

    number: int  # the index in its name
    job: Job  # an earlier version, for one that is replaced while canaries wait
    previous: Allocation | None = None
    # How it follows `previous`. An update or a reschedule stops that one only once this one is placed.
    # A reschedule leaves an unknown one as it is.
    relation: Literal["", "update", "reschedule"] = ""
    canary: bool = False


@dataclass
class Changes:
    """For one group."""

    stops: list[Stop] = field(default_factory=list)
    in_place: list[Allocation] = field(default_factory=list)
    slots: list[Slot] = field(default_factory=list)
    delayed: list[tuple[Allocation, int]] = field(default_factory=list)  # failed or unknown, and when to reschedule
    rollout: GroupRollout | None = None  # the group's part in a new deployment
    ignored: int = 0
    held_back: int = 0  # vacancies that wait for a promotion, or for a halted deployment

    # Of allocations whose nodes are silent, or were.
    amended: dict[str, Allocation] = field(default_factory=dict)  # those that turn unknown, or outlast a replacement
    returned: list[Allocation] = field(default_factory=list)  # unknown, on nodes that are back and have yet to report
    timers: list[Timer] = field(default_factory=list)
    postponed: int = 0  # replacements that wait out a delay

    # Of a job on every node, whose slots are the nodes themselves.
    by_node: dict[str, Slot] = field(default_factory=dict)  # those that follow an allocation
    passed_over: set[str] = field(default_factory=set)
    done: int = 0  # nodes where sysbatch work has run

    def updates(self) -> GroupUpdates:
        slots = self.slots
        migrations = sum(stop.description == MIGRATED for stop in self.stops)
        destructive = sum(slot.relation == "update" for slot in slots)
        canaries = sum(slot.canary and slot.previous is None for slot in slots)
        rescheduled = sum(slot.relation == "reschedule" for slot in slots)
        failed = sum(slot.relation == "reschedule" and not (slot.previous and slot.previous.unknown) for slot in slots)
        replaced = sum(stop.description == UPDATED for stop in self.stops)
        return GroupUpdates(
            place=max(len(slots) - migrations - destructive - canaries, 0),
            stop=len(self.stops) - migrations - replaced + failed,
            ignore=self.ignored,
            migrate=migrations,
            in_place_update=len(self.in_place),
            destructive_update=destructive + replaced,
            canary=canaries,
            reschedule_now=rescheduled,
            reschedule_later=len(self.delayed),
        )
