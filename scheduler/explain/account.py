"""All that is known about one group's failure. It comes from the engine just now, or from a stored record."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cluster.spec.admission import implied_by
from cluster.spec.allocation import Footprint, Holding
from cluster.spec.base import JobKey
from cluster.spec.job import Job
from cluster.spec.node import Node
from cluster.spec.quota import DIMENSIONS, names_device
from scheduler.engine.findings import Finding, Need, Seen
from scheduler.engine.fleet import Mask, Numbers, Positions, Row
from scheduler.engine.placer import Failure
from scheduler.engine.quotas import QuotaHit
from scheduler.engine.snapshot import Snapshot
from scheduler.explain.answers import Holder
from scheduler.explain.spelling import Correction, correction

ROWS = {
    "cpu": Row.CPU,
    "memory": Row.MEMORY,
    "disk": Row.DISK,
    "cores": Row.CORES,
    "allocations": Row.ALLOCATIONS,
    "dynamic_ports": Row.PORTS,
}
STATES = ("down", "draining", "ineligible")
_HOLDERS_KEPT = 10

_HELD: dict[str, Callable[[Footprint, Need], int]] = {
    "cpu": lambda held, need: held.cpu,
    "memory": lambda held, need: held.memory_mb,
    "disk": lambda held, need: held.disk_mb,
    "cores": lambda held, need: len(held.cores),
    "allocations": lambda held, need: 1,
    "dynamic_ports": lambda held, need: len(held.ports),
    "port": lambda held, need: any(port == need.needed for _, port in held.ports),
    "free_devices": lambda held, need: sum(
        any(names_device(name, model) for name in need.subject.split(", ")) for model, _ in held.devices
    ),
}


@dataclass(frozen=True, eq=False)
class Evidence:
    """A finding, with what it takes to word it."""

    finding: Finding
    capacity: Numbers | None  # of an amount: what each node has when empty
    implied_by: str
    correction: Correction | None
    holders: Callable[[int], list[Holder]]  # by position

    @property
    def need(self) -> Need:
        return self.finding.need

    @property
    def passed(self) -> Mask:
        return self.finding.passed

    def seen_at(self, at: int) -> Seen:
        return self.finding.seen[self.finding.have[at]] if self.finding.seen else Seen(None)

    def seen_among(self, nodes: Mask) -> list[Seen]:
        """The commonest first."""
        counts = np.bincount(self.finding.have[nodes])
        codes = np.flatnonzero(counts)
        order = codes[np.argsort(-counts[codes], kind="stable")]
        return [self.finding.seen[code] for code in order.tolist()] if self.finding.seen else []

    def needed_at(self, at: int) -> int | str:
        return self.need.needed if self.finding.each is None else int(self.finding.each[at])

    @cached_property
    def needs(self) -> Numbers | int:
        """Of an amount: what each node would have to give."""
        return int(self.need.needed) if self.finding.each is None else self.finding.each

    @property
    def absent(self) -> Mask:
        """Where the node lacks the driver, volume or device altogether."""
        seen = self.finding.seen or [Seen(None)]
        return np.array([one.value == "absent" for one in seen])[self.finding.have]

    @property
    def remoteness(self) -> Numbers | int:
        """Of a node that fails a check of its kind: one that has the thing, but not as needed, is a nearer miss."""
        if self.need.check in ("driver", "volume", "device"):
            return np.where(self.absent, 3, 1)
        return 1 if self.need.check in STATES else 2 if self.need.kind == "unavailable" else 3

    @cached_property
    def passed_if_empty(self) -> Mask:
        """Where it would pass, were there no allocation on the node."""
        if self.capacity is not None:
            return self.capacity >= self.needs
        if self.need.check == "port":
            return np.array([one.value != "reserved" for one in self.finding.seen or ()])[self.finding.have]
        if self.need.check == "free_devices":  # with enough free, it fails only because they are of different models
            return self.passed | (self.finding.have < self.needs)
        return self.passed


@dataclass(frozen=True, eq=False)
class Account:
    job_key: JobKey
    group: str
    title: str  # the job's ID, with the group's name if the job has several
    missing: int
    desired: int
    purpose: str  # "", "canary" or "replacement"
    nodes: Sequence[Node]  # a recorded one has only its ID and name
    evidence: list[Evidence]
    quota: list[tuple[QuotaHit, list[Holder]]]
    would_evict: Sequence[str] = ()  # the jobs that would give way, were preemption on
    unsubmitted: bool = False

    @property
    def on_every_node(self) -> bool:
        return any(one.need.check == "served" for one in self.evidence)

    def passing(self, evidence: Iterable[Evidence]) -> Mask:
        mask = np.ones(len(self.nodes), np.bool_)
        for one in evidence:
            mask &= one.passed
        return mask

    @cached_property
    def nearest_first(self) -> Positions:
        """Fewest reasons first; then the more easily mended; then by how much they fall short."""
        size = len(self.nodes)
        reasons, others, shortfall = np.zeros(size, np.int64), np.zeros(size, np.int64), np.zeros(size)
        for one in self.evidence:
            if one.passed.all():
                continue
            reasons += ~one.passed * (len(self.evidence) if one.need.check == "served" else 1)
            if one.need.kind != "exhausted":
                others += ~one.passed * one.remoteness
            elif one.capacity is not None:
                shortfall += np.maximum(1 - one.finding.have / np.maximum(one.needs, 1), 0)
        return np.lexsort((shortfall, others, reasons))


def account_of(failure: Failure, job: Job, placed: int) -> Account:
    """`placed` is the number of nodes that a job on every node has."""
    snapshot, ask, slot = failure.survey.snapshot, failure.survey.ask, failure.slot
    group = slot.job.group(ask.group)
    implied = implied_by(slot.job, group) if group else {}
    evidence = [
        Evidence(
            finding,
            snapshot.fleet.capacity[ROWS[finding.need.check]] if finding.need.check in ROWS else None,
            implied.get(finding.need.constraint, "") if finding.need.constraint else "",
            correction(snapshot.fleet, ask, finding),
            _holders_of(snapshot, finding.need),
        )
        for finding in failure.survey.findings
    ]
    return Account(
        job_key=job.key,
        group=ask.group,
        title=job.id if len(job.task_groups) == 1 else f"{job.id}'s group {ask.group}",
        missing=failure.missing,
        desired=placed + failure.missing if ask.on_every_node else max(ask.count, failure.missing),
        purpose="canary" if slot.canary else "replacement" if slot.relation == "update" else "",
        nodes=snapshot.fleet.nodes,
        evidence=evidence,
        quota=[(hit, quota_holders(snapshot, hit.quota, hit.dimension)[:_HOLDERS_KEPT]) for hit in failure.quota],
    )


def held_of(holding: Holding, need: Need) -> int:
    """How much of what an exhausted check asks for this allocation holds."""
    return _HELD[need.check](holding.footprint, need)


def _holders_of(snapshot: Snapshot, need: Need) -> Callable[[int], list[Holder]]:
    def at(position: int) -> list[Holder]:
        if need.check not in _HELD:
            return []
        amounts = ((one, held_of(one, need)) for one in snapshot.holdings_at(position))
        return _by_job(amounts)[:_HOLDERS_KEPT]

    return at


def _by_job(amounts: Iterable[tuple[Holding, int]]) -> list[Holder]:
    totals: Counter[JobKey] = Counter()
    for holding, amount in amounts:
        totals[holding.job_key] += amount
    return _ranked(totals)


def _ranked(totals: Counter[JobKey]) -> list[Holder]:
    return [Holder(*key, amount) for key, amount in sorted(totals.items(), key=lambda one: (-one[1], one[0])) if amount]


def quota_holders(snapshot: Snapshot, quota: str, dimension: str) -> list[Holder]:
    """Each job's share of one dimension of a quota, the largest first."""
    namespaces = set(snapshot.namespaces_under(quota))

    def share(held: Footprint) -> int:
        if dimension not in DIMENSIONS:
            return sum(names_device(dimension.removeprefix("device "), model) for model, _ in held.devices)
        return len(held.cores) if dimension == "cores" else int(getattr(held, DIMENSIONS[dimension]))

    jobs = ((key, holdings) for key, holdings in snapshot.usage.of_job.items() if key[0] in namespaces)
    return _ranked(Counter({key: sum(share(one.footprint) for one in holdings) for key, holdings in jobs}))
