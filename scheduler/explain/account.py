"""All that is known about one group's failure. It comes from the engine just now, or from a stored record."""

from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from cluster.spec.admission import implied_by
from cluster.spec.allocation import Footprint, Holding
from cluster.spec.base import JobKey
from cluster.spec.job import Constraint, Job
from cluster.spec.node import Node
from cluster.spec.quota import DIMENSIONS, names_device
from scheduler.engine.findings import Finding
from scheduler.engine.fleet import Mask, Positions
from scheduler.engine.placer import Failure
from scheduler.engine.quotas import QuotaHit
from scheduler.engine.snapshot import Snapshot
from scheduler.engine.survey import Survey
from scheduler.explain import wording
from scheduler.explain.answers import Holder
from scheduler.explain.checks import REGISTRY
from scheduler.explain.checks.availability import State
from scheduler.explain.checks.base import Amount, Check, Exhaustible, Requirement
from scheduler.explain.checks.distinct import Distinct, Served

_QUOTA_HOLDERS_KEPT = 10
_quota_holders: WeakKeyDictionary[Snapshot, dict[tuple[str, str], list[Holder]]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Account:
    job_key: JobKey
    group: str
    title: str  # the job's ID, with the group's name if the job has several
    missing: int
    desired: int
    purpose: str  # "", "canary" or "replacement"
    nodes: Sequence[Node]  # a recorded one has only its ID and name
    checks: list[Check]
    quota: list[tuple[QuotaHit, list[Holder]]]
    would_evict: Sequence[JobKey] = ()  # the jobs that would give way, were preemption on
    unsubmitted: bool = False
    released: Mapping[str, int] = field(default_factory=dict)  # of its quota, by the old allocations that it replaces

    @property
    def on_every_node(self) -> bool:
        return any(isinstance(check, Served) for check in self.checks)

    @cached_property
    def failed(self) -> list[Check]:
        """The checks that some node fails."""
        return [check for check in self.checks if not check.passed.all()]

    @property
    def failed_states(self) -> list[State]:
        return [check for check in self.failed if isinstance(check, State)]

    @property
    def failed_requirements(self) -> list[Requirement]:
        return [check for check in self.failed if isinstance(check, Requirement)]

    @property
    def failed_distinct(self) -> list[Distinct]:
        return [check for check in self.failed if isinstance(check, Distinct)]

    @property
    def exhausted(self) -> list[Exhaustible]:
        return [check for check in self.failed if isinstance(check, Exhaustible)]

    def passing(self, checks: Iterable[Check]) -> Mask:
        mask = np.ones(len(self.nodes), np.bool_)
        for check in checks:
            mask &= check.passed
        return mask

    def matching(self, nodes: Mask) -> str:
        """What a sentence calls these nodes, which are of the right kind."""
        count = int(nodes.sum())
        if self.on_every_node:
            return f"the {'node' if count == 1 else f'{count} nodes'} still without it"
        return "the only matching node" if count == 1 else f"the {count} matching nodes"

    def quota_short(self, hit: QuotaHit, holders: Sequence[Holder] = ()) -> str:
        return wording.quota_short(self.job_key, hit, self.released.get(hit.dimension, 0), holders)

    @cached_property
    def nearest_first(self) -> Positions:
        """Fewest reasons first; then the more easily mended; then by how much they fall short."""
        size = len(self.nodes)
        reasons, others, shortfall = np.zeros(size, np.int64), np.zeros(size, np.int64), np.zeros(size)
        for check in self.failed:
            reasons += ~check.passed * (len(self.checks) if isinstance(check, Served) else 1)
            if check.kind != "exhausted":
                others += ~check.passed * check.remoteness
            elif isinstance(check, Amount):
                shortfall += np.maximum(1 - check.have / np.maximum(check.needs, 1), 0)
        return np.lexsort((shortfall, others, reasons))


def account_of(failure: Failure, job: Job, placed: int, stopped: Iterable[Holding] = ()) -> Account:
    """`placed` is the number of nodes that a job on every node has. The plan has `stopped` some allocations before."""
    snapshot, ask, slot = failure.survey.snapshot, failure.survey.ask, failure.slot
    group = slot.job.group(ask.group)
    implied = implied_by(slot.job, group) if group else {}
    replaced = slot.previous.holding() if slot.previous and slot.relation == "update" else None
    old = [holding for holding in (*stopped, replaced) if holding and holding.job_key == job.key]
    checks = [_check_of(finding, failure.survey, implied, old) for finding in failure.survey.findings]
    return Account(
        job_key=job.key,
        group=ask.group,
        title=job.id if len(job.task_groups) == 1 else f"{job.id}'s group {ask.group}",
        missing=failure.missing,
        desired=placed + failure.missing if ask.on_every_node else max(ask.count, failure.missing),
        purpose="canary" if slot.canary else "replacement" if slot.relation == "update" else "",
        nodes=snapshot.fleet.nodes,
        checks=checks,
        quota=[(hit, quota_holders(snapshot, hit.quota, hit.dimension)[:_QUOTA_HOLDERS_KEPT]) for hit in failure.quota],
        released={
            hit.dimension: share
            for hit in failure.quota
            if (share := sum(_share(holding.footprint, hit.dimension) for holding in old))
        },
    )


def _check_of(finding: Finding, survey: Survey, implied: Mapping[Constraint, str], old: Sequence[Holding]) -> Check:
    snapshot, need, entry = survey.snapshot, finding.need, REGISTRY[finding.need.check]

    def holders(at: int) -> list[Holder]:
        if entry.kind != "exhausted":
            return entry.holders_of(finding, survey, at)
        totals: Counter[JobKey] = Counter()
        for holding in snapshot.holdings_at(at):
            totals[holding.job_key] += entry.held(holding, need, survey)
        return _ranked(totals)

    released: Counter[int] = Counter()
    for holding in old if entry.kind == "exhausted" else ():
        if (at := snapshot.fleet.position.get(holding.node_id)) is not None:
            released[at] += entry.held(holding, need, survey)
    return entry(
        **vars(finding),
        job_key=survey.ask.job_key,
        nodes=snapshot.fleet.nodes,
        capacity=entry.capacity_of(finding, survey),
        implied_by=implied.get(need.constraint, "") if need.constraint else "",
        correction=entry.meant_by(finding, survey),
        holders=holders,
        released=released,
        unhealthy=entry.find_unhealthy(finding, survey),
    )


def _ranked(totals: Counter[JobKey]) -> list[Holder]:
    return [Holder(*key, totals[key]) for key in sorted(totals, key=lambda key: (-totals[key], key)) if totals[key]]


def _share(held: Footprint, dimension: str) -> int:
    if dimension.startswith("device "):
        return sum(names_device(dimension.removeprefix("device "), model) for model, _ in held.devices)
    return len(held.cores) if dimension == "cores" else int(getattr(held, DIMENSIONS[dimension]))


def holders_in(snapshot: Snapshot, namespaces: Container[str], dimension: str) -> list[Holder]:
    """Each job's share of one dimension, the largest first."""
    jobs = ((key, holdings) for key, holdings in snapshot.usage.of_job.items() if key[0] in namespaces)
    shares = {key: sum(_share(holding.footprint, dimension) for holding in holdings) for key, holdings in jobs}
    return _ranked(Counter(shares))


def quota_holders(snapshot: Snapshot, quota: str, dimension: str) -> list[Holder]:
    """Remembered, since all the jobs that a quota stops ask it of the same snapshot."""
    known = _quota_holders.setdefault(snapshot, {})
    if (quota, dimension) not in known:
        known[quota, dimension] = holders_in(snapshot, set(snapshot.namespaces_under(quota)), dimension)
    return list(known[quota, dimension])
