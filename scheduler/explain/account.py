"""All that is known about one group's failure. It comes from the engine just now, or from a stored record."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cluster.spec.admission import implied_by
from cluster.spec.allocation import Footprint
from cluster.spec.base import JobKey
from cluster.spec.job import Job
from cluster.spec.node import Node
from cluster.spec.quota import DIMENSIONS, names_device
from scheduler.engine.findings import Finding
from scheduler.engine.fleet import Mask, Positions
from scheduler.engine.placer import Failure
from scheduler.engine.quotas import QuotaHit
from scheduler.engine.snapshot import Snapshot
from scheduler.engine.survey import Survey
from scheduler.explain.answers import Holder
from scheduler.explain.checks import REGISTRY
from scheduler.explain.checks.availability import State
from scheduler.explain.checks.base import Amount, Check, Exhaustible, Requirement
from scheduler.explain.checks.distinct import Distinct, Served

_HOLDERS_KEPT = 10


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
    would_evict: Sequence[str] = ()  # the jobs that would give way, were preemption on
    unsubmitted: bool = False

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


def account_of(failure: Failure, job: Job, placed: int) -> Account:
    """`placed` is the number of nodes that a job on every node has."""
    snapshot, ask, slot = failure.survey.snapshot, failure.survey.ask, failure.slot
    group = slot.job.group(ask.group)
    implied = implied_by(slot.job, group) if group else {}
    checks = [
        _check_of(finding, failure.survey, implied.get(finding.need.constraint, "") if finding.need.constraint else "")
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
        checks=checks,
        quota=[(hit, quota_holders(snapshot, hit.quota, hit.dimension)[:_HOLDERS_KEPT]) for hit in failure.quota],
    )


def _check_of(finding: Finding, survey: Survey, implied_by: str) -> Check:
    snapshot, need, entry = survey.snapshot, finding.need, REGISTRY[finding.need.check]

    def holders(at: int) -> list[Holder]:
        if entry.kind != "exhausted":
            return []
        totals: Counter[JobKey] = Counter()
        for holding in snapshot.holdings_at(at):
            totals[holding.job_key] += entry.held(holding.footprint, need)
        return _ranked(totals)[:_HOLDERS_KEPT]

    return entry(
        **vars(finding),
        job_key=survey.ask.job_key,
        nodes=snapshot.fleet.nodes,
        capacity=None if entry.row is None else snapshot.fleet.capacity[entry.row],
        implied_by=implied_by,
        correction=entry.correct(snapshot.fleet, survey.ask, finding),
        holders=holders,
    )


def _ranked(totals: Counter[JobKey]) -> list[Holder]:
    return [Holder(*key, totals[key]) for key in sorted(totals, key=lambda key: (-totals[key], key)) if totals[key]]


def quota_holders(snapshot: Snapshot, quota: str, dimension: str) -> list[Holder]:
    """Each job's share of one dimension of a quota, the largest first."""
    namespaces = set(snapshot.namespaces_under(quota))

    def share(held: Footprint) -> int:
        if dimension not in DIMENSIONS:
            return sum(names_device(dimension.removeprefix("device "), model) for model, _ in held.devices)
        return len(held.cores) if dimension == "cores" else int(getattr(held, DIMENSIONS[dimension]))

    jobs = ((key, holdings) for key, holdings in snapshot.usage.of_job.items() if key[0] in namespaces)
    return _ranked(Counter({key: sum(share(holding.footprint) for holding in holdings) for key, holdings in jobs}))
